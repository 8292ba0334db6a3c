"""What differs when the input is features, and not probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeGuard

from .._ensemble import Ensemble
from .._errors import InputError, require_count
from .._options import Data, FeatureOptions, InputOptions
from .._read.parts import Column
from . import files
from .arguments import Opened, open_argument

MOST_FEATURES = 8192  # their Gram matrix then takes 512 MB, and its eigenvectors minutes


def choose_values(
    pred_probs: Data | None,
    options: InputOptions,
    features: Data | None,
    features_col: str | Sequence[str] | None,
    fold_by: Data | None,
    seed: int,
) -> tuple[Data | None, InputOptions]:
    """Features take the place of the probabilities, with options that say so."""
    require_count("seed", seed, 0)
    if features is None and features_col is None:
        if fold_by is not None:
            raise InputError("fold_by is for features. Probabilities have been cross-validated already.")
        return pred_probs, options
    others = {name: getattr(options, name) for name in ("probs_col", "top_classes", "top_classes_col")}
    for name, value in (others | {"pred_probs": pred_probs, "logits=True": options.logits or None}).items():
        if value is not None:
            raise InputError(f"Pass features or probabilities, not both: leave out {name}.")
    if isinstance(features, Ensemble) or isinstance(features_col, Ensemble):
        raise InputError("An Ensemble is of probabilities. Get each member's with out_of_sample_probs first.")
    return features, FeatureOptions(**vars(replace(options, probs_col=features_col)), fold_by=fold_by, seed=int(seed))


def count_features(features: Column, expected: int | None) -> int:
    """`expected` is what another partition has."""
    if len(features.shape) > 2:
        raise InputError(f"{features.name} has shape {features.shape}. Pass a flat vector of features for each row.")
    width = features.shape[1] if len(features.shape) == 2 else 1
    if width > MOST_FEATURES or (features.shape[0] and not width and not features.headings):
        raise InputError(
            f"{features.name} has {width:,} features, and there must be 1 to {MOST_FEATURES:,}. "
            "Reduce them first, as with scikit-learn's TruncatedSVD."
        )
    if features.shape[0] and expected not in (None, width):
        raise InputError(f"{features.name} has rows of {expected:,} features, and others of {width:,}.")
    return width


def require_without_labels(features: Column, label_names: Sequence[object]) -> None:
    """A model that is given the labels agrees with all of them."""
    for name in label_names:
        if isinstance(name, str) and name in features.headings:
            raise InputError(f"The labels' column {name!r} is among the features. Leave it out of features_col.")


def find_groups(fold_by: object, n_rows: int, others: Sequence[Opened]) -> Column | None:
    """A string is a column of one of the other arguments, or else a path."""
    if fold_by is None:
        return None
    if isinstance(fold_by, str):
        for opened in others:
            if opened.has_column(fold_by):
                return opened.column("fold_by", fold_by)
        if not files.looks_like_path(fold_by):
            raise InputError(f"fold_by={fold_by!r} is neither a column of the labels' or features' table, nor a file.")
    opened = open_argument(
        list(map(str, fold_by)) if _are_paths_of_rows(fold_by, n_rows) else fold_by, "fold_by", n_rows
    )
    if opened.tables and len(opened.table.schema) != 1:
        raise InputError(
            f"{opened.table.name} has several columns. Pass fold_by a file or an array with only the groups."
        )
    column = opened.column("fold_by", opened.table.schema.names[0] if opened.tables else None)
    if column.shape not in ((n_rows,), (n_rows, 1)):
        hint = " A text file's first line is its header." * column.parts[0].from_text
        raise InputError(f"{column.name} has shape {column.shape}. Pass a group for each of the {n_rows:,} rows.{hint}")
    return column


def _are_paths_of_rows(value: object, n_rows: int) -> TypeGuard[Sequence[object]]:
    return isinstance(value, list | tuple) and len(value) == n_rows and files.names_files(value)

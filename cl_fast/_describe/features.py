"""What differs when the input is features, and not probabilities."""

from collections.abc import Sequence

from .._errors import InputError, Option
from .._read.parts import Column
from . import files
from .arguments import Opened, holder_of, open_argument

MOST_FEATURES = 8192  # their Gram matrix then takes 512 MB, and its eigenvectors minutes


def require_width(features: Column, expected: int | None) -> None:
    """Refuse features that are not one flat vector a row, are too many, or are not as many as `expected`."""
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


def require_without_labels(headings: Sequence[str], label_names: Sequence[object]) -> None:
    """Refuse features that include the labels, since a model that is given those agrees with all of them."""
    for name in label_names:
        if isinstance(name, str) and name in headings:
            raise InputError(
                t"The labels' column {name!r} is among the features. Leave it out of {Option('features_col')}."
            )


def _open_groups(fold_by: object, n_rows: int) -> Opened:
    if isinstance(fold_by, list | tuple) and len(fold_by) == n_rows and files.names_files(fold_by):
        fold_by = list(map(str, fold_by))  # a path for each row, and not the paths of shards
    return open_argument(fold_by, "fold_by", n_rows)


def infer_groups(fold_by: object, n_rows: int, others: Sequence[Opened]) -> tuple[Opened | None, str | None]:
    """Return `fold_by` opened, unless it is the name of a column of the other arguments; and its column."""
    if fold_by is None:
        return None, None
    if isinstance(fold_by, str):
        holder = holder_of(fold_by, others)
        if holder.has_column(fold_by):
            return None, holder.choose("fold_by", fold_by)
        if not files.looks_like_path(fold_by):
            raise InputError(
                t"{Option('fold_by')}={fold_by!r} is neither a column of the labels' or features' table, nor a file."
            )
    opened = _open_groups(fold_by, n_rows)
    if opened.tables and len(opened.table.schema) != 1:
        raise InputError(
            t"{opened.table.name} has several columns. Pass {Option('fold_by')} a file or an array with only the "
            t"groups."
        )
    return opened, None


def group_column(fold_by: object, name: str | None, n_rows: int, others: Sequence[Opened]) -> Column | None:
    """Return the group of each row: from the column `name` of the other arguments, or else from `fold_by`."""
    if name is not None:
        return holder_of(name, others).column(name)
    if fold_by is None:
        return None
    column = _open_groups(fold_by, n_rows).column()
    if column.shape not in ((n_rows,), (n_rows, 1)):
        message = f"{column.name} has shape {column.shape}. Pass a group for each of the {n_rows:,} rows."
        if column.parts[0].from_text:
            message += " A text file's first line is its header."
        raise InputError(message)
    return column

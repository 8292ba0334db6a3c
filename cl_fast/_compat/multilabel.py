"""What cleanlab's names for multi-label data share."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _methods
from .._describe.arguments import open_argument
from .._describe.files import names_files
from .._digest.digest import OpenBlock
from .._engines.local import LocalEngine
from .._errors import InputError
from .._methods.shared import MethodSettings
from .._options import Data, InputKeywords, Keywords, MethodName
from .._read.matrices import floats_of
from .._read.tag_pairs import pair_input
from .._reduce.tag_counts import TagCounts
from .._tasks.multilabel import Multilabel
from . import ranking, shared
from .ranking import ScoreName

LOWEST_SCORE_WEIGHT = 0.8  # in a row's score, as cleanlab has it by default


class TagMatrices(NamedTuple):
    """The whole input, as two N x K matrices."""

    labels: np.ndarray  # 0, 1, or -1 for a pair that is left out
    probs: np.ndarray


class MethodKeywords(TypedDict, total=False):
    """The options of `settings_of`."""

    filter_by: MethodName
    frac_noise: float
    num_to_remove_per_class: ArrayLike | None
    min_examples_per_class: int
    confident_joint: ArrayLike | None


def open_engine(labels: Data | None, pred_probs: Data | None, options: InputKeywords) -> LocalEngine:
    """Return an engine over the pairs of a row and a tag."""
    return shared.open_engine(labels, pred_probs, options, "multilabel")


def by_row(engine: LocalEngine, flat: np.ndarray) -> np.ndarray:
    """Return a flat array with a value for each pair as an N x K matrix."""
    return flat.reshape(engine.overview.shape)


def matrices(engine: LocalEngine) -> TagMatrices:
    """Read all tags and their probabilities into memory."""

    def read(block: OpenBlock) -> tuple[np.ndarray, np.ndarray]:
        tags = pair_input(block.input).pairs.tags
        return tags.labels, floats_of(tags.probs)

    labels, probs = zip(*engine.map(read), strict=True)
    return TagMatrices(by_row(engine, np.concatenate(labels)), by_row(engine, np.concatenate(probs)))


def _count_rows(labels: Data) -> int:
    if names_files(labels, n_rows=-1):
        return open_argument(labels, "labels").n_rows
    return labels.shape[0] if hasattr(labels, "shape") else len(labels)  # type: ignore[arg-type, index]


def _class_sizes(labels: Data, n_tags: int, options: InputKeywords) -> np.ndarray:
    """Count the rows without and with each tag, from the labels alone."""
    any_probs = np.broadcast_to(np.float32(0.5), (_count_rows(labels), n_tags))  # the engine needs some
    return shared.class_means(open_engine(labels, any_probs, options)).sizes


def calibrated(confident_joint: ArrayLike, labels: Data | None, options: InputKeywords) -> TagCounts:
    """Return the K x 2 x 2 confident joint that a user has given, scaled to the labels if there are any."""
    counts = TagCounts.from_tables(confident_joint)
    if labels is None:
        return counts
    n_tags = len(counts.diagonal) // 2
    return TagCounts.of(shared.scaled(counts, _class_sizes(labels, n_tags, options)))


def settings_of(
    n_tags: int,
    filter_by: MethodName = "prune_by_noise_rate",
    frac_noise: float = 1.0,
    num_to_remove_per_class: ArrayLike | None = None,
    min_examples_per_class: int = 1,
    confident_joint: ArrayLike | None = None,
) -> MethodSettings:
    """Return the method's settings for cleanlab's options. Refuse those that are not valid for tags."""
    settings = _methods.checked(MethodSettings(filter_by, frac_noise, min_examples_per_class))
    Multilabel().require_method(filter_by)
    removals = shared.removals(num_to_remove_per_class, filter_by, n_tags)
    if removals is not None:  # as in cleanlab, they are of the rows without the tag
        removals = np.stack([removals, np.zeros_like(removals)], axis=1).reshape(-1)
    counts = None if confident_joint is None else TagCounts.from_tables(confident_joint, n_tags)
    return replace(settings, counts=counts, removals=removals)


def flags(engine: LocalEngine, settings: MethodSettings) -> np.ndarray:
    """Count the joint and run a method. Return whether it flags each pair, as an N x K matrix."""
    return by_row(engine, shared.mask(engine, shared.count_joint(engine), settings))


def tag_scores(engine: LocalEngine, method: ScoreName, adjust_pred_probs: bool = False) -> np.ndarray:
    """Return the score of each pair in its tag's binary problem, as an N x K matrix."""
    if method == "posterior":
        raise InputError('"posterior" is not a score for multi-label data.')
    labels, probs = matrices(engine)

    def scores(labels: np.ndarray, probs: np.ndarray) -> np.ndarray:
        binary = shared.open_engine(labels, probs, {"ignore_label": -1}, single_pass=True)
        return ranking.label_scores(binary, method, adjust_pred_probs, np.float64)

    if adjust_pred_probs:  # by each tag's own thresholds
        return np.stack(list(map(scores, labels.T, probs.T, strict=True)), axis=1)
    return by_row(engine, scores(labels.reshape(-1), probs.reshape(-1)))


def moving_average(scores: np.ndarray, alpha: float | None = None) -> np.ndarray:
    """Return the exponential moving average of each row's scores, from the highest down. The lowest weighs `alpha`."""
    n_tags = scores.shape[1]
    if alpha is None:
        alpha = 2 / (n_tags + 1)
    if not 0 <= alpha <= 1:
        raise InputError(f"alpha={alpha} is not valid. Pass a number in [0, 1].")
    weights = (1 - alpha) ** np.arange(n_tags, dtype=np.float64)
    weights[:-1] *= alpha
    filled = np.where(np.isnan(scores), 1, scores)  # a pair that is left out has no score
    return np.sort(filled, axis=1) @ weights


row_scores = partial(moving_average, alpha=LOWEST_SCORE_WEIGHT)


def any_in_row(mask: np.ndarray) -> np.ndarray:
    """Return whether each row of a matrix has a true value. NumPy's `any` is slow along short rows."""
    rows = np.full(len(mask), False)
    rows[np.flatnonzero(mask) // mask.shape[1]] = True
    return rows


def find_rows(
    engine: LocalEngine,
    ranked_by: ScoreName | None,
    rank_by_kwargs: Keywords | None,
    verbose: bool,
    **keywords: Unpack[MethodKeywords],
) -> np.ndarray:
    """Return a mask of the rows with a flagged tag or, with `ranked_by`, their numbers, worst first."""
    settings = settings_of(engine.overview.width, **keywords)
    if settings.method in ("low_self_confidence", "low_normalized_margin"):  # here they rank whole rows
        confident_flags = flags(engine, replace(settings, method="confident_learning"))
        count = np.count_nonzero(any_in_row(confident_flags))
        worst_first = row_scores(tag_scores(engine, "self_confidence")).argsort(kind="stable")
        mask = np.full(engine.overview.n_groups, False)
        mask[worst_first[:count]] = True
    else:
        mask = any_in_row(flags(engine, settings))
    if verbose:
        print(f"{np.count_nonzero(mask):,} rows with label issues found.")
    if ranked_by is None:
        return mask
    scores = row_scores(tag_scores(engine, ranked_by, **(rank_by_kwargs or {}))[mask])
    return np.flatnonzero(mask)[scores.argsort(kind="stable")]

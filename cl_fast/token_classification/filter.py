"""The function that finds mislabelled tokens."""

from typing import Any, Unpack

from .._compat import issues, ranking, shared
from .._compat.ranking import ScoreName
from .._engines.local import LocalEngine
from .._options import Data, InputKeywords

__all__ = ["find_label_issues"]


def find_label_issues(
    labels: Data,
    pred_probs: Data,
    *,
    return_indices_ranked_by: ScoreName = "self_confidence",
    low_memory: bool = False,
    lengths: Data | None = None,
    **kwargs: Any,
) -> list[tuple[int, int]]:
    """Find the tokens that are probably mislabelled.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each token's class and out-of-sample probabilities, by sentence, in any form that `cl_fast.audit` takes.
    return_indices_ranked_by : str
        A `method` of `cl_fast.rank.get_label_quality_scores`, by which to order the flagged tokens.
    low_memory : bool
        Has no effect.
    lengths : array or path, optional
        For tokens in flat arrays, how many each sentence has.
    **kwargs
        The options of `cl_fast.filter.find_label_issues`, with the input options of `cl_fast.audit`.

    Returns
    -------
    list of (int, int)
        The sentence of each flagged token and its position there, worst first.

    Examples
    --------
    >>> labels = [[0, 0, 1], [1, 0, 1]]
    >>> probs = [[[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]], [[0.2, 0.8], [0.1, 0.9], [0.1, 0.9]]]
    >>> cl_fast.token_classification.filter.find_label_issues(labels, probs)
    [(1, 1)]
    """
    input_names = kwargs.keys() & {"n_jobs", *InputKeywords.__annotations__}
    options = {name: kwargs.pop(name) for name in input_names}
    engine = _open_engine(labels, pred_probs, lengths, **options)
    flagged = issues.find(engine, return_indices_ranked_by, **kwargs)
    return ranking.positions_in_groups(flagged, ranking.group_starts(engine))


def _open_engine(
    labels: Data, pred_probs: Data, lengths: Data | None, n_jobs: int | None = None, **options: Unpack[InputKeywords]
) -> LocalEngine:
    return shared.open_engine(labels, pred_probs, {"threads": n_jobs, **options}, "tokens", lengths=lengths)

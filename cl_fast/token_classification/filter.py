"""Finds mislabelled tokens."""

from typing import Any

from .._compat import issues, shared
from .._compat.ranking import ScoreName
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
    """The sentence and the position of each, worst first.

    `kwargs` are those of `cl_fast.filter.find_label_issues`, and `lengths` is for flat arrays. `low_memory` has no
    effect.
    """
    options: InputKeywords = {"threads": kwargs.pop("n_jobs", None)}
    options.update({name: kwargs.pop(name) for name in kwargs.keys() & InputKeywords.__annotations__})  # type: ignore
    engine = shared.open_engine(labels, pred_probs, options, "tokens", lengths=lengths)
    rows, groups = issues.find(engine, return_indices_ranked_by, **kwargs), engine.description.groups
    assert groups
    sentences = groups.at(rows)
    positions = rows - groups.all_starts[sentences]
    return list(zip(sentences.tolist(), positions.tolist(), strict=True))

"""Checks rows of tags, and sentences, against their issues."""

import numpy as np
import pyarrow as pa

from .._read.labels import LabelCoder
from .._read.parts import Piece
from .._results.findings import Findings

CHECKED_ISSUES = 1000  # of each batch; they are looked at one by one


def _agrees(result: Findings, coder: LabelCoder, labels: object, position: int, given: int) -> bool:
    if not isinstance(labels, list):
        return False
    if result.task == "tokens":
        return position < len(labels) and coder.code(labels[position]) == given
    as_multi_hot = len(labels) == result.n_classes and labels[position] == given
    return as_multi_hot or (position in map(coder.code, labels)) == given


def first_changed(
    result: Findings, coder: LabelCoder, labels: Piece, places: np.ndarray, issues: pa.Table
) -> int | None:
    """The place of a row whose labels are not those that its issue has."""
    places, issues = places[:CHECKED_ISSUES], issues[:CHECKED_ISSUES]
    rows = labels[places].tolist() if isinstance(labels, np.ndarray) else labels.take(places).to_pylist()
    for place, *issue in zip(places, rows, issues["position"].to_pylist(), issues["given"].to_pylist(), strict=True):
        if not _agrees(result, coder, *issue):
            return int(place)
    return None

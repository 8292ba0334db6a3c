"""Reads the weighted mean of several columns of probabilities."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._kernels import prepare
from .._kernels.kinds import Fault
from . import matrices
from .blocks import faults_of
from .derived import derived_part, kept_open
from .parts import Column, ColumnReader, Part, RowReader


class _Member(NamedTuple):
    """A column of probabilities or logits, and its share of the mean."""

    column: Column
    share: float


class _MeanReader(RowReader):
    """Reads the mean of the members' probabilities, from their `first_row` on."""

    def __init__(self, members: Sequence[_Member], first_row: int, n_classes: int, logits: bool) -> None:
        self._readers = [ColumnReader(member.column) for member in members]
        self._shares = [member.share for member in members]
        self._first_row = first_row
        self._n_classes = n_classes
        self._logits = logits

    def read(self, start: int, stop: int) -> np.ndarray:
        span = range(self._first_row + start, self._first_row + stop)
        mean = np.zeros((len(span), self._n_classes))
        faulty = []
        for reader, share in zip(self._readers, self._shares, strict=True):
            matrix = matrices.dense(matrices.as_rows(reader.read(span)), reader.column.name, self._logits, n_threads=1)
            rows = matrices.rows_of(np.zeros(len(span), np.uint8), matrix, self._n_classes)
            prepare.add_weighted(rows.values, share, mean.reshape(-1))
            places = np.flatnonzero(faults_of(rows, n_threads=1) != Fault.NONE)
            values = matrices.values_of(rows).reshape(mean.shape)[places]
            faulty.append((places, values))
        for places, values in faulty:  # in the mean, the other members could hide a bad row
            mean[places] = values
        return mean

    def close(self) -> None:
        for reader in self._readers:
            reader.close()


def _mean_part(members: Sequence[_Member], span: range, n_classes: int, logits: bool) -> Part:
    """Return the mean of some rows, which each member has in one part."""
    members = [member._replace(column=member.column.partition(span)) for member in members]
    columns = [member.column for member in members]
    name = " + ".join(column.parts[0].name for column in columns)
    reader = partial(_MeanReader, members, span.start, n_classes, logits)
    part = derived_part(name, span, n_classes, item_size=8, reader=reader, sources=columns)
    return part._replace(group_rows=columns[0].parts[0].group_rows)


def mean_column(columns: Sequence[Column], weights: Sequence[float], n_classes: int, logits: bool) -> Column:
    """Return the weighted mean of some columns, with a part for each run of rows in which none changes its shard."""
    total = math.fsum(weights)
    members = [
        _Member(kept_open(column), weight / total) for column, weight in zip(columns, weights, strict=True) if weight
    ]
    borders = sorted({border for member in members for border in member.column.borders})
    spans = [range(start, stop) for start, stop in pairwise(borders)]
    if not spans:  # a column without rows still has a part
        spans = [range(0)]
    parts = [_mean_part(members, span, n_classes, logits) for span in spans]
    headings = dict.fromkeys(heading for column in columns for heading in column.headings)
    return Column.of(parts, list(headings))

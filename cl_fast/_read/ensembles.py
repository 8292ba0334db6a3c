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
    column: Column
    share: float


class _MeanReader(RowReader):
    def __init__(self, members: Sequence[_Member], first_row: int, n_classes: int, logits: bool) -> None:
        self._readers = [(ColumnReader(member.column), member.share) for member in members]
        self._first_row, self._n_classes, self._logits = first_row, n_classes, logits

    def read(self, start: int, stop: int) -> np.ndarray:
        span, mean = range(self._first_row + start, self._first_row + stop), np.zeros((stop - start, self._n_classes))
        faulty = []
        for reader, share in self._readers:
            matrix = matrices.dense(matrices.filled(reader.read(span)), reader.column.name, self._logits, n_threads=1)
            rows = matrices.rows_of(np.zeros(len(span), np.uint8), matrix, self._n_classes)
            prepare.add_weighted(rows.values, share, mean.reshape(-1))
            places = np.flatnonzero(faults_of(rows, n_threads=1) != Fault.NONE)
            faulty.append((places, matrices.values_of(rows).reshape(mean.shape)[places]))
        for places, values in faulty:  # in the mean, the other members could hide a bad row
            mean[places] = values
        return mean

    def close(self) -> None:
        for reader, _ in self._readers:
            reader.close()


def mean_column(columns: Sequence[Column], weights: Sequence[float], n_classes: int, logits: bool) -> Column:
    """It has a part for each stretch of rows in which no member changes its shard."""
    total = math.fsum(weights)
    members = [
        _Member(kept_open(column), weight / total) for column, weight in zip(columns, weights, strict=True) if weight
    ]

    def part_of(span: range) -> Part:
        within = [member._replace(column=member.column.partition(span)) for member in members]
        reader = partial(_MeanReader, within, span.start, n_classes, logits)
        name = " + ".join(member.column.parts[0].name for member in within)
        part = derived_part(name, span, n_classes, 8, reader, [member.column for member in within])
        return part._replace(group_rows=within[0].column.parts[0].group_rows)

    borders = sorted({border for member in members for border in member.column.borders})
    spans = [range(*span) for span in pairwise(borders)] or [range(0)]
    headings = dict.fromkeys(heading for column in columns for heading in column.headings)
    return Column.of(list(map(part_of, spans)), list(headings))

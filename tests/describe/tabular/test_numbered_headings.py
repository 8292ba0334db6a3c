"""Headings that hold numbers put the columns in the right order."""

import numpy as np
import pyarrow as pa
import pytest
from support import assert_same

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted
from tests.describe.rounded_rows import EXPECTED, LABELS, PROBS
from tests.describe.scored_rows import N


@pytest.mark.parametrize("pattern", ["V{}", "{}_prob", "Class_{}", "p({})"])
def test_headings_that_count_from_one(pattern):
    table = pa.table({pattern.format(column + 1): PROBS[:, column] for column in (2, 0, 3, 1)})
    for labels in (LABELS, LABELS + 1, [pattern.format(label + 1) for label in LABELS]):
        assert np.array_equal(cl_fast.audit(labels, table).mask, EXPECTED.mask)
    with pytest.raises(InputError, match="could be the numbers in the headings"):
        cl_fast.audit(LABELS.clip(1, 3), table)


def test_headings_that_hold_other_numbers_or_are_the_labels():
    numbers = np.array([10, 2, 7, 30])
    assert np.array_equal(
        cl_fast.audit(numbers[LABELS], pa.table(list(PROBS.T), [f"p_{n}" for n in numbers])).mask, EXPECTED.mask
    )
    table = pa.table(list(PROBS.T), ["c0", "c1", "c2", "c3"])
    assert np.array_equal(cl_fast.audit([f"c{label}" for label in LABELS], table).mask, EXPECTED.mask)


def test_numbered_headings_that_are_listed_as_text_sorts_them():
    labels, probs, _ = planted(N, 12)
    table = pa.table([*probs.T], [f"p{index}" for index in range(12)])
    assert_same(cl_fast.audit(labels, table, probs_col=sorted(table.column_names)), cl_fast.audit(labels, probs))

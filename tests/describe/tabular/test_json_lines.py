"""JSON lines with values that a reader could round or refuse."""

import json

import numpy as np
import pytest

import cl_fast
from cl_fast import InputError
from tests.describe.tabular.text_rows import LABELS, PROBS


@pytest.mark.parametrize("first_id", [2**63 - 299, 2**63 + 1, 2**64 - 5, 2**100])
def test_large_ids_in_json_lines_are_exact(first_id, write):
    records = ({"id": first_id + row, "label": int(LABELS[row]), "note": "x" * 5000} for row in range(300))
    issues = cl_fast.audit(write(([json.dumps(each)] for each in records), name="a.jsonl"), PROBS, id_col="id").issues
    assert list(map(int, issues["id"].to_pylist())) == [first_id + row for row in issues["row"].to_pylist()]


def test_json_lines_with_nan_and_mixed_fields(write):
    probs = PROBS.copy()
    probs[7, 1] = np.nan
    records = (
        {"LABEL": int(LABELS[row]), "p": probs[row].tolist(), "meta": [1, "a", {}][row % 3]} for row in range(300)
    )
    path = write(([json.dumps(each)] for each in records), name="a.jsonl")
    with pytest.raises(InputError, match=r"1 row \(7;.*NaN"):
        cl_fast.audit(path, label_col="label")
    result = cl_fast.audit(path, label_col="label", on_invalid="skip")
    assert np.array_equal(result.mask, cl_fast.audit(LABELS, probs, on_invalid="skip").mask)

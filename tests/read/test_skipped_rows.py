"""Unlabelled rows, failed rows and empty classes take no part in the audit."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import METHODS

import cl_fast
from tests.read.exact_rows import LABELS, PROBS, N


def test_failed_rows_in_top_k_and_text(tmp_path):
    absent, probs, classes = np.arange(N) % 100 == 0, PROBS.copy(), np.tile(np.arange(5), (N, 1))
    probs[absent], classes[absent] = np.nan, -1
    check_as_if_absent(cl_fast.audit(LABELS, probs, top_classes=classes, n_classes=5, on_invalid="skip"), absent)
    lines = [",".join(map(str, row)).replace("nan", "NA") for row in [range(5), *probs]]
    (tmp_path / "p.csv").write_text("\n".join(lines))
    check_as_if_absent(cl_fast.audit(LABELS, tmp_path / "p.csv", on_invalid="skip"), absent)


def check_as_if_absent(result, absent, method="prune_by_noise_rate"):
    expected = cl_fast.audit(LABELS[~absent], PROBS[~absent], method=method)
    assert np.array_equal(result.issues["row"], np.flatnonzero(~absent)[expected.issues["row"]])
    assert result.classes.equals(expected.classes)
    assert f"{absent.sum()} rows were skipped" in str(result)


@pytest.mark.parametrize(("marker", "dtype"), [(-1, "i1"), (-100, "i8"), (255, "u1"), (None, "O"), (np.nan, "f4")])
def test_unlabelled_rows(marker, dtype):
    absent, labels, probs = np.arange(N) % 9 == 0, LABELS.astype(dtype), PROBS.copy()
    labels[absent], probs[0] = marker, np.nan
    check_as_if_absent(cl_fast.audit(labels, probs, ignore_label=marker), absent)


@pytest.mark.parametrize("method", METHODS)
def test_failed_rows(method):
    probs, absent = PROBS.copy(), np.isin(np.arange(N), [3, 50, 51, N - 1])
    probs[3], probs[50, 2], probs[51, 0], probs[-1] = np.nan, np.nan, np.inf, 0
    check_as_if_absent(cl_fast.audit(LABELS, probs, on_invalid="skip", method=method), absent, method)


def test_null_lists_are_failed_rows(tmp_path):
    absent = np.arange(N) < 100
    table = pa.table({"label": LABELS, "probs": pa.array(PROBS.tolist(), mask=absent)})
    pq.write_table(table[:40], tmp_path / "0.parquet")
    pq.write_table(table[40:], tmp_path / "1.parquet")
    check_as_if_absent(cl_fast.audit(tmp_path, on_invalid="skip"), absent)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["prune_by_noise_rate", "prune_by_class", "posterior"])
def test_empty_and_tiny_classes(method):
    labels, probs = LABELS.copy(), np.hstack([PROBS, np.zeros((N, 995))])
    labels[:3] = 7, 8, 8
    result = cl_fast.audit(labels, probs, method=method)
    assert str(result).count("993 classes have no rows") == 1
    assert "2 classes have fewer than 10 rows: 7, 8" in str(result)
    assert set(labels[~result.mask]) == set(labels)
    for column in (*result.classes.columns, *result.issues.columns):
        assert np.isfinite(column).all()
    np.testing.assert_allclose(result.noise_matrix.sum(axis=0), 1)

"""Decisions are matched to rows, and those of another data set are refused."""

import numpy as np
import pytest

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted
from tests.review.keyed_rows import FLAGGED, LABELS, NAMES, PROBS, TABLE, audit, true_lines, written


def test_lost_rows_and_renamed_classes_are_counted(tmp_path):
    file = written(tmp_path, true_lines(FLAGGED[:60]))
    rest = np.delete(np.arange(3000), FLAGGED[0])
    result = audit(TABLE.take(rest), PROBS[rest], decisions=file)
    assert f"1 verdict is for a row that is not in the data: 'k{FLAGGED[0]}'" in str(result)
    assert result.summary["n_reviewed"] == 59
    names = ["cat", "dog", "vixen"]
    result = audit(TABLE.set_column(1, "label", [np.array(names)[LABELS]]), class_names=names, decisions=file)
    assert "not one of the classes: 'fox'" in str(result)
    assert len(result.verdicts) == 60


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_rows", [1000, 3000])
def test_the_decisions_of_another_split_are_refused(n_rows, n_classes, tmp_path):
    labels, probs, truth = planted(n_rows, n_classes, seed=1)
    file = written(tmp_path, true_lines(cl_fast.audit(labels, probs).issues["row"].to_pylist()[:40], labels, truth))
    labels, probs, _ = planted(3000, n_classes, seed=2)
    table = TABLE.set_column(1, "label", [np.array(NAMES)[labels]])
    options = {"class_names": NAMES[:n_classes]}
    if (n_rows, n_classes) == (3000, 2):  # a correction fits any row, so only verdicts to keep can tell
        file = written(tmp_path, true_lines(range(40), *planted(n_rows, n_classes, seed=1)[::2]))
    with pytest.raises(InputError, match="other data"):
        audit(table, probs, decisions=file, **options)
    with pytest.raises(InputError, match="other data"):
        cl_fast.clean(table, audit(table, probs, **options), tmp_path / "out", decisions=file)


def test_drops_without_a_row_are_counted_or_refused(tmp_path):
    gone = written(tmp_path, "id,verdict\n" + "".join(f"images/k{row},drop\n" for row in range(20)))
    assert "20 rows to drop are not in the data" in str(cl_fast.clean(TABLE, audit(), tmp_path / "out", decisions=gone))
    with pytest.raises(InputError, match="other data"):
        audit(decisions=written(tmp_path, "id,verdict,n_rows\n" + "".join(f"x{row},drop,3000\n" for row in range(20))))


def test_where_ids_repeat_a_drop_does_not_pass_to_the_other_row(tmp_path):
    ids = np.arange(3000)
    ids[[1, 9]] -= 1
    file = written(tmp_path, "row,id,verdict,n_rows\n9,8,keep,3000\n0,0,drop,3000\n20,20,keep,3000\n")
    result = cl_fast.audit(LABELS[1:], PROBS[1:], ids=ids[1:], decisions=file)
    assert result.verdicts["status"][1].as_py() == "shared_id"


def test_dropped_rows_that_others_have_replaced(tmp_path):
    lines = "".join(f"x{row},drop,3000\n" for row in range(20))
    assert audit(decisions=written(tmp_path, f"id,verdict,n_rows\nk5,keep,3000\n{lines}")).summary["n_reviewed"] == 1


def test_two_unbalanced_classes(tmp_path):
    rng = np.random.default_rng(0)
    labels = (np.arange(2000) % 8 == 0).astype(int)
    probs = np.eye(2)[labels] * 0.5 + 0.25
    lines = "".join(f"{row},relabel,0,1,600\n" for row in rng.choice(600, 60, replace=False))
    file = written(tmp_path, "id,verdict,label,given_label,n_rows\n" + lines)
    with pytest.raises(InputError, match="other data"):
        cl_fast.audit(labels, probs, ids=np.arange(2000), decisions=file)
    lines = "".join(f"{row},keep,0,2000\n" for row in [0, 8, 16, *range(1, 320, 8)])
    file = written(tmp_path, "id,verdict,given_label,n_rows\n" + lines)
    assert cl_fast.audit(labels, probs, ids=np.arange(2000), decisions=file).summary["verdicts"]["stale"] == 3


def test_a_small_file_without_a_row_beside_a_good_one(tmp_path):
    files = [written(tmp_path, true_lines(FLAGGED[:9])), written(tmp_path, "id,label\nnobody,cat\n", "b.csv")]
    assert audit(decisions=files).summary["verdicts"]["no_row"] == 1

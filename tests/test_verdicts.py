"""Which verdicts hold on a row, and which files are taken for another data set's."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import cli

import cl_fast
from cl_fast import InputError
from cl_fast._review import finding
from cl_fast._synthetic import planted

NAMES = ["cat", "dog", "fox"]
LABELS, PROBS, TRUTH = planted(3000, 3)
WORDS = np.array(NAMES)[LABELS]
TABLE = pa.table({"key": [f"k{row}" for row in range(3000)], "label": WORDS})
FLAGGED = cl_fast.audit(LABELS, PROBS).issues["row"].to_pylist()
CAT = next(row for row in FLAGGED if WORDS[row] == "cat")
HEADER = "id,verdict,label,given_label,reviewer,time,settles\n"


def audit(table=TABLE, probs=PROBS, **options):
    return cl_fast.audit(table, probs, **{"class_names": NAMES, "label_col": "label", "id_col": "key", **options})


def written(folder, text, name="decisions.csv"):
    (folder / name).write_text(text)
    return folder / name


def labels_after(result, folder, table=TABLE, **options):
    cl_fast.clean(table, result, folder, **options)
    return dict(zip(*pq.read_table(folder).select(["key", "label"]).to_pydict().values(), strict=True))


def true_lines(rows, labels=LABELS, truth=TRUTH):
    """As the report writes them."""
    lines = ["row,id,verdict,label,given_label,n_rows\n"]
    for row in rows:
        verdict = "keep," if labels[row] == truth[row] else f"relabel,{NAMES[truth[row]]}"
        lines.append(f"{row},k{row},{verdict},{NAMES[labels[row]]},{len(labels)}\n")
    return "".join(lines)


@pytest.mark.parametrize(
    ("lines", "statuses", "label"),
    [
        (["relabel,dog,cat"], ["applies"], "dog"),
        ([",dog"], ["applies"], "dog"),
        (["relabel,cat,dog"], ["done"], "cat"),
        (["keep,,cat"], ["done"], "cat"),
        (["drop,,cat"], ["applies"], None),
        (["relabel,dog,fox"], ["stale"], "cat"),
        (["drop,,fox"], ["stale"], "cat"),
        (["relabel,dog,cat,Ann,2027-01-02", "keep,,cat,Ann,2027-01-01"], ["applies", "replaced"], "dog"),
        (["relabel,dog,cat,Ann", "drop,,cat,Ann"], ["replaced", "applies"], None),
        (["relabel,dog,cat,Ann", "relabel,dog,cat,Bob"], ["applies", "applies"], "dog"),
        (["relabel,dog,cat,Ann", "relabel,fox,cat,Bob"], ["disputed", "disputed"], "cat"),
        (["relabel,dog,cat", "drop,,cat"], ["disputed", "disputed"], "cat"),
        (["keep,,cat,Ann", "drop,,cat,Bob", "relabel,fox,cat,Eve,,yes"], ["replaced", "replaced", "applies"], "fox"),
        (["relabel,dog,cat,Ann", "relabel,fox,dog,Ann"], ["replaced", "applies"], "fox"),
        (["relabel,dog,cat", "relabel,fox,dog"], ["replaced", "applies"], "fox"),
        (["relabel,dog,cat,Ann", "relabel,fox,dog,Bob"], ["disputed", "disputed"], "cat"),
        (["relabel,cat,dog,Ann", "keep,,dog,Bob"], ["disputed", "disputed"], "cat"),
        (["relabel,cat,dog,Ann", "relabel,fox,dog,Ann"], ["replaced", "stale"], "cat"),
        (["keep,,dog,Ann", "keep,,cat,Bob"], ["replaced", "done"], "cat"),
        (["relabel,wolf,cat", "relabel,dog,cat,Bob"], ["no_class", "applies"], "dog"),
    ],
    ids=str,
)
def test_the_verdicts_on_one_row(lines, statuses, label, tmp_path):
    file = written(tmp_path, HEADER + "".join(f"k{CAT},{line}\n" for line in lines))
    result = audit(decisions=file)
    assert result.verdicts["status"].to_pylist() == statuses
    assert result.mask[CAT] == (statuses[-1] in ("stale", "disputed"))
    result.save(tmp_path / "saved")
    assert cl_fast.load(tmp_path / "saved").verdicts.equals(result.verdicts)
    expected = dict(zip(*TABLE.to_pydict().values(), strict=True)) | {f"k{CAT}": label}
    expected = {key: value for key, value in expected.items() if value}
    assert labels_after(tmp_path / "saved", tmp_path / "a") == expected
    assert labels_after(audit(), tmp_path / "b", decisions=file) == expected
    assert labels_after(result, tmp_path / "c", decisions=file) == expected


@pytest.mark.parametrize("action", ["drop", "relabel"])
def test_no_action_touches_a_disputed_row(action, tmp_path):
    file = written(tmp_path, f"{HEADER}k{CAT},keep,,,Ann\nk{CAT},drop,,,Bob\n")
    assert f"1 row is disputed, as reviewers differ: 'k{CAT}'" in str(audit(decisions=file))
    assert labels_after(audit(), tmp_path / "out", decisions=file, action=action)[f"k{CAT}"] == "cat"


def test_a_file_passed_to_clean_overrides_the_audits(tmp_path):
    result = audit(decisions=written(tmp_path, f"id,label\nk{CAT},dog\n"))
    newer = written(tmp_path, f"id,label\nk{CAT},fox\n", "newer.csv")
    assert labels_after(result, tmp_path / "out", decisions=newer)[f"k{CAT}"] == "fox"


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


def test_only_verdicts_apply_by_default(tmp_path):
    file = written(tmp_path, true_lines(FLAGGED[:50]))
    cleaned = cl_fast.clean(TABLE, audit(), tmp_path / "out", decisions=file)
    n_wrong = (LABELS != TRUTH)[FLAGGED[:50]].sum()
    assert (cleaned.action, cleaned.n_dropped, cleaned.n_relabelled) == ("keep", 0, n_wrong)
    assert (cleaned.verdicts["applies"], cleaned.verdicts["done"]) == (n_wrong, 50 - n_wrong)
    assert f"{len(FLAGGED) - 50} flagged rows were not reviewed" in str(cleaned)
    assert cl_fast.clean(TABLE, audit(), tmp_path / "none", decisions=written(tmp_path, "id,label\n")).n_dropped == 0
    assert cl_fast.clean(TABLE, audit(), tmp_path / "flags").n_dropped == len(FLAGGED)


def test_verdicts_by_id_after_an_audit_with_ids(tmp_path):
    ids = TABLE["key"].to_pylist()
    result = cl_fast.audit(LABELS, PROBS, class_names=NAMES, ids=ids)
    sound = next(row for row in range(3000) if not result.mask[row] and LABELS[row] == 0)
    flagged = written(tmp_path, f"id,label\nk{CAT},fox\n")
    both = written(tmp_path, f"id,label\nk{CAT},fox\nk{sound},fox\n", "both.csv")
    cl_fast.clean(LABELS, result, tmp_path / "a", decisions=flagged)
    assert np.flatnonzero(np.load(tmp_path / "a" / "labels.npy") != LABELS).tolist() == [CAT]
    with pytest.raises(InputError, match=f"Line 3 .*'k{sound}'.*Pass ids"):
        cl_fast.clean(LABELS, result, tmp_path / "b", decisions=both)
    cl_fast.clean(LABELS, result, tmp_path / "b", decisions=both, ids=ids)
    assert set(np.flatnonzero(np.load(tmp_path / "b" / "labels.npy") != LABELS)) == {CAT, sound}
    assert labels_after(result, tmp_path / "c", decisions=both)[f"k{sound}"] == "fox"


def test_the_wanted_rows_are_indexed_once_for_all_shards(tmp_path, monkeypatch):
    for shard in range(30):
        pq.write_table(TABLE[100 * shard : 100 * shard + 100], tmp_path / f"{shard}.parquet")
    file = written(tmp_path, "id,verdict\n" + "".join(f"k{row},keep\n" for row in range(0, 3000, 2)))
    made, key_set = [], finding.KeySet
    monkeypatch.setattr(finding, "KeySet", lambda keys: made.append(keys) or key_set(keys))
    assert audit(tmp_path / "*.parquet", decisions=file).summary["n_reviewed"] == 1500
    assert len(made) == 3


def test_other_labels_or_rows_give_no_measurement(tmp_path):
    result = audit(spot_check=100)
    sample = result.spot_check["row"].to_pylist()
    file = written(tmp_path, true_lines(sample))
    assert audit(spot_check=100, decisions=file).measure() == result.measure(file)
    cl_fast.clean(TABLE, result, tmp_path / "out", decisions=file)
    labels, probs, _ = planted(1000, 3, noise=0.4, seed=5)
    more = pa.table({"key": [f"new{row}" for row in range(1000)], "label": np.array(NAMES)[labels]})
    for table, values in ((tmp_path / "out", PROBS), (pa.concat_tables([TABLE, more]), np.vstack([PROBS, probs]))):
        later = audit(table, values, spot_check=100, decisions=file)
        assert len(set(later.spot_check["row"].to_pylist()) & set(sample)) < 25
        assert later.summary["measured"] is None
        assert "Measured" not in str(later)
        with pytest.raises(InputError, match="more rows"):
            later.measure()


def test_skipped_rows_do_not_bias_a_measurement(tmp_path):
    result = audit(spot_check=300)
    sample = result.spot_check["row"].to_pylist()
    errors = [row for row in sample[121:] if LABELS[row] != TRUTH[row]]
    expected = result.measure(written(tmp_path, true_lines(sample[:120])))
    assert result.measure(written(tmp_path, true_lines(sample[:120] + errors))) == expected
    assert f"leaves out {len(errors)} verdicts" in str(result)


def test_half_of_a_spot_check_is_always_enough(tmp_path):
    for seed in range(30):
        result = audit(spot_check=100, seed=seed)
        half = result.spot_check["row"].to_pylist()[:50]
        assert result.measure(written(tmp_path, true_lines(half))).n_reviewed == 50


def test_the_command_keeps_its_measurement_until_the_next_save(tmp_path):
    result = audit(spot_check=60)
    result.save(tmp_path / "out")
    file = written(tmp_path, true_lines(result.spot_check["row"].to_pylist()))
    cli("measure", tmp_path / "out", "--decisions", file)
    assert cl_fast.load(tmp_path / "out").measure() == result.measure(file)
    audit(spot_check=60, seed=1).save(tmp_path / "out")
    assert cl_fast.load(tmp_path / "out").summary["measured"] is None


def test_the_issues_csv_as_decisions(tmp_path):
    audit(show_cols="label").write_csv(tmp_path / "issues.csv")
    with pytest.raises(InputError, match="has no verdict"):
        audit(decisions=tmp_path / "issues.csv")
    audit().write_csv(tmp_path / "issues.csv")
    header, first, *rest = (tmp_path / "issues.csv").read_text().splitlines()
    file = written(tmp_path, "\n".join([f"{header},verdict,label", f"{first},,fox", *(f"{line},," for line in rest)]))
    assert audit(decisions=file).verdicts.select(["id", "label"]).to_pylist() == [
        {"id": f"k{FLAGGED[0]}", "label": "fox"}
    ]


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


def test_clean_says_that_it_lacks_the_measured_verdicts(tmp_path):
    result = audit(spot_check=30)
    result.measure(written(tmp_path, true_lines(result.spot_check["row"].to_pylist())))
    assert "pass decisions" in str(cl_fast.clean(TABLE, result, tmp_path / "out"))

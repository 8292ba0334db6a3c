"""Which verdicts hold on a row."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import cl_fast
from cl_fast import InputError
from cl_fast._review import finding
from tests.review.keyed_rows import FLAGGED, LABELS, NAMES, PROBS, TABLE, TRUTH, WORDS, audit, true_lines, written

CAT = next(row for row in FLAGGED if WORDS[row] == "cat")
HEADER = "id,verdict,label,given_label,reviewer,time,settles\n"


def labels_after(result, folder, table=TABLE, **options):
    cl_fast.clean(table, result, folder, **options)
    return dict(zip(*pq.read_table(folder).select(["key", "label"]).to_pydict().values(), strict=True))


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


def test_clean_says_that_it_lacks_the_measured_verdicts(tmp_path):
    result = audit(spot_check=30)
    result.measure(written(tmp_path, true_lines(result.spot_check["row"].to_pylist())))
    assert "pass decisions" in str(cl_fast.clean(TABLE, result, tmp_path / "out"))

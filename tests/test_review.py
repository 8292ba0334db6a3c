"""Shown columns, decisions, the spot check and what it measures."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import METHODS, cli, lib

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted, planted_tags

NAMES = ["cat", "dog", "fox"]
LABELS, PROBS, TRUTH = planted(3000, 3)
WORDS = np.array(NAMES)[LABELS]
TABLE = pa.table(
    {"key": [f"k{row}" for row in range(3000)], "text": [f"text {row}" for row in range(3000)], "label": WORDS}
).append_column("size", pa.array(np.arange(3000) / 2))
PLAIN = cl_fast.audit(LABELS, PROBS, class_names=NAMES)
WORST = PLAIN.issues["row"].to_pylist()


def audit(table=TABLE, **options):
    return cl_fast.audit(table, PROBS, **{"class_names": NAMES, "label_col": "label", **options})


def written(folder, text, name="decisions.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def true_verdicts(folder, rows):
    lines = (f"{row},relabel,{NAMES[TRUTH[row]]}\n" if TRUTH[row] != LABELS[row] else f"{row},keep\n" for row in rows)
    return written(folder, "row,verdict,label\n" + "".join(lines))


@pytest.mark.parametrize("form", ["table", "parquet", "csv", "ids"])
def test_shown_columns_come_with_their_rows(form, tmp_path, shrink):
    shrink(500)
    pq.write_table(TABLE, tmp_path / "parquet", row_group_size=700)
    pyarrow.csv.write_csv(TABLE, tmp_path / "csv")
    options = {"id_col": "key", "show_cols": ["text", "size"], "spot_check": 30}
    if form == "ids":
        result = cl_fast.audit(LABELS, PROBS, class_names=NAMES, ids=tmp_path / "parquet", **options)
    else:
        result = audit(TABLE if form == "table" else tmp_path / form, **options)
    result.save(tmp_path / "out")
    for each in (result, cl_fast.load(tmp_path / "out")):
        for table in (each.issues, each.spot_check):
            assert table.column_names == ["row", "id", "text", "size", *PLAIN.issues.column_names[1:]]
            assert table["text"].to_pylist() == [f"text {row}" for row in table["row"].to_pylist()]
        assert each.issues["row"].to_pylist() == WORST
        assert f"k{WORST[0]}: text {WORST[0]} | " in str(each)


def test_shown_columns_of_tags_and_sentences():
    tags, probs, _ = planted_tags(3000, 4)
    issues = cl_fast.audit(
        TABLE.append_column("tags", [tags.tolist()]), probs, task="multilabel", label_col="tags", show_cols="text"
    ).issues
    assert issues["text"].to_pylist() == [f"text {row}" for row in issues["row"].to_pylist()]
    nested = {
        "tags": LABELS.reshape(-1, 5).tolist(),
        "probs": PROBS.reshape(-1, 5, 3).tolist(),
        "text": TABLE["text"][:600],
    }
    issues = cl_fast.audit(pa.table(nested), task="tokens", show_cols="text").issues
    assert issues["text"].to_pylist() == [f"text {row}" for row in issues["sentence"].to_pylist()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"show_cols": "nothing"}, "'nothing'"),
        ({"show_cols": "score"}, "already"),
        ({"spot_check": 5}, "20 or more"),
        ({"spot_check": 10**6}, "limit"),
        ({"max_score": 2}, "max_score"),
        ({"decisions": 3}, "path"),
        ({"spot_check": 50, "task": "tokens"}, "one label each"),
    ],
)
def test_refused_options(options, message):
    with pytest.raises(InputError, match=message):
        audit(**options)


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in str(audit(TABLE.set_column(1, "text", [["\x1b[2J"] * 3000]), show_cols="text"))


@pytest.mark.parametrize("method", METHODS)
def test_reviewed_rows_are_not_flagged_again(method, tmp_path, shrink):
    shrink(500)
    before = audit(method=method).issues["row"].to_pylist()
    files = [
        written(tmp_path, f"row,verdict\n{before[0]},keep\n{before[2]},drop\n{before[4]},\n", "a.csv"),
        written(tmp_path, f"id,verdict,label\nk{before[1]},relabel,fox\nk{before[0]},keep\n", "b.csv"),
    ]
    result = audit(method=method, id_col="key", decisions=files)
    assert result.issues["row"].to_pylist() == before[3:]
    assert np.array_equal(np.flatnonzero(result.mask), sorted(before[3:]))
    assert (
        audit(method=method, id_col="key", decisions=files, top=9, spot_check=20).issues["row"].to_pylist()
        == before[3:12]
    )


def test_ids_last_when_rows_move_and_go(tmp_path):
    gone, kept = WORST[:2]
    lines = f"row,id,verdict,label,given_label,n_rows\n{gone},{gone},drop,,cat,3000\n"
    lines += f"{kept},{kept},keep,,{WORDS[kept]},3000\n"
    order = np.random.default_rng(0).permutation(np.delete(np.arange(3000), gone))
    for ids in (order, order.astype(str), order.astype("S")):
        options = {"ids": ids, "class_names": NAMES}
        before = cl_fast.audit(LABELS[order], PROBS[order], **options)
        after = cl_fast.audit(LABELS[order], PROBS[order], decisions=written(tmp_path, lines), **options)
        assert order[before.mask ^ after.mask].tolist() == [kept]
        assert after.verdicts.select(["status", "current_row"]).to_pylist()[0] == {
            "status": "done",
            "current_row": None,
        }


def test_a_keep_does_not_cover_a_label_that_changed(tmp_path):
    lines = f"id,verdict,given_label\nk{WORST[0]},keep,{NAMES[LABELS[WORST[0]] - 1]}\n"
    assert audit(id_col="key", decisions=written(tmp_path, lines)).mask[WORST[0]]


def test_verdicts_from_before_a_shuffle_are_measured(tmp_path):
    lines = "".join(f"{2999 - row},k{row},keep,3000\n" for row in range(3000))
    assert (
        audit(id_col="key", spot_check=60).measure(written(tmp_path, "row,id,verdict,n_rows\n" + lines)).n_reviewed
        == 60
    )


def test_showing_the_labels_does_not_change_them():
    table = pa.table({"label": LABELS, "earlier": TRUTH})
    assert np.array_equal(cl_fast.audit(table, PROBS, show_cols="label").mask, PLAIN.mask)


def test_a_file_that_went_through_excel(tmp_path):
    ids = [f"{row:05}" for row in range(3000)]
    text = "sep=;\r\nRow;ID;Verdict;Label;Note\r\n"
    text += f';\'{ids[WORST[0]]}; Keep ;;"a; b"\r\n{WORST[1]},0;;RELABEL;fox ;\r\n;;;;\r\n'
    result = cl_fast.audit(
        LABELS, PROBS, class_names=NAMES, ids=ids, decisions=written(tmp_path, text.encode("utf-8-sig"))
    )
    assert result.issues["row"].to_pylist() == WORST[2:]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,verdict\nnobody,keep\n", "Line 2 .*'nobody'"),
        ("id,verdict,reviewer,time\nk5,keep,Ann,noon\nk5,drop,Ann,later\n", "the time 'noon'"),
        ("id,verdict,label,given_label\nk5,keep,cat,dog\nk6,drop\n", "Line 2 .* says keep, and has another label"),
        ("id,verdict,settles\nk5,keep,perhaps\n", "'perhaps'"),
        ("id,verdict\n1.23457E+14,keep\n", "rounded"),
        ("row,verdict,label\n5,relabel,unicorn\n", "'unicorn'"),
        ("row,verdict,label\n5,relabel,\n", "no label"),
        ("row,verdict\n5,maybe\n", "'maybe'"),
        ("row,verdict\n3000,keep\n", "row 3000"),
        ("row,verdict\n-1,keep\n", "row -1"),
        ("row;verdict\n1.000;keep\n", "'1.000'"),
        ("row,verdict\n1.5,keep\n", "'1.5'"),
        ("row,verdict,n_rows\n5,keep,2999\n", "another input"),
        ("row,verdict,given_label\n" + "".join(f"{row},keep,{NAMES[LABELS[row] - 1]}\n" for row in range(3)), "other"),
        ("row,verdict,label\n5,relabel,red, fox\n", "more fields"),
        ('row,verdict,note\n5,keep,"open\n6,drop,\n', "Cannot read"),
        ("row,note\n5,cat\n", "verdict or label"),
        ("row,verdict\n5,keep\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_refused_decisions(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        audit(id_col="key", decisions=written(tmp_path, text))


def test_ids_that_do_not_tell_the_row(tmp_path):
    with pytest.raises(InputError, match="no ids"):
        audit(decisions=written(tmp_path, "id,verdict\nk5,keep\n"))
    shared = {"ids": np.arange(3000) // 10, "class_names": NAMES}
    with pytest.raises(InputError, match="share"):
        cl_fast.audit(LABELS, PROBS, decisions=written(tmp_path, "id,verdict\n5,keep\n"), **shared)
    file = written(tmp_path, f"row,id,verdict\n{WORST[0]},{WORST[0] // 10},keep\n")
    assert cl_fast.audit(LABELS, PROBS, decisions=file, **shared).issues["row"].to_pylist() == WORST[1:]


def test_decisions_stay_in_the_results_folder(tmp_path):
    PLAIN.save(tmp_path)
    files = [true_verdicts(tmp_path, WORST[:3]), written(tmp_path, "row,verdict\n", "decisions (1).csv")]
    before = [file.read_text() for file in files]
    for _ in range(2):
        audit(decisions=files).save(tmp_path)
    assert [file.read_text() for file in files] == before
    assert cl_fast.load(tmp_path).summary["n_reviewed"] == 3
    PLAIN.save(tmp_path)
    assert cl_fast.load(tmp_path).summary["n_reviewed"] == 0


@pytest.mark.parametrize("method", ["prune_by_noise_rate", "low_self_confidence", "posterior"])
def test_the_spot_check_is_seeded_and_scored_like_the_issues(method, shrink):
    result = audit(method=method, spot_check=200, scores=True)
    sample, rows = result.spot_check, result.spot_check["row"].to_numpy()
    assert len(set(rows)) == 200
    assert 40 < result.mask[rows].sum() < 120
    assert np.array_equal(sample["score"], result.scores[rows])
    issues = {each["row"]: each for each in result.issues.to_pylist()}
    assert all(issues.get(each["row"], each) == each for each in sample.to_pylist())
    assert abs(np.corrcoef(np.arange(200), result.mask[rows])[0, 1]) < 0.25
    assert not audit(method=method, spot_check=200, seed=1).spot_check.equals(sample)
    shrink(170)
    assert audit(method=method, spot_check=200).spot_check.equals(sample)


def test_a_spot_check_of_every_row_measures_the_truth(tmp_path):
    labels = np.where(np.arange(3000) % 10 == 0, -1, LABELS)
    result = cl_fast.audit(labels, PROBS, class_names=NAMES, ignore_label=-1, spot_check=5000, scores=True)
    assert len(result.spot_check) == 2700
    measured = result.measure(true_verdicts(tmp_path, result.spot_check["row"].to_pylist()))
    wrong = (labels != TRUTH) & (labels >= 0)
    found = (wrong & result.mask).sum()
    for interval, truth in zip(
        measured, (wrong.sum() / 2700, found / result.n_issues, found / wrong.sum()), strict=False
    ):
        assert interval == pytest.approx((truth,) * 3)

    def f1(mask):
        return (mask & wrong).sum() / (mask.sum() + wrong.sum())

    at_cut = cl_fast.audit(labels, PROBS, ignore_label=-1, max_score=measured.cut).mask
    assert np.array_equal(at_cut, result.scores <= measured.cut)
    assert f1(at_cut) == pytest.approx(max(f1(result.scores <= cut) for cut in result.scores))


def test_intervals_cover_the_truth(tmp_path):
    wrong, covered = LABELS != TRUTH, []
    found = (wrong & PLAIN.mask).sum()
    for seed in range(40):
        result = audit(spot_check=150, seed=seed)
        measured = result.measure(true_verdicts(tmp_path, result.spot_check["row"].to_pylist()))
        truths = wrong.mean(), found / PLAIN.n_issues, found / wrong.sum()
        covered.append([each.low <= truth <= each.high for each, truth in zip(measured, truths, strict=False)])
    assert np.mean(covered, axis=0).min() >= 0.85


def test_the_measured_rate_is_shown_and_saved(tmp_path):
    result = audit(id_col="key", spot_check=100)
    rows = result.spot_check["row"].to_pylist()
    assert result.summary["measured"] is None
    assert "as the model estimates" in str(result)
    with pytest.raises(InputError, match="Review 23 more rows"):
        result.measure(true_verdicts(tmp_path, rows[:10]))
    result.save(tmp_path / "before")
    file = true_verdicts(tmp_path, [*rows[:85], *WORST[:5]])
    measured = result.measure(file)
    result.save(tmp_path / "after")
    for each in (result, cl_fast.load(tmp_path / "after"), audit(id_col="key", spot_check=100, decisions=file)):
        assert str(measured) in str(each)
    assert json.loads(cli("measure", tmp_path / "before", "--decisions", file, "--json").stdout) == measured.plain
    with pytest.raises(InputError, match="no spot check"):
        PLAIN.measure(file)


def test_nothing_flagged_and_nothing_wrong(tmp_path):
    result = cl_fast.audit(TRUTH, np.eye(3)[TRUTH], spot_check=50)
    lines = "".join(f"{row},keep\n" for row in result.spot_check["row"].to_pylist())
    measured = result.measure(written(tmp_path, "row,verdict\n" + lines))
    assert (measured.error_rate.estimate, measured.cut, measured.plain["precision"]) == (0, None, None)
    assert 0.04 < measured.error_rate.high < 0.1


def test_features_and_the_command_line(tmp_path):
    pyarrow.csv.write_csv(TABLE, tmp_path / "rows.csv")
    np.save(tmp_path / "features.npy", np.log(PROBS))
    arguments = ["--labels", tmp_path / "rows.csv", "--features", tmp_path / "features.npy", "--out", tmp_path / "out"]
    arguments += ["--show-col", "text", "--spot-check", 50, "--decisions", true_verdicts(tmp_path, WORST[:9])]
    assert "9 rows have been reviewed" in cli("audit", *arguments).stdout
    assert not cl_fast.load(tmp_path / "out").mask[WORST[:9]].any()


@pytest.mark.parametrize("form", ["frame", "files"])
def test_dask_agrees(form, tmp_path):
    dd, cluster = lib("dask.dataframe"), lib("cl_fast.dask")
    table = TABLE.append_column("probs", pa.FixedSizeListArray.from_arrays(PROBS.ravel(), 3))
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=400)
    options = {"id_col": "key", "show_cols": "text", "spot_check": 60, "class_names": NAMES, "label_col": "label"}
    options |= {"decisions": written(tmp_path, f"id,verdict\nk{WORST[0]},drop\n"), "scores": True}
    with lib("dask").config.set({"dataframe.convert-string": False}):
        data = dd.from_pandas(table.to_pandas(), npartitions=4) if form == "frame" else tmp_path / "a.parquet"
        result, local = cluster.audit(data, **options), cl_fast.audit(table, **options)
        assert result.spot_check.to_pylist() == local.spot_check.to_pylist()
        assert result.issues.compute()["text"].tolist() == local.issues["text"].to_pylist()
        for name, each, rows in (("ours", result, data), ("local", local, table)):
            cl_fast.clean(rows, each, tmp_path / name, action="annotate")
    ours, expected = (
        pq.read_table(tmp_path / name).select(["key", "label_score", "sample_weight"]) for name in ("ours", "local")
    )
    assert ours.to_pylist() == expected.to_pylist()

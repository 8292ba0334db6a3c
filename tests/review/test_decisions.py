"""An audit reads a file of decisions, and does not flag the reviewed rows again."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import METHODS, cli, lib

import cl_fast
from cl_fast import InputError
from tests.review.shown_rows import (
    LABELS,
    NAMES,
    PLAIN,
    PROBS,
    TABLE,
    WORDS,
    WORST,
    audit,
    true_verdicts,
    written,
)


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

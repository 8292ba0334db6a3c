"""`clean` refuses data that is not what was audited, and folders that it must not write to."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import lib

import cl_fast
from cl_fast import InputError
from cl_fast._cleaning import parquet
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(600, 3)
ROWS = np.arange(600)
TABLE = pa.table(
    {
        "key": [f"k{row}" for row in ROWS],
        "number": ROWS + 1000,
        "label": LABELS,
        "text": [f" text {row}" if row % 5 else None for row in ROWS],
        "size": ROWS / 7,
    }
)
RESULT = cl_fast.audit(LABELS, PROBS)


def reordered(table):
    """Each row changes places with another of its class."""
    order = ROWS.copy()
    for label in range(3):
        order[label == LABELS] = np.roll(ROWS[label == LABELS], 1)
    return table.take(order)


def saved(table, path):
    (pq.write_table if path.suffix == ".parquet" else pyarrow.csv.write_csv)(table, path)
    return path


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("options", "names", "checked"),
    [
        ({"ids": TABLE["key"].to_pylist()}, {}, "key"),
        ({"ids": ROWS + 1000}, {}, "number"),
        ({"id_col": "key"}, {"key": "uid"}, "uid"),
        ({"show_cols": "text"}, {}, "text"),
        ({"id_col": "key", "decisions": True}, {}, "key"),
        ({"ids": ROWS + 1000, "decisions": True}, {}, "number"),
        ({"show_cols": "text", "decisions": True, "spot_check": 30}, {}, "text"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else value,
)
def test_rows_that_changed_places_within_their_class(options, names, checked, suffix, tmp_path):
    if "decisions" in options:
        (tmp_path / "all.csv").write_text("row,verdict\n" + "".join(f"{row},drop\n" for row in ROWS[RESULT.mask]))
        options = options | {"decisions": tmp_path / "all.csv"}
    result = cl_fast.audit(TABLE, PROBS, label_col="label", **options)
    table = TABLE.rename_columns([names.get(name, name) for name in TABLE.column_names])
    with pytest.raises(InputError, match=f"not the data that was audited.*'{checked}'"):
        cl_fast.clean(saved(reordered(table), tmp_path / f"a.{suffix}"), result, tmp_path / "out")
    cleaned = cl_fast.clean(saved(table, tmp_path / f"a.{suffix}"), result, tmp_path / "out")
    assert (cleaned.n_dropped, cleaned.checked_by) == (RESULT.n_issues, (checked,))


def test_shown_numbers_and_ids_passed_apart(tmp_path):
    result = cl_fast.audit(TABLE, PROBS, label_col="label", show_cols="size")
    with pytest.raises(InputError, match="another value in 'size'"):
        cl_fast.clean(reordered(TABLE), result, tmp_path / "out")
    result = cl_fast.audit(LABELS, PROBS, ids=ROWS)
    with pytest.raises(InputError, match="has the id"):
        cl_fast.clean(LABELS, result, tmp_path / "out", ids=ROWS[::-1])
    with pytest.raises(InputError, match="599 rows"):
        cl_fast.clean(LABELS, result, tmp_path / "out", ids=ROWS[1:])


def test_a_column_that_counts_the_rows_is_not_taken_for_the_ids(tmp_path):
    table = pa.table({"rank": ROWS[::-1], "line": ROWS + 1, "label": LABELS})
    result = cl_fast.audit(LABELS, PROBS, ids=ROWS)
    assert cl_fast.clean(table, result, tmp_path / "out", label_col="label").checked_by == ()


def test_with_nothing_but_position_it_says_so(tmp_path):
    assert "position and label alone" in str(cl_fast.clean(TABLE, RESULT, tmp_path / "out", label_col="label"))


def test_an_empty_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    (out := tmp_path / "out").mkdir(0o700)
    before = out.stat()
    monkeypatch.chdir(out)
    cl_fast.clean(LABELS, RESULT, ".")
    assert (out.stat().st_ino, out.stat().st_mode) == (before.st_ino, before.st_mode)
    assert sorted(os.listdir()) == ["keep.npy", "labels.npy"]
    assert os.listdir(tmp_path) == ["out"]


def test_a_failure_leaves_an_empty_folder_as_it_was(tmp_path, monkeypatch):
    rename = Path.rename

    def fail_on_the_second(path, target):
        if target.parent == tmp_path and len(os.listdir(tmp_path)) > 1:
            raise OSError("No space left")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail_on_the_second)
    with pytest.raises(OSError, match="No space"):
        cl_fast.clean(LABELS, RESULT, tmp_path)
    assert os.listdir(tmp_path) == []


def test_folders_that_cannot_be_filled_are_refused_at_once(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    (tmp_path / "killed" / ".cl_fast-draft-1").mkdir(parents=True)
    for name, message in (("file/out", "not a folder"), ("killed", "was killed"), ("file", "exists already")):
        with pytest.raises(InputError, match=message):
            cl_fast.clean(LABELS, RESULT, tmp_path / name)
    monkeypatch.setattr(os, "access", lambda *_: False)  # root can write anywhere
    with pytest.raises(InputError, match="can be written to"):
        cl_fast.clean(LABELS, RESULT, tmp_path / "out")


@pytest.mark.parametrize("form", ["*.parquet", "**/*.parquet", "list", "dataset", "../da*"])
def test_a_copy_inside_the_data_is_refused(form, tmp_path, monkeypatch):
    (data := tmp_path / "data").mkdir()
    shards = [saved(TABLE[start : start + 300], data / f"{start}.parquet") for start in (0, 300)]
    given = {"list": shards, "dataset": pytest.importorskip("pyarrow.dataset").dataset(data)}.get(
        form, f"{data}/{form}"
    )
    monkeypatch.setattr(parquet.ParquetCopy, "write", None)
    with pytest.raises(InputError, match="inside the data"):
        cl_fast.clean(given, RESULT, data / "cleaned", label_col="label")


def test_a_copy_beside_the_data_is_allowed(tmp_path):
    for start in (0, 300):
        saved(TABLE[start : start + 300], tmp_path / f"part-{start}.parquet")
    (tmp_path / "train.py").touch()
    assert cl_fast.clean(tmp_path / "part-*", RESULT, tmp_path / "cleaned", label_col="label").n_rows == 600
    with pytest.raises(InputError, match="inside the data"):
        cl_fast.clean(tmp_path / "part-*", RESULT, tmp_path / "part-clean", label_col="label")


def test_a_copy_far_from_listed_files_is_allowed(tmp_path):
    for start in (0, 300):
        (tmp_path / str(start)).mkdir()
        saved(TABLE[start : start + 300], tmp_path / str(start) / "train.csv")
    files = [tmp_path / "0" / "train.csv", tmp_path / "300" / "train.csv"]
    assert cl_fast.clean(files, RESULT, tmp_path / "runs" / "out", label_col="label").n_rows == 600


def test_dask_refusals(tmp_path):
    saved(TABLE, tmp_path / "a.parquet")
    frame = lib("dask.dataframe").read_parquet(tmp_path)
    with pytest.raises(InputError, match="inside the data"):
        cl_fast.clean(frame[["key", "label"]], RESULT, tmp_path / "out", label_col="label")
    with pytest.raises(InputError, match="Series"):
        cl_fast.clean(frame["label"], RESULT, tmp_path / "out")


def test_missing_ids_and_labels_as_text(tmp_path):
    ids = np.where(ROWS % 2, np.nan, ROWS)
    result = cl_fast.audit(pa.table({"id": ids, "label": LABELS}), PROBS, id_col="id")
    cl_fast.clean(pa.table({"id": ids, "label": LABELS.astype(str)}), result, tmp_path / "out", action="relabel")
    assert set(pq.read_table(tmp_path / "out")["label"].to_pylist()) == {"0", "1", "2"}

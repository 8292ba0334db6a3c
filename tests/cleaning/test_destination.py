"""Which folders `clean` fills, and which it refuses."""

import os
from pathlib import Path

import pytest
from support import lib

import cl_fast
from cl_fast import InputError
from cl_fast._cleaning import parquet
from tests.cleaning.keyed_rows import LABELS, RESULT, TABLE, saved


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

"""A result is saved to a folder or a store, and overwrites nothing else."""

import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from support import assert_same, lib

import cl_fast
from cl_fast import InputError
from cl_fast._cli.commands import main
from cl_fast._output import tables
from cl_fast._read.locations import Location
from cl_fast._storage import snapshot
from cl_fast._storage.writing import write_file
from tests.storage.shared import FILES, LABELS, PROBS, names_in


@pytest.mark.parametrize("options", [{}, {"top": 0}, {"class_names": range(4), "threshold": np.full(4, 0.6)}])
def test_save_and_load(options, result, target, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 100)
    monkeypatch.setattr(snapshot, "MEMORY_BYTES", 5000)
    result.save(target)
    earlier, later = cl_fast.load(target), cl_fast.audit(LABELS, PROBS, **options)
    later.save(target)
    assert names_in(target) == FILES
    assert_same(pickle.loads(pickle.dumps(earlier)), result)
    cl_fast.load(target).save(target)
    assert_same(cl_fast.load(target), later)
    issues = Location.of(target) / "issues.parquet"
    assert pq.read_table(issues.path, filesystem=issues.filesystem).equals(later.issues)


def test_the_command_line_saves_and_reports_in_a_store(url, tmp_path, monkeypatch):
    lib("jinja2")
    monkeypatch.chdir(tmp_path)
    for arguments in (["demo", "--rows", "2000", "--report", "--out", url("out")], ["report", url("out")]):
        done = CliRunner().invoke(main, arguments)
        assert (done.exit_code, "out/report.html" in done.stdout, "secret" in done.output) == (0, True, False)
    assert names_in(url("out")) == sorted([*FILES, "report.html", "spot_check.parquet"])
    assert os.listdir() == []


@pytest.mark.parametrize("target", ["nosuch://key:secret@bucket/out", Path("s3://bucket/out")])
def test_a_url_never_becomes_a_local_folder(target, result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="bucket/out") as refusal:
        result.save(target)
    assert "secret" not in str(refusal.value)
    assert os.listdir() == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_loaded_result_does_not_hold_its_files(result, tmp_path):
    """Windows cannot replace a file that is open or mapped."""
    result.save(tmp_path.as_uri())
    loaded = cl_fast.load(tmp_path)
    assert np.array_equal(loaded.mask, np.load(tmp_path / "mask.npy"))
    held = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert str(tmp_path) not in Path("/proc/self/maps").read_text() + "".join(held)


@pytest.mark.parametrize("name", ["notes.txt", "summary.json", "mask.npy", "report.html"])
def test_other_files_are_not_overwritten(name, result, target):
    folder = Location.of(target)
    folder.make_folder()
    write_file(folder, name, lambda file: file.write(b"{}"))
    with pytest.raises(InputError, match=name):
        result.save(target)
    assert ([info.base_name for info in folder.contents()], (folder / name).read()) == ([name], b"{}")


def test_the_users_own_scores_are_not_overwritten(result, tmp_path):
    result.save(tmp_path)
    np.save(tmp_path / "scores.npy", [1.0])
    with pytest.raises(InputError, match=r"scores\.npy"):
        result.save(tmp_path)
    assert np.load(tmp_path / "scores.npy").tolist() == [1.0]


def test_cleaning_into_a_store(result, url):
    with pytest.raises(InputError, match="not the data"):
        cl_fast.clean(LABELS[::-1], result, url("out"))
    assert names_in(url("out")) == []
    cl_fast.clean(LABELS, result, url("out"))
    assert names_in(url("out")) == ["keep.npy", "labels.npy"]

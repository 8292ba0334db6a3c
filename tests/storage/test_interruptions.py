"""A full disk, a kill or a race during a save leaves one whole result."""

import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import assert_same

import cl_fast
from cl_fast._output import spreadsheet
from cl_fast._read.locations import Location
from tests.storage.shared import FILES, LABELS, PROBS, SAVED, names_in


def test_a_full_disk_leaves_the_earlier_result(result, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    result.save(tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        cl_fast.audit(LABELS, PROBS, top=3).save(tmp_path)
    assert_same(cl_fast.load(tmp_path), result)
    assert names_in(tmp_path) == FILES


def test_a_kill_at_any_step_leaves_one_whole_result(result, target, monkeypatch):
    later, found = cl_fast.audit(LABELS, PROBS, top=3), []

    def dying(function, steps):
        def step(*arguments):
            if next(steps, None) is None:
                raise SystemExit  # and again in whatever would clean up
            return function(*arguments)

        return step

    for count in range(30):
        result.save(target)
        with monkeypatch.context() as patch:
            steps = iter(range(count))
            for owner, name in ((Location, "create"), (Location, "remove"), (Path, "replace")):
                patch.setattr(owner, name, dying(getattr(owner, name), steps))
            try:
                later.save(target)
                break
            except SystemExit:
                pass
        loaded = cl_fast.load(target)
        found.append(loaded.n_issues == 3)
        assert_same(loaded, later if found[-1] else result)
    assert found == sorted(found)
    assert set(found) == {False, True}
    monkeypatch.setattr("cl_fast._storage.saving.ABANDONED_SECONDS", -60)
    result.save(target)
    assert set(FILES) <= set(names_in(target))
    assert_same(cl_fast.load(target), result)


def test_loads_are_whole_while_saves_race(target):
    results = {top: cl_fast.audit(LABELS, PROBS, top=top) for top in (10, 20, 30)}
    results[10].save(target)
    rounds = 3 if "://" in target else 60
    with ThreadPoolExecutor(3) as pool:
        saves = [pool.submit(lambda each=each: [each.save(target) for _ in range(rounds)]) for each in results.values()]
        while not all(save.done() for save in saves):
            loaded = cl_fast.load(target)
            assert_same(loaded, results[loaded.n_issues])
    assert all(save.result() for save in saves)
    assert_same(cl_fast.load(target), results[cl_fast.load(target).n_issues])
    results[10].save(target)
    assert names_in(target) == FILES


@pytest.mark.slow
def test_processes_that_race_and_are_killed(tmp_path):
    results = {top: cl_fast.audit(LABELS, PROBS, top=top) for top in (10, 20)}
    code = """
import sys, cl_fast
result = cl_fast.load(sys.argv[1])
while True:
    result.save(sys.argv[2])
    print(flush=True)
"""
    savers = []
    for top, result in results.items():
        result.save(tmp_path / str(top))
        command = [sys.executable, "-c", code, tmp_path / str(top), tmp_path / "out"]
        savers.append(subprocess.Popen(command, stdout=subprocess.PIPE))
    try:
        assert any(saver.stdout.readline() for saver in savers)
        for _ in range(200):
            loaded = cl_fast.load(tmp_path / "out")
            assert_same(loaded, results[loaded.n_issues])
        assert [saver.poll() for saver in savers] == [None, None]
    finally:
        for saver in savers:
            saver.kill()
            saver.communicate()
    assert_same(cl_fast.load(tmp_path / "out"), results[cl_fast.load(tmp_path / "out").n_issues])


def test_an_interrupted_csv_leaves_the_earlier_one(result, target, monkeypatch):
    folder = Location.of(target)
    folder.make_folder()
    path = target.replace("/out?", "/out/a.csv?") if "?" in target else f"{target}/a.csv"
    result.write_csv(path)
    before = (folder / "a.csv").read()

    def interrupted(_):
        yield b'"row"\n1\n'
        raise KeyboardInterrupt

    monkeypatch.setattr(spreadsheet, "csv_pieces", interrupted)
    with pytest.raises(KeyboardInterrupt):
        result.write_csv(path)
    assert (names_in(target), (folder / "a.csv").read()) == (["a.csv"], before)


def test_format_1_opens_after_a_kill(result, tmp_path):
    shutil.copytree(SAVED / "format-1", tmp_path / ".cl_fast-committed")
    (tmp_path / ".cl_fast-committed" / "issues.parquet").rename(tmp_path / "issues.parquet")
    assert_same(cl_fast.load(tmp_path), cl_fast.load(SAVED / "format-1"))
    result.save(tmp_path)
    assert names_in(tmp_path) == FILES

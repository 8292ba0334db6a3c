"""`load` gives a whole result or a refusal, whatever happened to the save."""

import errno
import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from cl_fast._storage.location import Location
from click.testing import CliRunner
from support import assert_same, lib

import cl_fast
from cl_fast import InputError
from cl_fast._cli.commands import main
from cl_fast._output import spreadsheet, tables
from cl_fast._storage import snapshot
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(3000, 4)
FILES = ["class_pairs.parquet", "classes.parquet", "issues.parquet", "mask.npy", "summary.json"]
SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def result():
    return cl_fast.audit(LABELS, PROBS, class_names=list("abcd"), ids=[f"x{row}" for row in range(3000)])


@pytest.fixture(params=["disk", pytest.param("store", marks=pytest.mark.slow)])
def target(request, tmp_path):
    return str(tmp_path / "out") if request.param == "disk" else request.getfixturevalue("url")("out")


def names_in(target):
    return sorted({info.base_name for info in Location.of(target).contents()} - {".cl_fast-lock"})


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
    folder.write_file(name, lambda file: file.write(b"{}"))
    with pytest.raises(InputError, match=name):
        result.save(target)
    assert ([info.base_name for info in folder.contents()], (folder / name).read()) == ([name], b"{}")


def test_the_users_own_scores_are_not_overwritten(result, tmp_path):
    result.save(tmp_path)
    np.save(tmp_path / "scores.npy", [1.0])
    with pytest.raises(InputError, match=r"scores\.npy"):
        result.save(tmp_path)
    assert np.load(tmp_path / "scores.npy").tolist() == [1.0]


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


@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes_are_refused(name, result, tmp_path):
    result.save(tmp_path)
    whole, rng = (tmp_path / name).read_bytes(), np.random.default_rng(0)
    damaged = [whole[:200], b"", whole[:200] + bytes(64) + whole[264:]]
    for at in rng.integers(len(whole), size=40):
        damaged.append(whole[:at] + bytes([whole[at] ^ 1 << rng.integers(8)]) + whole[at + 1 :])
    for data in damaged:
        (tmp_path / name).write_bytes(data)
        try:
            loaded = cl_fast.load(tmp_path)
        except InputError:
            continue
        assert name == "summary.json"  # a digit past a float's precision, say
        assert_same(loaded, result)
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match=r"damaged|no cl_fast result"):
        cl_fast.load(tmp_path)


@pytest.mark.parametrize("version", ["format-1", "format-2"])
@pytest.mark.parametrize(
    "change",
    [
        {"n_rows": "200"},
        {"n_rows": 201},
        {"settings": []},
        {"examples": [1]},
        {"format_version": "1"},
        {"n_issues": None},
    ],
    ids=str,
)
def test_a_changed_summary_is_refused(version, change, tmp_path):
    shutil.copytree(SAVED / version, tmp_path, dirs_exist_ok=True)
    (tmp_path / "summary.json").write_text(json.dumps(json.loads((tmp_path / "summary.json").read_text()) | change))
    with pytest.raises(InputError, match="damaged"):
        cl_fast.load(tmp_path)


def test_a_damaged_result_can_be_saved_over(result, tmp_path):
    cl_fast.audit(LABELS, PROBS, scores=True).save(tmp_path)
    (tmp_path / "summary.json").write_text((tmp_path / "summary.json").read_text().replace('"name"', '"nbme"'))
    result.save(tmp_path)
    assert_same(cl_fast.load(tmp_path), result)


def test_a_damaged_mask_of_format_1_is_refused(tmp_path):
    shutil.copytree(SAVED / "format-1", tmp_path, dirs_exist_ok=True)
    np.save(tmp_path / "mask.npy", np.roll(np.load(tmp_path / "mask.npy"), 1))
    with pytest.raises(InputError, match="damaged"):
        cl_fast.load(tmp_path)


def test_a_later_format_is_refused(result, tmp_path):
    result.save(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"format_version": 4}))
    with pytest.raises(InputError, match="Upgrade"):
        cl_fast.load(tmp_path)


@pytest.mark.parametrize("version", ["format-1", "format-2", "format-3"])
def test_every_format_opens_and_can_be_saved_over(version, tmp_path):
    saved = cl_fast.load(SAVED / version)
    assert saved.class_names == ["cat", "dog", "fox"]
    assert saved.confident_joint.sum() == len(saved.mask) == 200
    assert saved.n_issues == saved.mask[saved.issues["row"]].sum() > 0
    assert saved.issues["id"].to_pylist() == [f"{row}.png" for row in saved.issues["row"].to_pylist()]
    assert f"{saved.n_issues} of 200 rows" in str(saved)
    first = saved.output.highlights.examples[0]
    assert (first["row"], first["label_prob"]) == (
        saved.issues["row"][0].as_py(),
        saved.issues["given_prob"][0].as_py(),
    )
    shutil.copytree(SAVED / version, tmp_path, dirs_exist_ok=True)
    saved.save(tmp_path)
    assert_same(cl_fast.load(tmp_path), saved)


def test_the_verdicts_of_format_2_are_migrated(tmp_path):
    folder = SAVED / "format-2-reviewed"
    cl_fast.load(folder).save(tmp_path / "again")
    labels, probs, _ = planted(200, 3)
    keys = [f"{row:04}" for row in range(200)]
    options = {"class_names": ["cat", "dog", "fox"], "ids": keys}
    now = cl_fast.audit(labels, probs, decisions=folder / "decisions.csv", **options)
    cl_fast.clean(labels, now, tmp_path / "expected")
    for name, saved in (("old", cl_fast.load(folder)), ("new", cl_fast.load(tmp_path / "again"))):
        assert (saved.n_issues, saved.summary["n_reviewed"], len(saved.verdicts)) == (21, 25, 26)
        assert saved.verdicts["id"][-1].as_py() == "0200"  # it was dropped, and is gone
        stored = json.loads((folder / "summary.json").read_text())["measured"]
        assert saved.measure().plain == saved.measure(folder / "decisions.csv").plain == stored
        cl_fast.clean(labels, saved, tmp_path / name, ids=keys)
        for file in ("labels.npy", "keep.npy"):
            assert np.array_equal(np.load(tmp_path / name / file), np.load(tmp_path / "expected" / file))


def test_the_review_of_format_3_opens():
    saved = cl_fast.load(SAVED / "format-3")
    assert saved.verdicts["status"].to_pylist() == ["disputed", "disputed", "applies", "no_row"]
    assert saved.measure().n_reviewed == 20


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


def test_cleaning_into_a_store(result, url):
    with pytest.raises(InputError, match="not the data"):
        cl_fast.clean(LABELS[::-1], result, url("out"))
    assert names_in(url("out")) == []
    cl_fast.clean(LABELS, result, url("out"))
    assert names_in(url("out")) == ["keep.npy", "labels.npy"]


def test_format_1_opens_after_a_kill(result, tmp_path):
    shutil.copytree(SAVED / "format-1", tmp_path / ".cl_fast-committed")
    (tmp_path / ".cl_fast-committed" / "issues.parquet").rename(tmp_path / "issues.parquet")
    assert_same(cl_fast.load(tmp_path), cl_fast.load(SAVED / "format-1"))
    result.save(tmp_path)
    assert names_in(tmp_path) == FILES

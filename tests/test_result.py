"""The result's parts agree, and it survives saving."""

import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import METHODS, assert_same

import cl_fast
from cl_fast import InputError
from cl_fast.results import storage, tables
from cl_fast.synthetic import planted

LABELS, PROBS, _ = planted(3000, 4)


@pytest.fixture
def result():
    return cl_fast.audit(LABELS, PROBS, class_names=list("abcd"), ids=[f"x{row}" for row in range(3000)])


@pytest.mark.parametrize("method", METHODS)
def test_parts_agree(method):
    whole = cl_fast.audit(LABELS, PROBS, method=method)
    assert whole.n_issues == whole.mask.sum() == len(whole.issues) == sum(whole.classes["issues"].to_pylist())
    assert whole.mask[whole.issues["row"]].all()
    assert [row["row"] for row in whole.flags.examples[:200]] == whole.issues["row"][:200].to_pylist()
    assert cl_fast.audit(LABELS, PROBS, method=method, top=25).issues.equals(whole.issues[:25])


def test_noise_estimates(result):
    joint = result.confident_joint
    assert np.array_equal(joint.sum(axis=1), np.bincount(LABELS))
    np.testing.assert_allclose(result.joint, joint / 3000)
    np.testing.assert_allclose(result.noise_matrix * result.prior, result.joint)
    np.testing.assert_allclose(result.inverse_noise_matrix * joint.sum(axis=1), joint.T)
    np.testing.assert_allclose(result.class_weights, 1 / result.noise_matrix.diagonal())
    pairs = result.class_pairs.to_pylist()
    assert [pair["count"] for pair in pairs] == sorted(joint[~np.eye(4, dtype=bool)], reverse=True)
    for pair in pairs:
        given, true = "abcd".index(pair["given_label"]), "abcd".index(pair["true_label"])
        assert (pair["count"], pair["reverse_count"]) == (joint[given, true], joint[true, given])


def test_likely_mistakes_are_noted():
    assert "is a percentile" in str(cl_fast.audit(LABELS, PROBS, threshold=0.9))
    assert "Most labels look wrong" in str(cl_fast.audit(LABELS[1:101], PROBS[:100]))


def test_names_cannot_act_on_the_terminal():
    assert "\x1b" not in str(cl_fast.audit(LABELS, PROBS, class_names=[f"\x1b[2J{index}" for index in range(4)]))


@pytest.mark.parametrize("options", [{}, {"top": 0}, {"class_names": range(4), "threshold": np.full(4, 0.6)}])
def test_save_and_load(options, result, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 100)
    result.save(tmp_path)
    earlier, later = cl_fast.load(tmp_path), cl_fast.audit(LABELS, PROBS, **options)
    later.save(tmp_path)
    assert sorted(os.listdir(tmp_path)) == sorted(storage.FILES)
    assert_same(earlier, result)
    cl_fast.load(tmp_path).save(tmp_path)
    assert_same(cl_fast.load(tmp_path), later)
    assert np.array_equal(np.load(tmp_path / "mask.npy"), later.mask)


@pytest.mark.parametrize("name", ["notes.txt", "summary.json", "mask.npy", "report.html"])
def test_other_files_are_not_overwritten(name, result, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        result.save(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "{}")]


def test_a_full_disk_leaves_the_earlier_result(result, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    result.save(tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        cl_fast.audit(LABELS, PROBS, top=3).save(tmp_path)
    assert_same(cl_fast.load(tmp_path), result)
    assert sorted(os.listdir(tmp_path)) == sorted(storage.FILES)


def test_a_full_scratch_disk_changes_nothing(result, shrink, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    shrink(700)
    monkeypatch.setattr("tempfile.TemporaryFile", full)
    assert np.array_equal(cl_fast.audit(LABELS, PROBS).mask, result.mask)


@pytest.mark.parametrize("moves", range(6))
def test_a_kill_at_any_step_leaves_one_whole_result(moves, result, tmp_path, monkeypatch):
    later, left, replace = cl_fast.audit(LABELS, PROBS, top=3), iter(range(moves)), Path.replace

    def dying(source, target):
        if next(left, None) is None:
            raise SystemExit
        return replace(source, target)

    result.save(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", dying)
        patch.setattr(Path, "replace", dying)
        patch.setattr("shutil.rmtree", lambda *_, **__: None)
        with pytest.raises(SystemExit):
            later.save(tmp_path)
    assert_same(cl_fast.load(tmp_path), later if moves else result)
    result.save(tmp_path)
    assert sorted(os.listdir(tmp_path)) == sorted(storage.FILES)


@pytest.mark.parametrize("name", storage.FILES)
def test_a_damaged_result_is_refused(name, result, tmp_path):
    result.save(tmp_path)
    os.truncate(tmp_path / name, 200)
    with pytest.raises(InputError, match=r"damaged|no cl_fast result"):
        cl_fast.load(tmp_path)


def test_a_later_format_is_refused(result, tmp_path):
    result.save(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"format_version": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        cl_fast.load(tmp_path)


def test_format_1_opens():
    saved = cl_fast.load(Path(__file__).parent / "saved" / "format-1")
    assert saved.class_names == ["cat", "dog", "fox"]
    assert saved.confident_joint.sum() == len(saved.mask) == 200
    assert saved.n_issues == saved.mask[saved.issues["row"]].sum() > 0
    assert saved.issues["id"].to_pylist() == [f"{row}.png" for row in saved.issues["row"].to_pylist()]
    assert f"{saved.n_issues} of 200 rows" in str(saved)

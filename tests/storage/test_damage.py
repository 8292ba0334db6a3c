"""A saved result that was damaged is refused, and can be saved over."""

import json
import shutil

import numpy as np
import pytest
from support import assert_same

import cl_fast
from cl_fast import InputError
from tests.storage.shared import FILES, LABELS, PROBS, SAVED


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

"""Arrays are found in .npz files, safetensors files and Hugging Face data sets."""

import numpy as np
import pytest
from support import assert_same, lib

import cl_fast
from cl_fast import InputError
from tests.describe.rounded_rows import EXPECTED, LABELS, NAMES, PROBS, WORDS


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save, tmp_path, shrink):
    shrink(70)
    for probs in (PROBS, np.asfortranarray(PROBS)):
        save(tmp_path / "one.npz", probs)
        assert_same(cl_fast.audit(LABELS, tmp_path / "one.npz", class_names=NAMES, threads=1), EXPECTED)
    save(tmp_path / "two.npz", y=LABELS, p=PROBS)
    assert_same(
        cl_fast.audit(tmp_path / "two.npz", label_col="y", probs_col="p", class_names=NAMES, threads=1), EXPECTED
    )
    with pytest.raises(InputError, match=r"holds 2 arrays: it has 'y', 'p'.*probs_col"):
        cl_fast.audit(LABELS, tmp_path / "two.npz")
    save(tmp_path / "objects.npz", PROBS.astype(object))
    with pytest.raises(InputError, match="pickled"):
        cl_fast.audit(LABELS, tmp_path / "objects.npz")


def test_safetensors(tmp_path):
    save, narrow = lib("safetensors.numpy").save_file, PROBS.astype(lib("ml_dtypes").bfloat16)
    save({"labels": LABELS, "probs": PROBS}, tmp_path / "a.safetensors")
    save({"probs": narrow}, tmp_path / "b.safetensors")
    assert_same(
        cl_fast.audit(tmp_path / "a.safetensors", label_col="labels", probs_col="probs", class_names=NAMES), EXPECTED
    )
    assert_same(cl_fast.audit(LABELS, tmp_path / "b.safetensors"), cl_fast.audit(LABELS, narrow))
    (tmp_path / "b.safetensors").write_bytes((tmp_path / "b.safetensors").read_bytes()[:-5])
    with pytest.raises(InputError, match="as safetensors"):
        cl_fast.audit(LABELS, tmp_path / "b.safetensors")


def test_hugging_face_datasets(tmp_path):
    datasets = lib("datasets")
    whole = datasets.Dataset.from_dict({"text": WORDS, "label": LABELS, "probs": PROBS, "number": range(300)})
    whole = whole.cast_column("label", datasets.ClassLabel(names=NAMES))
    some = whole.shuffle(seed=0).filter(lambda row: row["number"] % 5)
    some.save_to_disk(tmp_path / "some")
    some.to_parquet(tmp_path / "some.parquet")
    rows = list(some["number"])
    expected = cl_fast.audit(LABELS[rows], PROBS[rows], class_names=NAMES)
    forms = [some], [some.with_format("numpy")], [tmp_path / "some"], [tmp_path / "some.parquet"]
    for arguments in (*forms, (some["label"], some["probs"]), (some["label"], PROBS[rows]), (some, PROBS[rows])):
        assert_same(cl_fast.audit(*arguments), expected)
    splits = datasets.DatasetDict(train=whole, test=some)
    splits.save_to_disk(tmp_path / "splits")
    for value, message in (
        (splits, "splits"),
        (tmp_path / "splits", "splits"),
        (whole.to_iterable_dataset(), "Iterable"),
    ):
        with pytest.raises(InputError, match=message):
            cl_fast.audit(value)

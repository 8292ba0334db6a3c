"""Files and objects that cannot be read are refused, with advice that fits."""

import os
import pickle
import tarfile
import zipfile

import numpy as np
import pyarrow.dataset as ds
import pytest
from support import lib

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted
from tests.describe.bad_rows import LABELS, PROBS


def truncated(path):
    np.save(path, PROBS)
    os.truncate(path, 5000)


def zipped(member):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(member, b"")

    return write


FILES = {
    "pytorch": (zipped("probs/data.pkl"), "PyTorch.*numpy.save"),
    "excel": (zipped("xl/workbook.xml"), "Excel.*CSV"),
    "zip": (zipped("probs.csv"), "probs.csv.*Unpack"),
    "truncated": (truncated, "truncated"),
    "objects": (lambda path: np.save(path, PROBS.astype(object)), "pickled"),
    "pickle": (lambda path: path.write_bytes(pickle.dumps(PROBS)), "pickle"),
    "lfs": (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS"),
    "empty": (lambda path: path.touch(), "empty"),
    "missing": (lambda path: None, "No file matches"),
    "parquet": (lambda path: path.write_bytes(b"PAR1 and no more"), "Cannot read"),
}


@pytest.mark.parametrize("case", FILES)
def test_refused_files(case, tmp_path):
    write, message = FILES[case]
    write(tmp_path / "probs.npy")
    with pytest.raises(InputError, match=message) as refusal:
        cl_fast.audit(LABELS, tmp_path / "probs.npy")
    assert "probs.npy" in str(refusal.value)


def test_a_shard_of_another_kind_is_not_passed_over(tmp_path):
    np.save(tmp_path / "p1.npy", PROBS)
    (tmp_path / "p1.json").touch()
    assert cl_fast.audit(LABELS, tmp_path).n_rows == 3000
    (tmp_path / "p2.npy.gz").touch()
    with pytest.raises(InputError, match="named like a shard"):
        cl_fast.audit(LABELS, tmp_path)


def test_a_lazy_frame():
    with pytest.raises(InputError, match="collect"):
        cl_fast.audit(lib("polars").LazyFrame({"label": LABELS, "probs": PROBS}))


def test_a_dataset_of_another_library_is_refused_by_name():
    class LanceDataset(ds.Dataset):
        def __init__(self):
            pass

    with pytest.raises(InputError, match=r"LanceDataset.*to_table"):
        cl_fast.audit(LanceDataset())


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("cat/a.tif", "TIFF picture"),
        ("cat/a.jpg", "JPEG picture"),
        ("a.tar", "Unpack"),
        (".", "To audit pictures"),
        ("cat/a.bmp", "no format"),
    ],
)
def test_other_files_get_advice_that_fits(name, advice, tmp_path):
    _, probs, _ = planted(2000, 4)
    for file in ("cat/a.tif", "cat/a.jpg", "cat/a.bmp", "dog/a.png"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        lib("PIL.Image").new("RGB", (9, 9)).save(tmp_path / file)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(tmp_path / "cat", "cat")
    with pytest.raises(InputError, match=advice) as refusal:
        cl_fast.audit(tmp_path / name, probs)
    assert "UTF-8" not in str(refusal.value)
    assert "task=" not in str(refusal.value)

"""Each form of array gives the result of an int64 vector and a float64 matrix."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from support import assert_same, lib

import cl_fast
from cl_fast._synthetic import planted
from tests.read.exact_rows import LABELS, PROBS, N, clean, lists


def saved(path, array):
    np.save(path, array)
    return path


def hdf5(folder):
    file = lib("h5py").File(folder / "probs.h5", "w")
    return file.create_dataset("probs", data=PROBS, chunks=(100, 5))


class Tensor:
    """What is used of a PyTorch tensor: with gradients, NumPy may only see it once it is detached."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, "torch.float64"

    def __getitem__(self, rows):
        return Tensor(self.values[rows])

    def detach(self):
        return type("Detached", (Tensor,), {"cpu": lambda same: same, "numpy": lambda same: same.values})(self.values)


PROBABILITY_FORMS = {
    "float16": lambda _: PROBS.astype(np.float16),
    "float32": lambda _: PROBS.astype(np.float32),
    "bfloat16": lambda _: PROBS.astype(lib("ml_dtypes").bfloat16),
    "bfloat16 file": lambda folder: saved(folder / "p.npy", PROBS.astype(lib("ml_dtypes").bfloat16)),
    "fortran": lambda _: np.asfortranarray(PROBS),
    "fortran file": lambda folder: saved(folder / "p.npy", np.asfortranarray(PROBS)),
    "strided": lambda _: np.repeat(np.repeat(PROBS, 2, 0), 2, 1)[::2, ::2],
    "reversed": lambda _: PROBS[::-1].copy()[::-1],
    "big-endian": lambda _: np.frombuffer(PROBS.astype(">f4").tobytes(), ">f4").reshape(N, 5),
    "big-endian file": lambda folder: saved(folder / "p.npy", PROBS.astype(">f2")),
    "memmap slice": lambda folder: np.load(saved(folder / "p.npy", np.vstack([PROBS[::-1], PROBS])), mmap_mode="r")[N:],
    "lists": lambda _: PROBS.tolist(),
    "pandas": lambda _: lib("pandas").DataFrame(PROBS),
    "pandas column": lambda _: lib("pandas").Series(list(PROBS)),
    "polars": lambda _: lib("polars").DataFrame(PROBS),
    "arrow table": lambda _: pa.table({f"p{index}": column for index, column in enumerate(PROBS.T)}),
    "arrow slice": lambda _: lists(pa.list_(pa.float32()), np.vstack([PROBS[::-1], PROBS]))[N:],
    "arrow list view": lambda _: pa.array(PROBS.tolist(), pa.list_view(pa.float32())),
    "arrow chunks": lambda _: pa.chunked_array([lists()[:77], lists()[77:]]),
    "tensor": lambda _: Tensor(PROBS),
    "zarr": lambda _: lib("zarr").array(PROBS, chunks=(100, 2)),
    "hdf5": hdf5,
    "csr": lambda _: lib("scipy.sparse").csr_array(PROBS),
    "coo": lambda _: lib("scipy.sparse").coo_matrix(PROBS),
}
LABEL_FORMS = {
    **{kind: lambda kind=kind: LABELS.astype(kind) for kind in ("i1", "u1", "i2", "u4", "u8", ">i4", "f2", "f8", "O")},
    "column": lambda: LABELS[:, None],
    "one-hot": lambda: np.eye(5)[LABELS],
    "list": LABELS.tolist,
    "pandas": lambda: lib("pandas").Series(LABELS, index=np.arange(N)[::-1]),
    "pandas nullable": lambda: lib("pandas").Series(LABELS, dtype="Int16"),
    "pandas category": lambda: lib("pandas").Series(LABELS, dtype="category"),
    "polars": lambda: lib("polars").Series(LABELS),
    "decimals": lambda: [Decimal(label) for label in LABELS.tolist()],
    "arrow decimals": lambda: pa.array(LABELS).cast(pa.decimal128(22, 2)),
    "arrow": lambda: pa.chunked_array([LABELS[:5], LABELS[5:]]),
}


@pytest.mark.parametrize("form", PROBABILITY_FORMS)
def test_probability_forms(form, tmp_path, shrink):
    expected = clean()
    shrink(500)
    assert_same(cl_fast.audit(LABELS, PROBABILITY_FORMS[form](tmp_path), threads=1), expected)


@pytest.mark.parametrize("form", LABEL_FORMS)
def test_label_forms(form):
    assert_same(cl_fast.audit(LABEL_FORMS[form](), PROBS), clean())


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_binary_scores(shape):
    labels, probs, _ = planted(N, 2, np.float64)
    expected = cl_fast.audit(labels, np.stack([1 - probs[:, 1], probs[:, 1]], axis=1))
    assert_same(cl_fast.audit(labels.astype(bool), probs[:, 1].reshape(shape)), expected)
    logits = np.log(probs[:, 1] / probs[:, 0]).reshape(shape)
    assert np.array_equal(cl_fast.audit(labels, logits, logits=True).mask, expected.mask)


@pytest.mark.parametrize("n_classes", [5, 100])
@pytest.mark.parametrize("shift", [0, 1e4, -1e4])
def test_logits(n_classes, shift):
    labels, probs, _ = planted(N, n_classes, np.float64)
    probs[probs < 1e-4] = 0
    probs /= probs.sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore"):
        result, expected = cl_fast.audit(labels, np.log(probs) + shift, logits=True), cl_fast.audit(labels, probs)
    assert np.array_equal(result.mask, expected.mask)
    np.testing.assert_allclose(result.thresholds, expected.thresholds, rtol=1e-6)


def test_values_a_rounding_error_outside_are_used_as_they_are():
    probs = np.where(PROBS == 1, 1.00001, np.where(PROBS == 0, -1e-7, PROBS))
    probs[::7][probs[::7] < 0] = -0.0
    assert cl_fast.audit(LABELS, probs).issues["suggested_prob"][0].as_py() == 1.00001


@pytest.mark.parametrize(("stored", "rows"), [(np.asfortranarray(PROBS), 1), (np.repeat(PROBS[::-1], 3, axis=0), -3)])
def test_scattered_maps_are_copied_piece_by_piece(stored, rows, tmp_path, monkeypatch):
    monkeypatch.setattr("cl_fast._read.arrays.RESIDENT_BYTES", 5000)
    assert_same(cl_fast.audit(LABELS, np.load(saved(tmp_path / "p.npy", stored), mmap_mode="r")[::rows]), clean())


def test_a_copy_on_write_map_keeps_the_users_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("cl_fast._read.arrays.RESIDENT_BYTES", 0)
    probs = np.load(saved(tmp_path / "p.npy", PROBS[::-1]), mmap_mode="c")
    probs[:] = PROBS
    assert_same(cl_fast.audit(LABELS, probs), clean())
    assert np.array_equal(probs, PROBS)

"""Each form of input gives the result of an int64 vector and a float64 matrix."""

import json
import sys
import unicodedata
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from support import METHODS, assert_same, lib, python

import cl_fast
from cl_fast._read import matrices
from cl_fast._synthetic import planted

N, NAMES = 1200, ["cat", "dog", "고양이", "tench, Tinca", "NA"]
LABELS, PROBS = planted(N, 5)[:2]
PROBS = np.round(PROBS.astype(np.float64) * 256) / 256  # bfloat16 holds these too
TEXT, IDS = np.array(NAMES)[LABELS], [f"img/{row}.png" for row in range(N)]


def clean(**options):
    return cl_fast.audit(LABELS, PROBS, **options)


def lists(kind=None, values=PROBS):
    fixed = pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
    return fixed.cast(kind) if kind else fixed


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
NAMED_FORMS = {
    "strings": lambda: TEXT,
    "list": TEXT.tolist,
    "decomposed, as macOS names folders": lambda: [unicodedata.normalize("NFD", text) for text in TEXT],
    "bytes": lambda: np.char.encode(TEXT),
    "pandas": lambda: lib("pandas").Series(TEXT),
    "pandas category": lambda: lib("pandas").Series(TEXT, dtype="category"),
    "polars": lambda: lib("polars").Series(TEXT),
    "polars category": lambda: lib("polars").Series(TEXT.tolist(), dtype=lib("polars").Categorical),
    "arrow dictionary": lambda: pa.array(TEXT).dictionary_encode(),
}


@pytest.mark.parametrize("form", PROBABILITY_FORMS)
def test_probability_forms(form, tmp_path, shrink):
    expected = clean()
    shrink(500)
    assert_same(cl_fast.audit(LABELS, PROBABILITY_FORMS[form](tmp_path), threads=1), expected)


@pytest.mark.parametrize("form", LABEL_FORMS)
def test_label_forms(form):
    assert_same(cl_fast.audit(LABEL_FORMS[form](), PROBS), clean())


@pytest.mark.parametrize("form", NAMED_FORMS)
def test_string_labels(form):
    result = cl_fast.audit(NAMED_FORMS[form](), PROBS, class_names=NAMES)
    assert_same(result, clean(class_names=NAMES))
    assert result.issues["given_label"].to_pylist() == TEXT[result.issues["row"]].tolist()


@pytest.mark.parametrize("names", [range(1, 6), [0, 2, 4, 6, 8], [4, 3, 2, 1, 0]])
def test_integer_labels_with_names(names):
    result = cl_fast.audit(np.array(names)[LABELS], PROBS, class_names=names)
    assert np.array_equal(result.mask, clean().mask)
    assert result.classes["label"].to_pylist() == list(names)


def test_columns_are_matched_by_name():
    table = pa.table({NAMES[index]: PROBS[:, index] for index in (3, 0, 4, 1, 2)})
    assert_same(cl_fast.audit(TEXT, table, class_names=NAMES), clean(class_names=NAMES))
    assert cl_fast.audit(TEXT, table).issues["given_prob"].equals(clean().issues["given_prob"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("names.txt", "\n".join(NAMES)),
        ("names.txt", "\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n"),
        ("names.json", json.dumps(NAMES)),
        ("names.json", json.dumps({"id2label": dict(reversed(list(enumerate(NAMES))))})),
        ("names.json", json.dumps({name: NAMES.index(name) for name in sorted(NAMES)})),
    ],
)
def test_class_names_from_a_file(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert clean(class_names=tmp_path / name).class_names == NAMES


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


@pytest.mark.parametrize("n_classes", [2, 3, 8, 10, 17, 100, 1000, 30_000])
@pytest.mark.slow
def test_the_softmax_is_within_its_stated_error_and_alike_for_every_width(n_classes):
    rng = np.random.default_rng(0)
    logits = (rng.standard_normal((301, n_classes)) * rng.choice([0.1, 3, 20], (301, 1))).astype(np.float16)
    gaps = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    exact = np.exp(gaps) / np.exp(gaps).sum(axis=1, keepdims=True)
    probs = matrices.dense(logits, "logits", True, 1).values
    assert (abs(probs.reshape(exact.shape) - exact) <= np.where(gaps < -80, 2e-35, exact * 5e-6)).all()
    for dtype, n_threads in ((np.float32, 3), (np.float64, 1)):
        assert matrices.dense(logits.astype(dtype), "logits", True, n_threads).values.tobytes() == probs.tobytes()


def test_values_a_rounding_error_outside_are_used_as_they_are():
    probs = np.where(PROBS == 1, 1.00001, np.where(PROBS == 0, -1e-7, PROBS))
    probs[::7][probs[::7] < 0] = -0.0
    assert cl_fast.audit(LABELS, probs).issues["suggested_prob"][0].as_py() == 1.00001


@pytest.mark.parametrize("how", ["list", "glob", "folder"])
def test_shards(how, tmp_path):
    for name, array, borders in (("probs", PROBS, [1, 1, *range(100, 1100, 100)]), ("labels", LABELS, [333, 334])):
        (tmp_path / name).mkdir()
        for index, shard in enumerate(np.split(array, borders), 1):
            np.save(tmp_path / name / f"part{index}.npy", shard.astype("f4") if index == 5 else shard)
    listed = [str(tmp_path / "probs" / f"part{index}.npy") for index in range(1, 14)]
    probs = {"list": listed, "glob": str(tmp_path / "probs" / "part*.npy"), "folder": tmp_path / "probs"}[how]
    assert_same(cl_fast.audit(tmp_path / "labels", probs), clean())


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
@pytest.mark.slow
def test_ten_thousand_shards_with_few_open_files(tmp_path):
    labels, probs, _ = planted(20_000, 5)
    for index in range(10_000):
        np.save(tmp_path / f"probs{index}.npy", probs[2 * index : 2 * index + 2])
        np.save(tmp_path / f"labels{index}.npy", labels[2 * index : 2 * index + 2])
    np.save(tmp_path / "whole.npy", probs)
    code = """
import resource, cl_fast
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
print(*(cl_fast.audit("labels*.npy", probs).issues["row"].to_numpy().sum() for probs in ("probs*.npy", "whole.npy")))
"""
    assert (
        python("-c", code, cwd=tmp_path).split() == [str(np.flatnonzero(cl_fast.audit(labels, probs).mask).sum())] * 2
    )


def write_stream(table, path):
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, 170)


WRITERS = {
    "a.parquet": lambda table, path: pq.write_table(table, path, row_group_size=170),
    "a.feather": lambda table, path: pyarrow.feather.write_feather(table, path, chunksize=170),
    "a.arrow": lambda table, path: pyarrow.feather.write_feather(table, path, "uncompressed"),
    "stream.arrow": write_stream,
}
LAYOUTS = {
    "list": lambda: {"probs": lists(pa.list_(pa.float32()))},
    "large list": lambda: {"probs": lists(pa.large_list(pa.float64()))},
    "fixed": lambda: {"probs": lists(values=PROBS.astype(np.float16))},
    "tensor": lambda: {"probs": pa.FixedShapeTensorArray.from_numpy_ndarray(PROBS)},
    "columns": lambda: dict(zip(NAMES, PROBS.T, strict=True)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", WRITERS)
def test_tables_with_labels_and_ids(name, layout, tmp_path, shrink):
    WRITERS[name](pa.table({"path": IDS, "label": TEXT, **LAYOUTS[layout]()}), tmp_path / name)
    expected = clean(class_names=NAMES, ids=IDS)
    shrink(500)
    result = cl_fast.audit(tmp_path / name, id_col="path", class_names=NAMES, threads=1)
    assert_same(result, expected)
    assert result.issues["id"].to_pylist() == [IDS[row] for row in result.issues["row"].to_pylist()]


def test_datasets_and_other_file_systems(tmp_path):
    table = pa.table({"label": LABELS, "probs": lists(), "loss": PROBS[:, 0]})
    for index in range(12):
        pq.write_table(table[index * 100 : index * 100 + 100], tmp_path / f"part-{index:02}.parquet")
    (tmp_path / "_SUCCESS").touch()
    remote = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    for source in (tmp_path, pyarrow.dataset.dataset(tmp_path), pyarrow.dataset.dataset("", filesystem=remote)):
        assert_same(cl_fast.audit(source), clean())


def test_a_table_partitioned_by_label(tmp_path):
    pq.write_to_dataset(pa.table({"label": LABELS, "probs": lists(), "key": np.arange(N)}), tmp_path, ["label"])
    assert (
        sorted(cl_fast.audit(tmp_path, id_col="key").issues["id"].to_pylist()) == np.flatnonzero(clean().mask).tolist()
    )


@pytest.mark.parametrize(
    ("name", "header", "line", "options"),
    [
        ("labels.txt", "", "{number}\n", {}),
        ("labels.txt", "\ufeff", "{name}\r\n", {}),
        ("labels.csv", "label\n", "{number}.0\n", {}),
        ("labels.csv", ",label\n", '{row},"{name}"\n', {}),
        ("labels.csv", "path;label\r\n", "{row};{name}\r\n", {"label_col": "label"}),
        ("labels.tsv", "label\tpath\n", "{name}\t{row}\n", {"label_col": "label"}),
    ],
)
def test_labels_in_text(name, header, line, options, tmp_path):
    lines = (line.format(row=row, number=label, name=NAMES[label]) for row, label in enumerate(LABELS))
    (tmp_path / name).write_bytes((header + "".join(lines) + ("  \n" if name.endswith("txt") else "\n")).encode())
    assert_same(cl_fast.audit(tmp_path / name, PROBS, class_names=NAMES, **options), clean(class_names=NAMES))


@pytest.mark.parametrize(("header", "end"), [("", "\n"), ("", " \r\n"), ("file_name\n", "\n")])
def test_ids_in_text(header, end, tmp_path):
    (tmp_path / "ids.txt").write_bytes((header + end.join(IDS) + "\n  \n").encode())
    assert_same(clean(ids=tmp_path / "ids.txt"), clean(ids=IDS))
    for ids in ([*IDS, "one more"], IDS[1:]):
        (tmp_path / "ids.txt").write_text(header + "\n".join(ids))
        with pytest.raises(cl_fast.InputError, match="has shape"):
            clean(ids=tmp_path / "ids.txt")


def test_a_result_saved_among_the_shards_is_not_one(tmp_path):
    np.save(tmp_path / "part0.npy", PROBS)
    clean().save(tmp_path / "out")
    assert_same(cl_fast.audit(LABELS, tmp_path), clean())


def test_folders_named_key_equals_value_are_no_classes(tmp_path):
    (folder := tmp_path / "lr=0.001").mkdir()
    pq.write_table(pa.table({"truth": LABELS, **dict(zip(NAMES, PROBS.T, strict=True))}), folder / "a.parquet")
    assert_same(cl_fast.audit(folder), clean(class_names=NAMES))


def test_default_headings_and_unused_objects():
    frame = lib("pandas").DataFrame(PROBS).assign(other=[object()] * N)
    result = cl_fast.audit(4 - LABELS, frame, class_names=[4, 3, 2, 1, 0])
    assert np.array_equal(result.mask, clean().mask)


def test_64_bit_ids_are_not_rounded():
    ids = [2 ** (62 + row % 2) + row for row in range(N)]
    assert clean(ids=ids).issues["id"].to_pylist() == [ids[row] for row in clean().issues["row"].to_pylist()]


@pytest.mark.parametrize("labels", [LABELS, LABELS.astype(float), TEXT, np.eye(5)[LABELS]])
def test_a_class_can_be_ignored_by_name(labels):
    assert cl_fast.audit(labels, PROBS, class_names=NAMES, ignore_label="dog").n_unlabelled == (LABELS == 1).sum()


def test_failed_rows_in_top_k_and_text(tmp_path):
    absent, probs, classes = np.arange(N) % 100 == 0, PROBS.copy(), np.tile(np.arange(5), (N, 1))
    probs[absent], classes[absent] = np.nan, -1
    check_as_if_absent(cl_fast.audit(LABELS, probs, top_classes=classes, n_classes=5, on_invalid="skip"), absent)
    lines = [",".join(map(str, row)).replace("nan", "NA") for row in [range(5), *probs]]
    (tmp_path / "p.csv").write_text("\n".join(lines))
    check_as_if_absent(cl_fast.audit(LABELS, tmp_path / "p.csv", on_invalid="skip"), absent)


def test_top_k_in_a_table(tmp_path):
    classes = np.argsort(-PROBS, axis=1)[:, :2]
    values, dense = np.take_along_axis(PROBS, classes, 1), np.zeros_like(PROBS)
    np.put_along_axis(dense, classes, values, 1)
    pq.write_table(
        pa.table({"y": LABELS, "ids": lists(values=classes), "p": lists(values=values)}), tmp_path / "a.parquet"
    )
    assert_same(cl_fast.audit(tmp_path / "a.parquet", top_classes_col="ids", n_classes=5), cl_fast.audit(LABELS, dense))


def check_as_if_absent(result, absent, method="prune_by_noise_rate"):
    expected = cl_fast.audit(LABELS[~absent], PROBS[~absent], method=method)
    assert np.array_equal(result.issues["row"], np.flatnonzero(~absent)[expected.issues["row"]])
    assert result.classes.equals(expected.classes)
    assert f"{absent.sum()} rows were skipped" in str(result)


@pytest.mark.parametrize(("marker", "dtype"), [(-1, "i1"), (-100, "i8"), (255, "u1"), (None, "O"), (np.nan, "f4")])
def test_unlabelled_rows(marker, dtype):
    absent, labels, probs = np.arange(N) % 9 == 0, LABELS.astype(dtype), PROBS.copy()
    labels[absent], probs[0] = marker, np.nan
    check_as_if_absent(cl_fast.audit(labels, probs, ignore_label=marker), absent)


@pytest.mark.parametrize("method", METHODS)
def test_failed_rows(method):
    probs, absent = PROBS.copy(), np.isin(np.arange(N), [3, 50, 51, N - 1])
    probs[3], probs[50, 2], probs[51, 0], probs[-1] = np.nan, np.nan, np.inf, 0
    check_as_if_absent(cl_fast.audit(LABELS, probs, on_invalid="skip", method=method), absent, method)


def test_null_lists_are_failed_rows(tmp_path):
    absent = np.arange(N) < 100
    table = pa.table({"label": LABELS, "probs": pa.array(PROBS.tolist(), mask=absent)})
    pq.write_table(table[:40], tmp_path / "0.parquet")
    pq.write_table(table[40:], tmp_path / "1.parquet")
    check_as_if_absent(cl_fast.audit(tmp_path, on_invalid="skip"), absent)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["prune_by_noise_rate", "prune_by_class", "posterior"])
def test_empty_and_tiny_classes(method):
    labels, probs = LABELS.copy(), np.hstack([PROBS, np.zeros((N, 995))])
    labels[:3] = 7, 8, 8
    result = cl_fast.audit(labels, probs, method=method)
    assert str(result).count("993 classes have no rows") == 1
    assert "2 classes have fewer than 10 rows: 7, 8" in str(result)
    assert set(labels[~result.mask]) == set(labels)
    for column in (*result.classes.columns, *result.issues.columns):
        assert np.isfinite(column).all()
    np.testing.assert_allclose(result.noise_matrix.sum(axis=0), 1)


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


@pytest.mark.parametrize("kind", ["Categorical", "Binary", "String"])
def test_polars_ids(kind):
    polars = lib("polars")
    frame = polars.DataFrame({"id": IDS, "label": LABELS, "probs": PROBS}).cast({"id": getattr(polars, kind)})
    result = cl_fast.audit(frame, id_col="id")
    assert result.issues["id"].cast(pa.string()).equals(clean(ids=IDS).issues["id"])
    assert result.issues["id"][0].cast(pa.string()).as_py() in str(result)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
def test_long_ids_and_labels_are_read_in_several_batches(name, tmp_path):
    ids, names = [f"{row:>30000}" for row in range(N)], [name * 10_000 for name in NAMES]
    WRITERS[name](pa.table({"id": ids, "label": [names[label] for label in LABELS], "p": lists()}), tmp_path / name)
    result = cl_fast.audit(tmp_path / name, id_col="id", class_names=names)
    assert result.issues["id"].to_pylist() == [ids[row] for row in clean().issues["row"].to_pylist()]

"""Labels, probabilities and ids are read exactly from tables."""

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from support import assert_same, lib

import cl_fast
from tests.read.exact_rows import IDS, LABELS, NAMES, PROBS, TEXT, N, clean, lists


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


def test_64_bit_ids_are_not_rounded():
    ids = [2 ** (62 + row % 2) + row for row in range(N)]
    assert clean(ids=ids).issues["id"].to_pylist() == [ids[row] for row in clean().issues["row"].to_pylist()]


def test_top_k_in_a_table(tmp_path):
    classes = np.argsort(-PROBS, axis=1)[:, :2]
    values, dense = np.take_along_axis(PROBS, classes, 1), np.zeros_like(PROBS)
    np.put_along_axis(dense, classes, values, 1)
    pq.write_table(
        pa.table({"y": LABELS, "ids": lists(values=classes), "p": lists(values=values)}), tmp_path / "a.parquet"
    )
    assert_same(cl_fast.audit(tmp_path / "a.parquet", top_classes_col="ids", n_classes=5), cl_fast.audit(LABELS, dense))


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

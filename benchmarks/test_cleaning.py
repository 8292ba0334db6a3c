"""`cl-fast clean` from a saved result, beside a plain copy of the same file by pyarrow. Each has its own process."""

import shutil
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from measure import against, in_cli, in_process, seconds, shape

import cl_fast
from cl_fast._synthetic import planted_blocks

NAMES = pa.array([f"class {index}" for index in range(4)])
COPY = {
    "parquet": """
import sys, pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1], pre_buffer=False)
with pq.ParquetWriter(sys.argv[2], file.schema_arrow) as writer:
    for batch in file.iter_batches(1 << 20):
        writer.write_batch(batch)
""",
    "csv": """
import sys, pyarrow.csv as csv
reader = csv.open_csv(sys.argv[1])
with csv.CSVWriter(sys.argv[2], reader.schema) as writer:
    for batch in reader:
        writer.write_batch(batch)
""",
}


def write(folder, n_rows, suffix, has_text):
    """A table of ids, labels and, with text, class names and a path; and the probabilities beside it."""
    probs, start, writer = np.lib.format.open_memmap(folder / "probs.npy", "w+", np.float32, (n_rows, 4)), 0, None
    for labels, block, _ in planted_blocks(n_rows, 4):
        ids = pa.array(np.arange(start, start + len(labels)))
        table = pa.table({"id": ids, "label": NAMES.take(labels) if has_text else labels, "value": block[:, 0]})
        if has_text:
            table = table.set_column(0, "id", pc.binary_join_element_wise("img/", ids.cast(pa.string()), ".jpg", ""))
        kind = pq.ParquetWriter if suffix == "parquet" else pyarrow.csv.CSVWriter
        writer = writer or kind(folder / f"data.{suffix}", table.schema)
        writer.write_table(table)
        probs[start : start + len(labels)], start = block, start + len(labels)
    writer.close()
    probs.flush()


def write_verdicts(folder, n_rows, has_text):
    """A plain file of 10,000 ids from all over the table, whose rows have to be looked up."""
    line = "img/{}.jpg,class 0\n" if has_text else "{},0\n"
    (folder / "decisions.csv").write_text("id,label\n" + "".join(map(line.format, range(0, n_rows, n_rows // 10_000))))
    return folder / "decisions.csv"


@pytest.mark.parametrize(("suffix", "has_text"), [("parquet", False), ("parquet", True), ("csv", True)])
def test_clean(suffix, has_text, rows, folder, record):
    n_rows, data, out = rows(100_000_000), folder / f"data.{suffix}", folder / "out"
    write(folder, n_rows, suffix, has_text)
    (folder / "names.txt").write_text("\n".join(NAMES.to_pylist()))
    columns = ["--label-col", "label", "--id-col", "id", *["--class-names", folder / "names.txt"] * has_text]
    in_cli("audit", "--labels", data, "--probs", folder / "probs.npy", *columns, "--out", folder / "result")
    copy = in_process(COPY[suffix], data, folder / "copy")["seconds"]
    row = {"data": f"{shape(n_rows, 4)}, {suffix}, {'text' if has_text else 'numbers'}", "copy, s": copy}
    peaks = []
    options = {action: ["--action", action] for action in ("drop", "relabel", "annotate")}
    options["verdicts"] = ["--decisions", write_verdicts(folder, n_rows, has_text)]
    for name, arguments in options.items():
        run = in_cli("clean", folder / "result", "--data", data, "--out", out, *arguments)
        row[name] = against(run["seconds"] / copy, most=1.5)
        peaks.append(run["peak"])
        shutil.rmtree(out)
    record("Cleaning, in plain copies", row | {"peak, MB": against(max(peaks) / 1e6, most=round(500 + n_rows / 1e6))})


@pytest.mark.parametrize("engine", ["Dask", "Spark"])
def test_clean_a_frame(engine, request, rows, folder, record):
    """Beside the engine's own copy of the frame."""
    n_rows = rows(20_000_000)
    write(folder, n_rows, "parquet", has_text=True)
    data = folder / "data.parquet"
    result = cl_fast.audit(data, folder / "probs.npy", class_names=NAMES.to_pylist(), label_col="label", id_col="id")
    if engine == "Dask":
        frame = pytest.importorskip("dask.dataframe").read_parquet(data, split_row_groups=4)
        write_copy = frame.to_parquet
    else:
        frame = request.getfixturevalue("spark").read.parquet(str(data))
        write_copy = frame.write.parquet
    write_copy(str(folder / "warm-up"))
    copy = seconds(lambda: write_copy(str(folder / "copy")))
    row = {"data": f"{shape(n_rows, 4)}, {engine}", "copy, s": copy}
    for action in ("drop", "annotate"):
        row[action] = seconds(partial(cl_fast.clean, frame, result, folder / action, action=action)) / copy
    record("Cleaning a frame, in the engine's copies", row)

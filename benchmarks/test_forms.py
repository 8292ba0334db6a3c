"""Other forms of input, beside one `.npy` file. All files are in the system's cache."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pytest
from measure import against, best, data, in_cli, peak_against_bound, shape, write_parquet_parts
from support import CountingStore

import cl_fast

TUNED = [(n_classes, "float32") for n_classes in (2, 10, 100, 1000)]
UNTUNED = [(5, "float64"), (40, "float16"), (64, "float32"), (345, "float16"), (4000, "float64")]


@pytest.mark.parametrize(("n_rows", "n_classes"), [(10_000_000, 10), (1_000_000, 100), (200_000, 1000)])
def test_forms(n_rows, n_classes, rows, folder, timed, record):
    labels, probs = data(rows(n_rows), n_classes)
    paths, names = (folder / "labels.npy", folder / "probs.npy"), [f"class {index}" for index in range(n_classes)]
    table = pa.table({"label": labels, "probs": pa.FixedSizeListArray.from_arrays(probs.ravel(), n_classes)})
    np.save(paths[0], labels)
    np.save(paths[1], probs)
    for index, shard in enumerate(np.array_split(probs, 20)):
        np.save(folder / f"shard{index}.npy", shard)
    pyarrow.feather.write_feather(table, folder / "a.arrow", "uncompressed")
    expected, usual = cl_fast.audit(*paths).n_issues, timed(lambda: cl_fast.audit(*paths))

    def time_of(*arguments, **options):
        assert cl_fast.audit(*arguments, **options).n_issues == expected
        return best(lambda: cl_fast.audit(*arguments, **options))

    row = {
        "input": shape(*probs.shape),
        "20 shards": against(time_of(paths[0], folder / "shard*.npy") / usual, most=1.2),
        "Arrow IPC": against(time_of(folder / "a.arrow") / usual, most=1.2),
        "string labels": time_of(pa.array(names).take(labels), paths[1], class_names=names) / usual,
        "Fortran order": time_of(labels, np.asfortranarray(probs)) / usual,
    }
    record("Forms of input, over one .npy file", row)


@pytest.mark.parametrize(("n_classes", "dtype"), TUNED + UNTUNED)
def test_logits_and_parquet(n_classes, dtype, rows, folder, timed, record):
    labels, probs = data(rows(200_000_000 // (n_classes + 10)), n_classes)
    logits, probs = np.log(probs).astype(dtype), probs.astype(dtype)
    parts, usual = write_parquet_parts(folder, labels, probs), timed(lambda: cl_fast.audit(labels, probs))
    decoding = best(lambda: sum(map(len, pyarrow.dataset.dataset(parts).to_batches())))
    store = CountingStore(folder)
    cl_fast.audit(pyarrow.dataset.dataset("", filesystem=store.filesystem))
    row = {"input": f"{shape(*probs.shape)}, {dtype}"}
    row["logits over probabilities"] = against(
        best(lambda: cl_fast.audit(labels, logits, logits=True)) / usual, most=2.5
    )
    row["Parquet over one decoding"] = against(best(lambda: cl_fast.audit(parts)) / decoding, most=1.2)
    row["bytes from a store"] = against(sum(store.reads) / sum(map(os.path.getsize, parts)), most=1.2)
    run = in_cli("audit", "--probs", folder / "*.parquet", "--json")
    run = in_cli("audit", "--probs", folder / "*.parquet", "--json") if "Compiling" in run["errors"] else run
    record("Logits and Parquet", row | {"reads": len(store.reads), "peak MB": peak_against_bound(run)})


def test_top_k(rows, folder, timed, record):
    n_rows, n_classes, rng = rows(30_000_000, 100), 3900, np.random.default_rng(0)
    guesses, probs = data(n_rows, 5)
    classes = (rng.integers(n_classes, size=(n_rows, 1), dtype=np.int32) + np.int32([0, 1, 2, 30, 500])) % n_classes
    labels = np.take_along_axis(classes, guesses[:, None], 1)
    arguments = ["audit", "--n-classes", n_classes, "--out", folder / "out"]
    for option, array in (("labels", labels), ("probs", probs), ("top-classes", classes)):
        np.save(folder / f"{option}.npy", array)
        arguments += [f"--{option}", folder / f"{option}.npy"]
    time = timed(lambda: cl_fast.audit(labels, probs, top_classes=classes, n_classes=n_classes))
    run = in_cli(*arguments, "--json")
    row = {"input": shape(n_rows, n_classes), "ns/entry in memory": time / probs.size * 1e9, "CLI s": run["seconds"]}
    record("Top 5", row | {"peak MB": peak_against_bound(run)})

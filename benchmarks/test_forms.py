"""Other forms of input, beside one `.npy` file. All files are in the system's cache."""

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from measure import against, best, data, in_cli, shape

import cl_fast


@pytest.mark.parametrize(("n_rows", "n_classes"), [(10_000_000, 10), (1_000_000, 100), (200_000, 1000)])
def test_forms(n_rows, n_classes, rows, folder, timed, record):
    labels, probs = data(rows(n_rows), n_classes)
    paths, names = (folder / "labels.npy", folder / "probs.npy"), [f"class {index}" for index in range(n_classes)]
    table = pa.table({"label": labels, "probs": pa.FixedSizeListArray.from_arrays(probs.ravel(), n_classes)})
    np.save(paths[0], labels)
    np.save(paths[1], probs)
    np.save(folder / "logits.npy", np.log(probs))
    for index, shard in enumerate(np.array_split(probs, 20)):
        np.save(folder / f"shard{index}.npy", shard)
    pyarrow.feather.write_feather(table, folder / "a.arrow", "uncompressed")
    pq.write_table(table, folder / "a.parquet")
    expected, usual = cl_fast.audit(*paths).n_issues, timed(lambda: cl_fast.audit(*paths))

    def time_of(*arguments, **options):
        assert cl_fast.audit(*arguments, **options).n_issues == pytest.approx(
            expected, rel=1e-4 * ("logits" in options)
        )
        return best(lambda: cl_fast.audit(*arguments, **options))

    decoding = best(lambda: sum(map(len, pq.ParquetFile(folder / "a.parquet").iter_batches(2**21 // n_classes))))
    row = {
        "input": shape(*probs.shape),
        "20 shards": against(time_of(paths[0], folder / "shard*.npy") / usual, most=1.2),
        "Arrow IPC": against(time_of(folder / "a.arrow") / usual, most=1.2),
        "logits": against(time_of(paths[0], folder / "logits.npy", logits=True) / usual, most=2.5),
        "string labels": time_of(pa.array(names).take(labels), paths[1], class_names=names) / usual,
        "Fortran order": time_of(labels, np.asfortranarray(probs)) / usual,
        "Parquet over decoding it twice": against(time_of(folder / "a.parquet") / (2 * decoding), most=1.5),
    }
    record("Forms of input, over one .npy file", row)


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
    run = in_cli(*arguments)
    bound = 500e6 + n_rows + 48 * cl_fast.load(folder / "out").n_issues
    row = {"input": shape(n_rows, n_classes), "ns/entry in memory": time / probs.size * 1e9, "CLI s": run["seconds"]}
    record("Top 5", row | {"peak MB": against(run["peak"] / 1e6, most=round(bound / 1e6))})

"""How many passes an audit makes, and how much of the input they read. Spark's are counted in engines/spark."""

import pickle
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import CountingStore, assert_same, lib

import cl_fast
from cl_fast._describe.inputs import describe
from cl_fast._digest import thinning
from cl_fast._digest.store import Store
from cl_fast._engines.local import LocalEngine
from cl_fast._engines.partitions import divide
from cl_fast._options import InputOptions, Inputs
from cl_fast._read.blocks import InputReader
from cl_fast._reduce.base import feed
from cl_fast._reduce.thresholds import ThresholdSums
from cl_fast._synthetic import planted
from cl_fast._tasks.classification import Classification


def described(table, **options):
    return describe(Classification(), Inputs(labels=table), InputOptions(**options))


@pytest.fixture(params=["local", "dask"])
def measure(request, monkeypatch):
    """Audits files, and gives the reduce passes made and the bytes of probabilities read."""
    if request.param == "dask":
        lib("distributed")
    engine = LocalEngine if request.param == "local" else lib("cl_fast._engines.dask.engine").DaskEngine
    audit = cl_fast.audit if request.param == "local" else cl_fast.dask.audit
    passes, sizes, reduce, read = [], [], engine.reduce, InputReader.rows

    def counted_reduce(self, *reductions):
        passes.append(reductions[0].title)
        return reduce(self, *reductions)

    def counted_read(self, span, *arguments, **keywords):
        sizes.append(len(span) * self.description.n_classes * self.description.values.column.parts[0].item_size)
        return read(self, span, *arguments, **keywords)

    def run(*inputs, **options):
        passes.clear()
        sizes.clear()
        np.asarray(audit(*inputs, **options).mask)
        return len(passes) - passes.count("Flags"), sum(sizes)

    monkeypatch.setattr(engine, "reduce", counted_reduce)
    monkeypatch.setattr(InputReader, "rows", counted_read)
    return run


def written(folder, n_classes):
    """Every wrong label has a clear rival, so no quota has to go back to the input."""
    labels, _, truth = planted(30_000, n_classes)
    probs = np.random.default_rng(0).random((30_000, n_classes), np.float32) / 1000
    probs[np.arange(30_000), truth] += 0.9
    pq.write_table(
        pa.table({"label": labels, "p": pa.FixedSizeListArray.from_arrays(probs.ravel(), n_classes)}),
        folder / "a.parquet",
    )
    return folder / "a.parquet", probs.nbytes


@pytest.mark.parametrize(
    ("method", "passes", "reads"),
    [("confident_learning", 2, 1), ("prune_by_noise_rate", 3, 1), ("both", 4, 1), ("posterior", 6, 2)],
)
def test_narrow_rows(method, passes, reads, measure, tmp_path):
    path, size = written(tmp_path, 10)
    n_passes, n_bytes = measure(path, method=method)
    assert n_passes <= passes
    assert n_bytes == reads * size


@pytest.mark.parametrize("method", ["prune_by_noise_rate", "both", "low_self_confidence", "posterior"])
def test_wide_rows_that_are_decoded_are_read_once(method, measure, tmp_path):
    path, size = written(tmp_path, 100)
    assert measure(path, method=method, scores=True)[1] == size


def test_close_rows_are_kept_for_quotas_that_large_values_do_not_fill(measure, tmp_path):
    labels, probs, _ = planted(20_000, 100)
    table = pa.table({"label": labels, "p": pa.FixedSizeListArray.from_arrays(probs.ravel(), 100)})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=5000)
    assert measure(tmp_path / "a.parquet") == (5, probs.nbytes)


def test_top_k_rows_are_decoded_once(measure, tmp_path):
    labels, probs, _ = planted(20_000, 5)
    classes = np.argsort(-probs, axis=1)[:, :2]
    columns = {"top": classes, "p": np.take_along_axis(probs, classes, 1)}
    lists = {name: pa.FixedSizeListArray.from_arrays(values.ravel(), 2) for name, values in columns.items()}
    pq.write_table(pa.table({"label": labels, **lists}), tmp_path / "a.parquet")
    assert measure(tmp_path / "a.parquet", top_classes_col="top", n_classes=5)[1] == probs.nbytes


def test_files_that_the_cache_cannot_hold_are_read_once(measure, tmp_path, monkeypatch, shrink):
    labels, probs, _ = planted(30_000, 10)
    np.save(tmp_path / "labels.npy", labels)
    for index, shard in enumerate(np.split(probs, [7000])):
        np.save(tmp_path / f"probs{index}.npy", shard)
    paths, expected = (tmp_path / "labels.npy", tmp_path / "probs*.npy"), cl_fast.audit(labels, probs)
    monkeypatch.setattr(thinning, "cache_bytes", lambda: 1000)
    shrink(2000)
    assert measure(*paths)[1] == probs.nbytes
    assert_same(cl_fast.audit(*paths), expected)


@pytest.mark.slow
def test_a_store_is_read_once(tmp_path):
    labels, probs, _ = planted(400_000, 10)
    table = pa.table({"label": labels, "p": pa.array(list(probs), pa.list_(pa.float32()))})
    for index in range(4):
        pq.write_table(table[100_000 * index :][:100_000], tmp_path / f"{index}.parquet")
    store = CountingStore(tmp_path)
    dataset = lib("pyarrow.dataset").dataset("", filesystem=store.filesystem)
    assert cl_fast.audit(dataset).n_issues == cl_fast.audit(labels, probs).n_issues
    assert sum(store.reads) < 1.2 * sum(path.stat().st_size for path in tmp_path.iterdir())


def test_the_alignment_checks_cost_no_pass(measure, tmp_path):
    path, _ = written(tmp_path, 10)
    assert measure(path) == measure(path, check_alignment=False)


def test_a_description_can_be_printed(tmp_path):
    path, _ = written(tmp_path, 3)
    assert str(described(path, class_names=["a", "b", "c"])).splitlines() == [
        "30,000 rows, 3 classes",
        f"labels: {path}, shape (30000,) 'label'",
        f"probs: {path}, shape (30000, 3) 'p'",
        "class names: 'a', 'b', 'c'",
    ]


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_a_digest_moves_with_its_partition(disk_is_full, tmp_path, monkeypatch):
    """As when Dask gives a task to another worker."""

    def full(**_):
        raise OSError("No space left on device")

    path, _ = written(tmp_path, 100)
    [partition] = divide(described(path), 1, lambda: Store(0))
    before, after = ThresholdSums(100), ThresholdSums(100)
    pickled = pickle.dumps(partition.after(feed(partition.blocks(), [before])))
    monkeypatch.setattr(InputReader, "rows", None)
    if disk_is_full:
        monkeypatch.setattr("tempfile.TemporaryFile", full)
    feed(pickle.loads(pickle.dumps(pickle.loads(pickled))).blocks(), [after])
    assert np.array_equal(after.finish().thresholds, before.finish().thresholds)


def test_partitions_start_at_row_groups_that_are_near(tmp_path):
    table = pq.read_table(written(tmp_path, 3)[0])
    for group_rows, starts in ((7000, [0, 7000, 21_000]), (30_000, [0, 10_000, 20_000])):
        pq.write_table(table, tmp_path / "b.parquet", row_group_size=group_rows)
        partitions = divide(described(tmp_path / "b.parquet"), 3, lambda: Store(0))
        assert [each.description.span.start for each in partitions] == starts


def test_threads_decode_at_the_same_time(tmp_path, monkeypatch, shrink):
    """Each waits inside its first read until the other is there too."""
    table = pq.read_table(written(tmp_path, 3)[0])
    pq.write_table(table, tmp_path / "b.parquet", row_group_size=15_000)
    both, read = threading.Barrier(2, timeout=20), InputReader.rows

    def meeting(*arguments, **keywords):
        both.wait()
        return read(*arguments, **keywords)

    monkeypatch.setattr(InputReader, "rows", meeting)
    shrink(15_000)
    assert cl_fast.audit(tmp_path / "b.parquet", threads=2).n_issues > 0

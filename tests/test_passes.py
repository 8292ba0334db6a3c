"""How many passes an audit makes, and how much of the input they read. Spark's are counted in test_spark.py."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import lib

import cl_fast
from cl_fast._describe.inputs import describe
from cl_fast._engines.local import LocalEngine
from cl_fast._options import InputOptions
from cl_fast._read.blocks import InputReader
from cl_fast._synthetic import planted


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

    def counted_read(self, span, codes):
        sizes.append(len(span) * self.description.n_classes * self.description.probs.parts[0].item_size)
        return read(self, span, codes)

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
    [("confident_learning", 2, 2), ("prune_by_noise_rate", 4, 2), ("both", 4, 3), ("posterior", 5, 3)],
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


def test_the_alignment_checks_cost_no_pass(measure, tmp_path):
    path, _ = written(tmp_path, 10)
    assert measure(path) == measure(path, check_alignment=False)


def test_a_description_can_be_printed(tmp_path):
    path, _ = written(tmp_path, 3)
    assert str(describe(path, None, InputOptions(class_names=["a", "b", "c"]))).splitlines() == [
        "30,000 rows, 3 classes",
        f"labels: {path}, shape (30000,) 'label'",
        f"probs: {path}, shape (30000, 3) 'p'",
        "class names: 'a', 'b', 'c'",
    ]

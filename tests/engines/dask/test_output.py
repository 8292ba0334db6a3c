"""A result on Dask: its issues, its scores, and how the workers save it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_same

import cl_fast
from tests.engines.dask.shared import LABELS, PROBS, SKEWED, check, cluster

distributed = pytest.importorskip("distributed", reason="needs the extra 'dask'")
dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.slow


def test_a_data_frame_saved_by_the_workers(scheduler, tmp_path):
    names = list("abcdef")
    table = pa.table(
        {
            "id": [f"x{row}" for row in range(12_000)],
            "y": np.array(names)[LABELS],
            **dict(zip(names, PROBS.T, strict=True)),
        }
    )
    frame, expected = dd.from_pandas(table.to_pandas(), npartitions=11), cl_fast.audit(table, id_col="id")
    result = cl_fast.dask.audit(frame, id_col="id")
    check(result, expected)
    assert result.issues.compute().to_dict("list") == expected.issues.to_pydict()
    result.save(tmp_path)
    assert len(list((tmp_path / "issues.parquet").iterdir())) == 11
    assert cl_fast.load(tmp_path).issues.to_pydict() == expected.issues.to_pydict()
    assert np.array_equal(np.load(tmp_path / "mask.npy"), expected.mask)
    assert np.array_equal(cl_fast.dask.audit(frame["y"], frame[names]).mask.compute(), expected.mask)
    assert cl_fast.dask.audit(frame.query("y != 'a'"), id_col="id").n_rows == (LABELS > 0).sum()


def test_workers_save_to_a_store(scheduler, paths, url):
    cl_fast.dask.audit(*paths).save(url("out"))
    assert_same(cl_fast.load(url("out")), cl_fast.audit(LABELS, PROBS))


def test_a_result_outlives_its_cluster(paths):
    with dask.config.set(scheduler=None), cluster(processes=False) as local, distributed.Client(local) as client:
        result = cl_fast.dask.audit(*paths)
        persisted = cl_fast.dask.audit(LABELS, client.persist(da.from_array(PROBS)))
        assert result.mask.compute().any()
    with dask.config.set(scheduler="threads"):
        check(result, cl_fast.audit(LABELS, PROBS))
        with pytest.raises(cl_fast.InputError, match="has stopped"):
            persisted.mask.compute()


@pytest.mark.parametrize("method", ["both", "posterior"])
def test_scores(method, scheduler, paths, tmp_path):
    expected = cl_fast.audit(LABELS, PROBS, method=method, scores=True).scores
    for inputs in (paths, (LABELS, da.from_array(PROBS, (SKEWED, 6)))):
        result = cl_fast.dask.audit(*inputs, method=method, scores=True)
        result.save(tmp_path / "out")
        assert np.array_equal(result.scores.compute(), expected)
        assert np.array_equal(np.load(tmp_path / "out" / "scores.npy"), expected)


def test_issues_keep_binary_ids_and_shown_lists(tmp_path):
    ids = [b"\xff" + row.to_bytes(2) for row in range(len(LABELS))]
    table = pa.table({"key": ids, "label": LABELS, "probs": list(PROBS), "words": [["a", "b"]] * len(LABELS)})
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=3000)
    options = {"id_col": "key", "show_cols": "words"}
    issues = cl_fast.dask.audit(path, **options).issues.compute()
    expected = cl_fast.audit(path, **options).issues
    assert issues["id"].tolist() == expected["id"].to_pylist()
    assert list(map(list, issues["words"])) == expected["words"].to_pylist()

import os
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import METHODS, assert_close, assert_same, assert_same_estimates, lib, members, python, tied

import cl_fast
from cl_fast import _methods
from cl_fast._synthetic import planted_features

distributed = pytest.importorskip("distributed", reason="needs the extra 'dask'")
dask, da, dd = (pytest.importorskip(name) for name in ("dask", "dask.array", "dask.dataframe"))

pytestmark = pytest.mark.slow
LABELS, PROBS = tied(12_000, 6)
SKEWED = (1, 0, 9000, 0, 2, *[333] * 9)
SETTINGS = [*({"method": method} for method in METHODS), {"threshold": 90}, {"top": 100}]


def cluster(processes):
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(2, threads_per_worker=1 if processes else 2, processes=processes, **options)


@pytest.fixture(scope="module", params=["threaded", "cluster of processes", "cluster of threads"])
def scheduler(request):
    if request.param == "threaded":
        yield
        return
    with cluster("processes" in request.param) as local, distributed.Client(local):
        yield


@pytest.fixture
def paths(tmp_path):
    np.save(tmp_path / "labels.npy", LABELS)
    for index, shard in enumerate(np.split(PROBS, [5, 5, 7000])):
        np.save(tmp_path / f"probs{index}.npy", shard)
    return tmp_path / "labels.npy", str(tmp_path / "probs*.npy")


def check(result, expected):
    assert isinstance(result.mask, da.Array)
    assert np.array_equal(result.mask.compute(), expected.mask)
    assert_same_estimates(result, expected)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_arrays_and_files(settings, scheduler, paths):
    check(cl_fast.dask.audit(*paths, **settings), cl_fast.audit(LABELS, PROBS, **settings))
    order = LABELS.argsort(kind="stable")
    labels, probs = da.from_array(LABELS[order], 5000), da.from_array(PROBS[order], (SKEWED, 6))
    check(cl_fast.dask.audit(labels, probs, **settings), cl_fast.audit(LABELS[order], PROBS[order], **settings))


def test_any_chunking(scheduler):
    check(cl_fast.dask.audit(LABELS, da.from_array(PROBS, (1000, 4))), cl_fast.audit(LABELS, PROBS))
    kept = da.from_array(LABELS, 2500) != 2
    result = cl_fast.dask.audit(da.from_array(LABELS, 2500)[kept], da.from_array(PROBS, (2500, 6))[kept])
    check(result, cl_fast.audit(LABELS[LABELS != 2], PROBS[LABELS != 2]))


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


def test_parquet_by_path_and_as_a_data_frame(scheduler, tmp_path):
    table = pa.table({"y": LABELS, "p": PROBS.tolist()})
    for index, (start, stop) in enumerate([(0, 0), (0, 9000), (9000, 12_000)]):
        pq.write_table(table[start:stop], tmp_path / f"{index}.parquet", row_group_size=1000)
    result, expected = cl_fast.dask.audit(tmp_path), cl_fast.audit(LABELS, PROBS)
    check(cl_fast.dask.audit(dd.read_parquet(tmp_path, dtype_backend="pyarrow")), expected)
    result.save(tmp_path / "_out")
    assert_same(cl_fast.load(tmp_path / "_out"), expected)


def test_errors_are_those_of_audit(scheduler):
    probs = PROBS.copy()
    probs[[17, 11_000]] = np.nan
    with pytest.raises(cl_fast.InputError, match=r"2 rows \(17, 11000;"):
        cl_fast.dask.audit(LABELS, da.from_array(probs, (1000, 6)))
    with pytest.raises(cl_fast.InputError, match="lengths differ"):
        cl_fast.dask.audit(LABELS[1:], da.from_array(probs))
    result = cl_fast.dask.audit(LABELS, da.from_array(probs, (1000, 6)), on_invalid="skip")
    check(result, cl_fast.audit(LABELS, probs, on_invalid="skip"))


def test_chunks_that_change_between_passes_are_refused(scheduler):
    probs = da.from_array(PROBS, (4000, 6)).map_blocks(lambda chunk: chunk * np.random.default_rng().uniform(0.9, 1))
    with pytest.raises(cl_fast.InputError, match="differed between"):
        cl_fast.dask.audit(LABELS, probs)


class TestOwnScheduler:
    def test_processes(self, paths):
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        with ProcessPoolExecutor(2, get_context("spawn")) as pool, dask.config.set(scheduler="processes", pool=pool):
            check(cl_fast.dask.audit(*paths), cl_fast.audit(LABELS, PROBS))
            check(cl_fast.dask.audit(LABELS, da.from_array(PROBS, (5000, 6))), cl_fast.audit(LABELS, PROBS))

    def test_a_killed_worker(self, paths, tmp_path, monkeypatch):
        def die_once(chunk, marker=str(tmp_path / "died")):
            if not os.path.exists(marker):
                Path(marker).touch()
                os._exit(1)
            return chunk

        select, expected = _methods.select, cl_fast.audit(LABELS, PROBS)
        with cluster(processes=True) as local, distributed.Client(local) as client:
            probs = da.from_array(PROBS, (3000, 6)).map_blocks(die_once, meta=PROBS[:0])
            check(cl_fast.dask.audit(LABELS, probs), expected)
            assert (tmp_path / "died").exists()

            def kill_then_select(*arguments, **options):
                client.submit(die_once, 0, str(tmp_path / "died again")).result()
                return select(*arguments, **options)

            monkeypatch.setattr(_methods, "select", kill_then_select)
            check(cl_fast.dask.audit(*paths), expected)


def test_nullable_ids_are_exact():
    ids = lib("pandas").array([None if row % 7 == 0 else 2**60 + row for row in range(12_000)], "Int64")
    frame = dd.from_pandas(lib("pandas").DataFrame(PROBS).assign(y=LABELS, id=ids), npartitions=3)
    expected = cl_fast.audit(LABELS, PROBS, ids=pa.array(ids)).issues["id"].to_pylist()
    for result in (
        cl_fast.dask.audit(frame, id_col="id"),
        cl_fast.dask.audit(LABELS, da.from_array(PROBS, (5000, 6)), ids=frame["id"]),
    ):
        assert pa.array(result.issues.compute()["id"]).to_pylist() == expected


def test_ids_of_two_tables_are_compared(tmp_path):
    pandas, ids = lib("pandas"), np.arange(12_000)
    labels, probs = pandas.DataFrame({"id": ids, "y": LABELS}), pandas.DataFrame(PROBS).rename(columns=str)
    for order, message in ((ids, None), (np.r_[:9000, 9001, 9000, 9002:12_000], "differ at row 9000")):
        labels.to_parquet(tmp_path / "labels.parquet")
        probs.assign(id=order).to_parquet(tmp_path / "probs.parquet")
        frames = dd.from_pandas(labels, npartitions=3), dd.from_pandas(probs.assign(id=order), npartitions=5)
        for inputs in (frames, (labels, frames[1]), (tmp_path / "labels.parquet", tmp_path / "probs.parquet")):
            with pytest.raises(cl_fast.InputError, match=message) if message else nullcontext():
                check(cl_fast.dask.audit(*inputs, id_col="id"), cl_fast.audit(LABELS, PROBS, ids=ids))


def test_misaligned_input_is_refused_as_on_one_machine(paths):
    labels = np.r_[LABELS[:7000], np.roll(LABELS[7000:], 1)]
    np.save(paths[0], labels)
    with pytest.raises(cl_fast.InputError, match=r"probs3\.npy") as local:
        cl_fast.audit(*paths)
    with pytest.raises(cl_fast.InputError, match=re.escape(str(local.value))):
        cl_fast.dask.audit(*paths)
    with pytest.raises(cl_fast.InputError, match=str(local.value).partition(" roughly")[0]):
        cl_fast.dask.audit(labels, da.from_array(PROBS, (SKEWED, 6)))
    with pytest.raises(cl_fast.InputError, match="Leave out logits"):
        cl_fast.dask.audit(LABELS, da.from_array(PROBS), logits=True)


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


def test_local_labels_and_ids_are_read_as_audit_reads_them():
    names, pandas, probs = list("abcdef"), lib("pandas"), da.from_array(PROBS, (5000, 6))
    words = np.array(names, object)[LABELS]
    options = {"class_names": names, "ids": pandas.Index([f"x{row}" for row in range(12_000)]), "ignore_label": None}
    for labels in (words, pandas.Categorical(words), [None, *words[1:]]):
        check(cl_fast.dask.audit(labels, probs, **options), cl_fast.audit(labels, PROBS, **options))
    with pytest.raises(cl_fast.InputError, match="masked"):
        cl_fast.dask.audit(np.ma.array(LABELS, mask=LABELS == 0), probs)


def test_many_partitions_stay_on_the_default_threads():
    """In a process of its own, where no client is the default."""
    code = """
import dask.array as da, cl_fast, support
labels, probs = support.tied(12_000, 6)
seen = []
noted = da.from_array(probs, (500, 6)).map_blocks(lambda x: seen.append(len(x)) or x, meta=probs[:0])
cl_fast.dask.audit(labels, noted)
print(sum(seen))
"""
    assert int(python("-c", code)) > 2 * 12_000


def test_features(scheduler, tmp_path):
    labels, features, _ = planted_features(6000, 16, 4)
    words, groups = np.array(list("abcd"))[labels], np.arange(6000) // 3
    expected = cl_fast.audit(words, features=features, fold_by=groups, seed=3)
    table = pa.table({"label": words, "e": list(features), "group": groups})
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=1000)
    frame = dd.read_parquet(path, dtype_backend="pyarrow", split_row_groups=True)
    for result in (
        cl_fast.dask.audit(words, features=da.from_array(features, (1700, 16)), fold_by=groups, seed=3),
        cl_fast.dask.audit(path, features_col="e", fold_by="group", seed=3),
        cl_fast.dask.audit(frame, features_col="e", fold_by="group", seed=3),
    ):
        assert_close(result, expected)
        assert np.count_nonzero(result.mask.compute() != expected.mask) <= 2
    assert_close(
        cl_fast.dask.audit(labels, features=da.from_array(features, 1700)), cl_fast.audit(labels, features=features)
    )
    for index, shard in enumerate(np.split(groups, 4)):
        pq.write_table(pa.table({"group": shard}), tmp_path / f"groups-{index}.parquet")
    options = {"label_col": "label", "features_col": "e", "fold_by": str(tmp_path / "groups-*.parquet"), "seed": 3}
    assert_close(cl_fast.dask.audit(path, **options), expected)
    features[5000] = np.nan
    with pytest.raises(cl_fast.InputError, match=r"features of 1 row \(5000"):
        cl_fast.dask.audit(labels, features=da.from_array(features, (1700, 16)))


def test_an_ensemble(scheduler, tmp_path):
    labels, (a, b), mean = members(4000, 5)
    paths = [tmp_path / f"{name}.npy" for name in ("labels", "a", "b")]
    for path, array in zip(paths, (labels, a, b), strict=True):
        np.save(path, array)
    expected = cl_fast.audit(labels, mean)
    check(cl_fast.dask.audit(paths[0], cl_fast.Ensemble(paths[1:], [3, 1])), expected)
    arrays = [da.from_array(a, (900, 5)), da.from_array(b, (1500, 2))]
    check(cl_fast.dask.audit(labels, cl_fast.Ensemble(arrays, [3, 1])), expected)


def test_issues_keep_binary_ids_and_shown_lists(tmp_path):
    ids = [b"\xff" + row.to_bytes(2) for row in range(len(LABELS))]
    table = pa.table({"key": ids, "label": LABELS, "probs": list(PROBS), "words": [["a", "b"]] * len(LABELS)})
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=3000)
    options = {"id_col": "key", "show_cols": "words"}
    issues = cl_fast.dask.audit(path, **options).issues.compute()
    expected = cl_fast.audit(path, **options).issues
    assert issues["id"].tolist() == expected["id"].to_pylist()
    assert list(map(list, issues["words"])) == expected["words"].to_pylist()

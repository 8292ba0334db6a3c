"""Dask reads tables, ids, features and ensembles as one machine does."""

from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_close, assert_same, lib, members

import cl_fast
from cl_fast._synthetic import planted_features
from tests.engines.dask.shared import LABELS, PROBS, check

pytest.importorskip("distributed", reason="needs the extra 'dask'")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.slow


def test_parquet_by_path_and_as_a_data_frame(scheduler, tmp_path):
    table = pa.table({"y": LABELS, "p": PROBS.tolist()})
    for index, (start, stop) in enumerate([(0, 0), (0, 9000), (9000, 12_000)]):
        pq.write_table(table[start:stop], tmp_path / f"{index}.parquet", row_group_size=1000)
    result, expected = cl_fast.dask.audit(tmp_path), cl_fast.audit(LABELS, PROBS)
    check(cl_fast.dask.audit(dd.read_parquet(tmp_path, dtype_backend="pyarrow")), expected)
    result.save(tmp_path / "_out")
    assert_same(cl_fast.load(tmp_path / "_out"), expected)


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


def test_local_labels_and_ids_are_read_as_audit_reads_them():
    names, pandas, probs = list("abcdef"), lib("pandas"), da.from_array(PROBS, (5000, 6))
    words = np.array(names, object)[LABELS]
    options = {"class_names": names, "ids": pandas.Index([f"x{row}" for row in range(12_000)]), "ignore_label": None}
    for labels in (words, pandas.Categorical(words), [None, *words[1:]]):
        check(cl_fast.dask.audit(labels, probs, **options), cl_fast.audit(labels, PROBS, **options))
    with pytest.raises(cl_fast.InputError, match="masked"):
        cl_fast.dask.audit(np.ma.array(LABELS, mask=LABELS == 0), probs)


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

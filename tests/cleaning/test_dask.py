"""Dask's files and data frames are cleaned, and read back as they were."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import lib

import cl_fast
from cl_fast import InputError
from tests.cleaning.named_rows import (
    KEPT,
    NAMES,
    PROBS,
    RESULT,
    TABLE,
    clean,
    each_action,
    edited,
    pandas_frame,
)


@each_action
@pytest.mark.parametrize("form", ["from_pandas", "named", "read_parquet", "files"])
def test_dask(form, action, tmp_path):
    dd, pd = lib("dask.dataframe"), lib("pandas")
    frame = pandas_frame().drop(columns=["month", "span"]).assign(note=[None] * 300 + ["x"] * 300)
    frame.index.name = "key" if form == "named" else None
    data = dd.from_pandas(frame, npartitions=3)
    if form in ("read_parquet", "files"):
        data.to_parquet(tmp_path / "data")
        data = dd.read_parquet(tmp_path / "data")
    out = clean(tmp_path / "data" if form == "files" else data, tmp_path, action)
    found, expected = dd.read_parquet(out).compute(), edited(data.compute(), action)
    if form == "from_pandas":
        found.index = expected.index
    pd.testing.assert_frame_equal(found[frame.columns], expected, check_index_type=False)
    assert len(lib("polars").read_parquet(out)) == len(expected)
    if action == "annotate":
        assert np.array_equal(found["label_score"], RESULT.scores)


@pytest.mark.slow
def test_a_dask_frame_is_cleaned_by_the_workers(tmp_path, monkeypatch):
    dd, distributed = lib("dask.dataframe"), lib("distributed")
    frame = TABLE.to_pandas()
    result = cl_fast.audit(frame, PROBS, class_names=NAMES, id_col="n")
    (tmp_path / "a.csv").write_text(f"id,verdict\n{KEPT[-1]},drop\n")
    monkeypatch.setattr(pq, "ParquetWriter", None)  # in this process
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(**cluster):
        data = dd.from_pandas(frame, npartitions=4)
        cl_fast.clean(data, result, tmp_path / "out", action="drop", decisions=tmp_path / "a.csv")
        with pytest.raises(InputError, match="has the id"):
            cl_fast.clean(data.assign(n=data["n"] + 1), result, tmp_path / "refused")
    assert pq.read_table(tmp_path / "out")["n"].to_pylist() == KEPT[:-1].tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "out"]

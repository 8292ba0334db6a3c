"""The cleaned copy of a Parquet file keeps what pandas, Spark and Polars put in it."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import lib

import cl_fast
from tests.cleaning.naive_edit import LABELS, NAMES, RESULT, WORDS

pytestmark = pytest.mark.usefixtures("small_batches")


def test_ids_that_pandas_keeps_as_a_range(tmp_path):
    pandas = lib("pandas")
    frame = pandas.DataFrame({"label": LABELS}, pandas.RangeIndex(5000, 6000, name="key"))
    frame.to_parquet(tmp_path / "a.parquet")
    cl_fast.clean(tmp_path / "a.parquet", RESULT, tmp_path / "out")
    assert pandas.read_parquet(tmp_path / "out").index.tolist() == frame.index[~RESULT.mask].tolist()


@pytest.mark.parametrize(("time", "unit"), [(253402214400 * 10**6, "us"), (10**18 + 1, "ns")])
def test_sparks_times(time, unit, tmp_path):
    table = pa.table({"label": LABELS, "until": pa.array([time] * 1000, pa.timestamp(unit))})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    cl_fast.clean(tmp_path / "a.parquet", RESULT, tmp_path / "out")
    file = pq.ParquetFile(tmp_path / "out" / "a.parquet", coerce_int96_timestamp_unit=unit)
    assert file.read().equals(table.filter(~RESULT.mask))
    assert file.schema.column(1).physical_type == "INT96"


def test_the_views_that_polars_writes(tmp_path):
    polars = lib("polars")
    frame = polars.DataFrame(
        {"label": polars.Series(WORDS, dtype=polars.Enum(NAMES)), "text": WORDS, "words": [["a"]] * 1000}
    )
    frame.write_ipc(tmp_path / "a.arrow")
    cl_fast.clean(tmp_path / "a.arrow", RESULT, tmp_path / "out", label_col="label")
    assert pq.read_table(tmp_path / "out").to_pylist() == frame.filter(~RESULT.mask).to_dicts()

"""Where two tables both have ids, they are compared."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import assert_same, lib

import cl_fast
from cl_fast import InputError
from tests.describe.scored_rows import IDS, LABELS, PROBS, WORDS, N, clean

SWAPPED = np.r_[:700, 701, 700, 702:N]


@pytest.mark.parametrize("id_col", ["image_id", None])
def test_ids_are_compared_across_shards_and_formats(id_col, tmp_path, shrink):
    shrink(500)
    pyarrow.csv.write_csv(pa.table({"image_id": IDS, "label": LABELS}), tmp_path / "labels.csv")

    def audit(order, **options):
        table = pa.table({"image_id": IDS[order], "probs": PROBS[order].tolist()})
        for index, start in enumerate(range(0, N, 300)):
            pq.write_table(table[start : start + 300], tmp_path / f"{index}.parquet")
        return cl_fast.audit(tmp_path / "labels.csv", tmp_path, label_col="label", id_col=id_col, **options)

    assert np.array_equal(audit(IDS).mask, clean().mask)
    with pytest.raises(InputError, match=r"differ at row 700: 701 in .*2.parquet, its row 100 and '700'.*Join"):
        audit(SWAPPED)
    if id_col is None:
        assert audit(SWAPPED, check_alignment=False).n_rows == N


def test_ids_are_compared_wherever_they_are_named():
    labels, probs = pa.table({"k": IDS, "label": LABELS}), pa.table({"k": SWAPPED, "probs": PROBS.tolist()})
    for call in (cl_fast.filter.find_label_issues, cl_fast.rank.get_label_quality_scores):
        with pytest.raises(InputError, match="differ at row 700"):
            call(labels, probs, id_col="k")
    with pytest.raises(InputError, match="differ at row 700"):
        cl_fast.audit(LABELS, probs, ids=labels, id_col="k")


def test_named_pandas_indexes_are_compared():
    pandas = lib("pandas")
    labels, probs = pandas.Series(LABELS, IDS), pandas.DataFrame(PROBS, SWAPPED)
    assert_same(cl_fast.audit(labels, probs), clean())
    with pytest.raises(InputError, match="differ at row 700"):
        cl_fast.audit(labels.rename_axis("key"), probs.rename_axis("key"))


def test_shared_columns_that_are_no_ids_are_not_compared():
    labels = pa.table({"label": LABELS, "run_id": ["a"] * N, "class_name": WORDS})
    probs = pa.table({"probs": PROBS.tolist(), "run_id": ["b"] * N, "class_name": WORDS[::-1]})
    assert_same(cl_fast.audit(labels, probs, label_col="label"), clean())

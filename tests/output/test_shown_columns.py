"""The columns that are shown beside each issue."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted_tags
from tests.review.shown_rows import LABELS, NAMES, PLAIN, PROBS, TABLE, TRUTH, WORST, audit


@pytest.mark.parametrize("form", ["table", "parquet", "csv", "ids"])
def test_shown_columns_come_with_their_rows(form, tmp_path, shrink):
    shrink(500)
    pq.write_table(TABLE, tmp_path / "parquet", row_group_size=700)
    pyarrow.csv.write_csv(TABLE, tmp_path / "csv")
    options = {"id_col": "key", "show_cols": ["text", "size"], "spot_check": 30}
    if form == "ids":
        result = cl_fast.audit(LABELS, PROBS, class_names=NAMES, ids=tmp_path / "parquet", **options)
    else:
        result = audit(TABLE if form == "table" else tmp_path / form, **options)
    result.save(tmp_path / "out")
    for each in (result, cl_fast.load(tmp_path / "out")):
        for table in (each.issues, each.spot_check):
            assert table.column_names == ["row", "id", "text", "size", *PLAIN.issues.column_names[1:]]
            assert table["text"].to_pylist() == [f"text {row}" for row in table["row"].to_pylist()]
        assert each.issues["row"].to_pylist() == WORST
        assert f"k{WORST[0]}: text {WORST[0]} | " in str(each)


def test_shown_columns_of_tags_and_sentences():
    tags, probs, _ = planted_tags(3000, 4)
    issues = cl_fast.audit(
        TABLE.append_column("tags", [tags.tolist()]), probs, task="multilabel", label_col="tags", show_cols="text"
    ).issues
    assert issues["text"].to_pylist() == [f"text {row}" for row in issues["row"].to_pylist()]
    nested = {
        "tags": LABELS.reshape(-1, 5).tolist(),
        "probs": PROBS.reshape(-1, 5, 3).tolist(),
        "text": TABLE["text"][:600],
    }
    issues = cl_fast.audit(pa.table(nested), task="tokens", show_cols="text").issues
    assert issues["text"].to_pylist() == [f"text {row}" for row in issues["sentence"].to_pylist()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"show_cols": "nothing"}, "'nothing'"),
        ({"show_cols": "score"}, "already"),
        ({"spot_check": 5}, "20 or more"),
        ({"spot_check": 10**6}, "limit"),
        ({"max_score": 2}, "max_score"),
        ({"decisions": 3}, "path"),
        ({"spot_check": 50, "task": "tokens"}, "one label each"),
    ],
)
def test_refused_options(options, message):
    with pytest.raises(InputError, match=message):
        audit(**options)


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in str(audit(TABLE.set_column(1, "text", [["\x1b[2J"] * 3000]), show_cols="text"))


def test_showing_the_labels_does_not_change_them():
    table = pa.table({"label": LABELS, "earlier": TRUTH})
    assert np.array_equal(cl_fast.audit(table, PROBS, show_cols="label").mask, PLAIN.mask)

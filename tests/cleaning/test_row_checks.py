"""`clean` refuses data that is not what was audited."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cl_fast
from cl_fast import InputError
from tests.cleaning.keyed_rows import LABELS, PROBS, RESULT, ROWS, TABLE, saved


def reordered(table):
    """Each row changes places with another of its class."""
    order = ROWS.copy()
    for label in range(3):
        order[label == LABELS] = np.roll(ROWS[label == LABELS], 1)
    return table.take(order)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("options", "names", "checked"),
    [
        ({"ids": TABLE["key"].to_pylist()}, {}, "key"),
        ({"ids": ROWS + 1000}, {}, "number"),
        ({"id_col": "key"}, {"key": "uid"}, "uid"),
        ({"show_cols": "text"}, {}, "text"),
        ({"id_col": "key", "decisions": True}, {}, "key"),
        ({"ids": ROWS + 1000, "decisions": True}, {}, "number"),
        ({"show_cols": "text", "decisions": True, "spot_check": 30}, {}, "text"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else value,
)
def test_rows_that_changed_places_within_their_class(options, names, checked, suffix, tmp_path):
    if "decisions" in options:
        (tmp_path / "all.csv").write_text("row,verdict\n" + "".join(f"{row},drop\n" for row in ROWS[RESULT.mask]))
        options = options | {"decisions": tmp_path / "all.csv"}
    result = cl_fast.audit(TABLE, PROBS, label_col="label", **options)
    table = TABLE.rename_columns([names.get(name, name) for name in TABLE.column_names])
    with pytest.raises(InputError, match=f"not the data that was audited.*'{checked}'"):
        cl_fast.clean(saved(reordered(table), tmp_path / f"a.{suffix}"), result, tmp_path / "out")
    cleaned = cl_fast.clean(saved(table, tmp_path / f"a.{suffix}"), result, tmp_path / "out")
    assert (cleaned.n_dropped, cleaned.checked_by) == (RESULT.n_issues, (checked,))


def test_shown_numbers_and_ids_passed_apart(tmp_path):
    result = cl_fast.audit(TABLE, PROBS, label_col="label", show_cols="size")
    with pytest.raises(InputError, match="another value in 'size'"):
        cl_fast.clean(reordered(TABLE), result, tmp_path / "out")
    result = cl_fast.audit(LABELS, PROBS, ids=ROWS)
    with pytest.raises(InputError, match="has the id"):
        cl_fast.clean(LABELS, result, tmp_path / "out", ids=ROWS[::-1])
    with pytest.raises(InputError, match="599 rows"):
        cl_fast.clean(LABELS, result, tmp_path / "out", ids=ROWS[1:])


def test_a_column_that_counts_the_rows_is_not_taken_for_the_ids(tmp_path):
    table = pa.table({"rank": ROWS[::-1], "line": ROWS + 1, "label": LABELS})
    result = cl_fast.audit(LABELS, PROBS, ids=ROWS)
    assert cl_fast.clean(table, result, tmp_path / "out", label_col="label").checked_by == ()


def test_with_nothing_but_position_it_says_so(tmp_path):
    assert "position and label alone" in str(cl_fast.clean(TABLE, RESULT, tmp_path / "out", label_col="label"))


def test_missing_ids_and_labels_as_text(tmp_path):
    ids = np.where(ROWS % 2, np.nan, ROWS)
    result = cl_fast.audit(pa.table({"id": ids, "label": LABELS}), PROBS, id_col="id")
    cl_fast.clean(pa.table({"id": ids, "label": LABELS.astype(str)}), result, tmp_path / "out", action="relabel")
    assert set(pq.read_table(tmp_path / "out")["label"].to_pylist()) == {"0", "1", "2"}

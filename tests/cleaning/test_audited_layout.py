"""`clean` reads a text file as the audit did, by the schema that the result holds."""

import numpy as np
import pytest

import cl_fast
from cl_fast import Csv
from cl_fast._describe.tabular import text
from cl_fast._read.arrow.layouts import KEY_BYTES
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(600, 3)
NAMES = np.array(["cat", "dog", "fox"])


def audit_with(path, lines, layout, **options):
    path.write_text("".join(lines))
    return cl_fast.audit(Csv(path, **layout), PROBS, class_names=NAMES, **options)


@pytest.mark.parametrize("is_saved", [False, True])
def test_the_layout_and_the_columns_are_not_asked_for_again(is_saved, tmp_path, monkeypatch):
    lines = [f"a,b{row};{NAMES[row % 3]};{NAMES[label]}\n" for row, label in enumerate(LABELS)]
    path = tmp_path / "labels.csv"
    result = audit_with(path, lines, {"header": False, "delimiter": ";"}, label_col="2", id_col="0")
    kept = [line for line, is_flagged in zip(lines, result.mask, strict=True) if not is_flagged]
    if is_saved:
        result.save(tmp_path / "result")
        result = tmp_path / "result"

    monkeypatch.setattr(text, "guess_layout", None)
    cleaned = cl_fast.clean(path, result, tmp_path / "out")
    assert 0 < cleaned.n_dropped < len(lines)
    assert (tmp_path / "out" / "labels.csv").read_text() == "".join(kept)


def test_another_file_is_read_for_what_it_is(tmp_path):
    lines = [f"{row};{NAMES[label]}\n" for row, label in enumerate(LABELS)]
    result = audit_with(tmp_path / "labels.csv", lines, {"header": False}, label_col="1")
    other = [f"{NAMES[label]},text {row}\n" for row, label in enumerate(LABELS)]
    (tmp_path / "other.csv").write_text("".join(["label,text\n", *other]))

    cl_fast.clean(tmp_path / "other.csv", result, tmp_path / "out")
    kept = [line for line, is_flagged in zip(other, result.mask, strict=True) if not is_flagged]
    assert (tmp_path / "out" / "other.csv").read_text() == "".join(["label,text\n", *kept])


def test_a_saved_schema_comes_back_whole(tmp_path):
    lines = ["id\tlabel\tnote\n", *(f"r{row}\t{NAMES[label]}\tx\n" for row, label in enumerate(LABELS))]
    result = audit_with(tmp_path / "labels.tsv", lines, {}, id_col="id", show_cols="note")
    result.save(tmp_path / "result")
    schema = cl_fast.load(tmp_path / "result").schema
    assert schema.plain == result.schema.plain
    assert (schema.label_cols, schema.id_col, schema.of_rows.shown) == (("label",), "id", ("note",))
    assert schema.label_layouts[0].dialect.delimiter == "\t"


def test_one_option_overrides_only_itself(tmp_path):
    lines = ["a|b\n", "c|d\n", *(f"r{row}|{NAMES[label]}\n" for row, label in enumerate(LABELS))]
    path = tmp_path / "labels.csv"
    result = audit_with(path, lines, {"header": False, "skip_rows": 2}, label_col="1")
    assert cl_fast.clean(Csv(path, delimiter="|"), result, tmp_path / "out").n_dropped == result.n_issues


def test_a_header_that_changed_past_the_first_bytes_is_read_anew(tmp_path):
    padding = "x" * KEY_BYTES
    rows = [f"0,{NAMES[label]},{NAMES[label]}\n" for label in LABELS]
    path = tmp_path / "labels.csv"
    result = audit_with(path, [f"{padding},label,older\n", *rows], {}, label_col="label")
    path.write_text("".join([f"{padding},older,label\n", *rows]))

    cl_fast.clean(path, result, tmp_path / "out", action="relabel")
    copy = [line.split(",") for line in (tmp_path / "out" / "labels.csv").read_text().splitlines()[1:]]
    assert [older for _, older, _ in copy] == list(NAMES[LABELS])
    assert [older != label for _, older, label in copy] == list(result.mask)

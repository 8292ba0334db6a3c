"""New labels in text are spelt as the file spells its own."""

import numpy as np
import pytest
from support import lib

import cl_fast
from tests.cleaning.named_rows import LABELS, NAMES, PROBS, RELABELLED, RESULT, WORDS, clean, each_action, edited


@each_action
@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"price": "1,443"}, {}),
        ({"price": "1,443"}, {"sep": "\t"}),
        ({"price": 1.5}, {"sep": ";", "decimal": ","}),
        ({"price": 1.5}, {"sep": "\t", "decimal": ","}),
        ({}, {}),
    ],
    ids=str,
)
def test_pandas_reads_text_as_it_read_the_input(columns, options, action, tmp_path):
    pd = lib("pandas")
    pd.DataFrame({"label": WORDS, **columns}).to_csv(tmp_path / "a.csv", index=False, **options)
    frame = pd.read_csv(tmp_path / "a.csv", **options)
    found = pd.read_csv(clean(tmp_path / "a.csv", tmp_path, action) / "a.csv", **options)
    pd.testing.assert_frame_equal(found[frame.columns], edited(frame, action).reset_index(drop=True))
    if action == "annotate":
        np.testing.assert_allclose(found["sample_weight"], RESULT.class_weights[LABELS] * ~RESULT.mask)


@pytest.mark.parametrize(("line", "expected"), [("{n},0{label}\n", "0,03\n"), ("{n}, {label}.0\n", "0, 3.0\n")])
def test_a_class_that_no_row_has_is_spelt_like_the_others(line, expected, tmp_path):
    (tmp_path / "a.csv").write_text("n,label\n" + "".join(line.format(n=n, label=LABELS[n]) for n in range(600)))
    (tmp_path / "decisions.csv").write_text("row,label\n0,3\n")
    result = cl_fast.audit(LABELS, np.pad(PROBS, ((0, 0), (0, 1))))
    cl_fast.clean(tmp_path / "a.csv", result, tmp_path / "out", decisions=tmp_path / "decisions.csv")
    assert (tmp_path / "out" / "a.csv").read_text().splitlines(keepends=True)[1] == expected


def test_each_text_shard_keeps_its_own_spelling(tmp_path):
    (tmp_path / "data").mkdir()
    lines = {"a.csv": "{}, {}\n", "b.csv": "{},{}.0\n"}

    def text(name, labels):
        rows = range(300) if name == "a.csv" else range(300, 600)
        return "n,label\n" + "".join(lines[name].format(row, labels[row]) for row in rows)

    for name in lines:
        (tmp_path / "data" / name).write_text(text(name, LABELS))
    out = clean(tmp_path / "data", tmp_path, "relabel")
    for name in lines:
        assert (out / name).read_text() == text(name, [NAMES.index(word) for word in RELABELLED])

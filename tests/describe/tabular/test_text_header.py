"""The guess whether text has a header, and `Csv`, which settles what cannot be guessed."""

import numpy as np
import pytest
from support import cli, lib

import cl_fast
from cl_fast import Csv, InputError
from tests.describe.tabular.text_rows import EXPECTED, LABELS, PROBS, scored


def renamed(labels, name, row=0):
    """Names for the classes, with this one for the class of a row."""
    names = ["ant", "bee", "cat"]
    names[labels[row]] = name
    return names


@pytest.mark.parametrize("name", ["target", "image", "file", "name", "label"])
def test_a_first_label_that_is_named_like_a_heading(name, write):
    names = renamed(LABELS, name)
    rows = scored(np.array(names)[LABELS])
    for header in (None, f"{name},p0,p1,p2", "# y,p0,p1,p2", f"{name},0,1,2"):
        result = cl_fast.audit(write(rows, header), class_names=names)
        assert np.array_equal(result.mask, EXPECTED)


def test_a_bad_cell_does_not_make_the_first_row_a_header(write):
    names = renamed(LABELS, "target")
    rows = scored(np.array(names)[LABELS])
    rows[0][1] = "#DIV/0!"
    with pytest.raises(InputError, match="'#DIV/0!', which is not a number"):
        cl_fast.audit(write(rows), class_names=names)


def test_a_line_that_could_be_either_is_asked_about(write):
    names = renamed(LABELS, "target")
    path = write(zip(np.array(names)[LABELS], (f"text {row}" for row in range(300)), strict=True))
    with pytest.raises(InputError, match=r"Line 1 .* header or a row.*Csv\(path, header=False\)"):
        cl_fast.audit(path, PROBS, class_names=names)
    result = cl_fast.audit(Csv(path, header=False), PROBS, class_names=names, label_col="0")
    assert np.array_equal(result.mask, EXPECTED)
    np.save(probs := path.with_name("p.npy"), PROBS)
    path.with_name("names.txt").write_text("\n".join(names))
    arguments = "audit", "--labels", path, "--probs", probs, "--class-names", path.with_name("names.txt")
    assert "Pass --header or --no-header" in cli(*arguments, code=2).stderr
    out = path.with_name("out")
    assert f"{EXPECTED.sum()} of 300" in cli(*arguments, "--no-header", "--label-col", "0", "--out", out).stdout
    cli("clean", out, "--data", path, "--no-header", "--label-col", "0", "--out", path.with_name("cleaned"))
    assert len((path.with_name("cleaned") / "a.csv").read_text().splitlines()) == 300 - EXPECTED.sum()


def test_csv_overrides_each_guess(write):
    rows = [[str(cell).replace(".", ",") for cell in row] for row in scored(LABELS)]
    path = write(rows, 'label:"and so:on\n\n1:2:3:4', delimiter=":")
    options = {"delimiter": ":", "skip_rows": 3, "header": False, "decimal": ","}
    result = cl_fast.audit(Csv(path, **options), label_col="0")
    assert np.array_equal(result.mask, EXPECTED)
    assert "from line 4" in str(result)
    with_header = Csv(path, **options | {"skip_rows": 2, "header": True})
    assert np.array_equal(cl_fast.audit(with_header, label_col="1", class_names=[0, 1, 2]).mask, EXPECTED)


@pytest.mark.parametrize("options", [{"delimiter": "::"}, {"header": 0}, {"skip_rows": -1}, {"decimal": ";"}])
def test_csv_refuses_other_values(options):
    with pytest.raises(InputError, match="not valid"):
        Csv("a.csv", **options)


def test_the_case_of_a_column_does_not_count(write, tmp_path):
    path = write(scored(range(300), LABELS, ["x"] * 300), "ID,Kind,Text,P0,P1,P2")
    options = {"label_col": "kind", "id_col": "id", "show_cols": "text", "probs_col": ["p0", "p1", "p2"]}
    result = cl_fast.audit(path, **options)
    assert np.array_equal(result.mask, EXPECTED)
    assert cl_fast.clean(path, result, tmp_path / "out", label_col="kind").n_dropped == EXPECTED.sum()
    frame = lib("pandas").DataFrame({"label": LABELS, "LABEL": LABELS * 0, "p": list(PROBS)})
    assert np.array_equal(cl_fast.audit(frame, label_col="label").mask, EXPECTED)

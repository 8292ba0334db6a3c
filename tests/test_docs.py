"""Runs the Python examples of each page, in order, as one script, and checks what they print.

A `text` block right after an example is what it prints, where `...` stands for anything. Without one it prints nothing.
"""

import doctest
import importlib.util
import re
import shutil
import sys
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pytest
from support import EVAL, ROOT, cli, lib, outside, python

import cl_fast

PAGES = [ROOT / "README.md", ROOT / "benchmarks" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)
NUMBER = re.compile(r"(\d+(?:[.,]\d+)*)")
END_OF_EXAMPLE = "--- end of example ---"


class Example(NamedTuple):
    code: str
    shown: str


def examples(page):
    return [Example(*found) for found in EXAMPLE.findall(page.read_text(encoding="utf-8"))]


def agrees(shown, printed):
    return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.DONT_ACCEPT_TRUE_FOR_1)


def agrees_but_for_last_digits(shown, printed):
    """Return whether the words are the same, and no number is off by more than one in its last digit."""
    if re.sub(r"\d", "0", shown) != re.sub(r"\d", "0", printed):
        return False
    numbers = ([int(re.sub(r"\D", "", each)) for each in NUMBER.findall(text)] for text in (shown, printed))
    return all(abs(one - other) <= 1 for one, other in zip(*numbers, strict=True))


@pytest.fixture
def folder(tmp_path):
    """Holds the files that the examples name."""
    cli("examples", tmp_path)
    return tmp_path


def write_banking77(folder):
    """As its makers' repository has it."""
    rows = lib("pandas").read_csv(outside(EVAL / "banking77") / "rows.csv").rename(columns={"label": "category"})
    for split, part in rows.groupby("split"):
        part[["text", "category"]].to_csv(folder / f"{split}.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples(page, folder):
    code = "".join(f"{example.code}print({END_OF_EXAMPLE!r})\n" for example in examples(page))
    needs = {"pyspark": "pyspark", "distributed": "dask", "jinja2": ".report(", "sentence_transformers": "Transformer("}
    for module, sign in needs.items():
        if sign in code and not importlib.util.find_spec(module):
            pytest.skip(f"needs {module}")
    if "pyspark" in code and not shutil.which("java"):
        pytest.skip("needs Java 17")
    if page.name == "tutorial.md":
        write_banking77(folder)
    (folder / "example.py").write_text(code, encoding="utf-8")
    spark = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "OMP_NUM_THREADS": "1"}
    printed = python(
        "example.py", cwd=folder, PYSPARK_SUBMIT_ARGS="--conf spark.ui.enabled=false pyspark-shell", **spark
    )
    # The tutorial's embeddings come from a neural network, whose last bits depend on the CPU.
    compare = agrees_but_for_last_digits if page.name == "tutorial.md" else agrees
    outputs = printed.split(f"{END_OF_EXAMPLE}\n")[:-1]
    for example, output in zip(examples(page), outputs, strict=True):
        assert compare(example.shown, output), f"{example.code}\nprints\n{output}\nbut the page shows\n{example.shown}"


@pytest.mark.parametrize("compare", [agrees, agrees_but_for_last_digits])
def test_a_wrong_number_or_word_is_noticed(compare):
    shown = "383 of 3,000 rows (12.8%)\n"
    assert compare(shown, shown)
    for right, wrong in [("383", "385"), ("3,000", "4,000"), ("12.8", "1.28"), ("rows", "tags")]:
        assert not compare(shown, shown.replace(right, wrong))
    assert not compare("", shown)


def test_each_line_of_the_inputs_table(folder, monkeypatch):
    import pandas
    import scipy.sparse

    monkeypatch.chdir(folder)
    labels, probs, names = np.load("labels.npy"), np.load("pred_probs.npy"), ["cat", "dog", "fox"]
    classes = np.argsort(-probs, axis=1)[:, :2]
    known = {"audit": cl_fast.audit, "labels": labels, "probs": probs, "np": np, "pyarrow": pa, "scipy": scipy}
    known |= {"frame": pandas.DataFrame(probs, columns=names), "words": np.array(names)[labels], "paths": range(3000)}
    known |= {"classes": classes, "top": np.take_along_axis(probs, classes, 1)}
    known["pairs"] = [
        [{"label": name, "score": p} for name, p in zip(names, row, strict=True)] for row in probs.tolist()
    ]
    importlib.import_module("pyarrow.dataset")
    lines = re.findall(r"\| `(audit\(.*?\))` \|", (ROOT / "docs" / "inputs.md").read_text(encoding="utf-8"))
    assert len(lines) > 12
    for line in lines:
        assert eval(line, known).n_issues > 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []

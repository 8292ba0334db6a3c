"""Runs the Python examples of each page, in order, as one script."""

import importlib.util
import re
import shutil
import sys
from difflib import SequenceMatcher

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pytest
from support import EVAL, ROOT, cli, lib, outside, python

import cl_fast

PAGES = [ROOT / "README.md", ROOT / "benchmarks" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))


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
    code = examples(page)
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
    assert printed
    if page.name == "tutorial.md":  # another CPU may move a last digit
        shown = "".join(re.findall(r"^```text\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))
        assert SequenceMatcher(None, printed, shown, autojunk=False).ratio() > 0.9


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

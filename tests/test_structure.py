"""What users see of the package, and the rules for its inside."""

import ast
import inspect
import pkgutil
import re
from collections import Counter
from typing import get_args

import pytest
from public_names import PUBLIC_MODULES, public_names
from support import ROOT, lib, python

import cl_fast
from cl_fast._methods import METHODS
from cl_fast._options import InputKeywords, MethodName


def test_imports_keep_to_their_contracts():
    lib("importlinter")
    code = "import sys; from importlinter import cli; sys.exit(cli.lint_imports(no_cache=True))"
    assert " 0 broken" in python("-c", code, cwd=ROOT)


def test_the_top_level_shows_only_what_users_import():
    modules = {module.name for module in pkgutil.iter_modules(cl_fast.__path__) if not module.name.startswith("_")}
    assert modules == {"classification", "count", "dask", "dataset", "experimental", "filter", "rank", "spark"} | {
        "multilabel_classification",
        "segmentation",
        "token_classification",
    }
    assert all(getattr(cl_fast, name) for name in dir(cl_fast))


def test_the_signatures_of_public_functions_can_be_inspected():
    """Python evaluates the annotations here, and fails on a name that was imported only for type checking."""
    lib("sklearn")
    modules = ["count", "dataset", "filter", "rank", "classification", "multilabel_classification.dataset"]
    for module in (cl_fast, *(lib(f"cl_fast.{name}") for name in modules)):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__.startswith("cl_fast"):
                assert inspect.signature(function).return_annotation is not inspect.Signature.empty


def test_tables_and_their_types_agree():
    assert tuple(METHODS) == get_args(MethodName)
    assert set(InputKeywords.__annotations__) <= set(inspect.signature(cl_fast.audit).parameters)


@pytest.mark.parametrize(("module", "needs"), [("_audit", "numba"), ("dask", "distributed"), ("spark", "pyspark")])
def test_each_audit_spells_out_and_documents_its_keywords(module, needs):
    lib(needs)
    audit, local = lib(f"cl_fast.{module}").audit, inspect.signature(cl_fast.audit).parameters
    parameters = inspect.signature(audit).parameters
    assert set(re.findall(r"^(\w+) : ", inspect.getdoc(audit), re.M)) == set(parameters)
    assert set(local) - set(parameters) <= {"labels", "progress"}
    assert all(each.default == local[name].default for name, each in parameters.items() if name in local)


@pytest.mark.slow
def test_mypy_rejects_wrong_keywords(tmp_path):
    calls = ['method="both", top=3', 'methd="both"', 'top="many"', 'method="bth"']
    lines = ["import cl_fast", *(f'cl_fast.audit("a", "b", {call})' for call in calls)]
    (tmp_path / "user.py").write_text("\n".join(lines))
    arguments = ["--config-file", str(ROOT / "pyproject.toml"), "--cache-dir", str(tmp_path), str(tmp_path / "user.py")]
    lib("mypy")
    printed = python("-c", f"from mypy import api; print(api.run({arguments})[0])", cwd=ROOT)
    assert re.findall(r"user.py:(\d): error", printed) == ["3", "4", "5"]


def nodes(kind):
    """Yield each syntax node of this kind in the package, with its file and line."""
    for path in sorted((ROOT / "cl_fast").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, kind):
                yield node, f"{path.relative_to(ROOT)}:{node.lineno}"


def test_few_types_are_any():
    assert sum(node.id == "Any" for node, _ in nodes(ast.Name)) <= 80


def sets_several_at_once(target, value):
    """Return whether an assignment has the form `a, b = x, y`, and is not a swap."""
    if not isinstance(target, ast.Tuple) or not isinstance(value, ast.Tuple):
        return False
    return sorted(map(ast.unparse, target.elts)) != sorted(map(ast.unparse, value.elts))


def test_each_assignment_sets_one_thing():
    places = [
        place
        for node, place in nodes(ast.Assign)
        if len(node.targets) > 1 or sets_several_at_once(node.targets[0], node.value)
    ]
    assert not places, "\n".join(places)


def test_no_two_classes_share_a_name():
    classes = [(node.name, place) for node, place in nodes(ast.ClassDef)]
    counts = Counter(name for name, _ in classes)
    shared = sorted(f"{name} in {place}" for name, place in classes if counts[name] > 1)
    assert not shared, "\n".join(shared)


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_public_functions_document_what_they_return_and_give_examples(module_name):
    missing = []
    for name, value in public_names(module_name).items():
        if inspect.isfunction(value):
            needed = {"Examples"}
            if inspect.signature(value).return_annotation not in (None, "None"):
                needed.add("Returns")
            sections = re.findall(r"^(\w+)\n-+$", inspect.getdoc(value) or "", re.M)
            missing += [f"{name} lacks {section}" for section in sorted(needed.difference(sections))]
    assert not missing, "\n".join(missing)

"""Runs the examples in the docstrings of the public names, each with `cl_fast` and `np` and in an empty folder."""

import doctest
import importlib
import inspect
import tempfile

import numpy as np
import pytest
from public_names import PUBLIC_MODULES, public_names

import cl_fast


def docstrings(module_name):
    """Yield the name and the docstring of a module, of its public names, and of their public members."""
    for name, value in public_names(module_name).items():
        yield name, value.__doc__
        if inspect.isclass(value):
            for owner in value.__mro__:
                if owner.__module__.startswith("cl_fast"):
                    members = (each for each in vars(owner) if not each.startswith("_"))
                    yield from ((f"{name}.{each}", getattr(owner, each).__doc__) for each in members)
    yield module_name, importlib.import_module(module_name).__doc__


@pytest.mark.parametrize("module_name", PUBLIC_MODULES)
def test_docstring_examples(module_name, tmp_path, monkeypatch):
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failures = []
    for name, docstring in docstrings(module_name):
        monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
        examples = doctest.DocTestParser().get_doctest(docstring or "", {"cl_fast": cl_fast, "np": np}, name, None, 0)
        runner.run(examples, out=failures.append)
    assert not failures, "".join(failures)

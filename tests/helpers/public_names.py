"""The modules that users import, and the functions and classes that those offer."""

import importlib
import inspect

from support import ROOT, lib

EXTRAS = {"cl_fast.classification": "sklearn", "cl_fast.dask": "distributed", "cl_fast.spark": "pyspark"}
EXTRAS |= dict.fromkeys(["cl_fast.dataset", "cl_fast.multilabel_classification.dataset"], "pandas")


def _public_modules():
    for path in ROOT.glob("cl_fast/**/*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        if "._" not in name:
            yield name


PUBLIC_MODULES = sorted(_public_modules())


def public_names(module_name):
    """Return a module's public functions and classes by name, or skip the test if the module needs a missing extra."""
    if module_name in EXTRAS:
        lib(EXTRAS[module_name])
    module = importlib.import_module(module_name)
    if hasattr(module, "__all__"):
        names = module.__all__
    else:
        own = [name for name, value in vars(module).items() if getattr(value, "__module__", None) == module_name]
        names = [name for name in own if not name.startswith("_")]
    values = {name: getattr(module, name) for name in names}
    return {name: value for name, value in values.items() if inspect.isfunction(value) or inspect.isclass(value)}

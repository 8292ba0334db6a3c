"""Imports the modules of a folder on first use."""

import pkgutil
import sys
from collections.abc import Callable

import lazy_loader


def import_on_first_use(package: str, names: dict[str, list[str]] | None = None) -> Callable[[str], object]:
    """Return a `__getattr__` for a package, which gives its modules, and the `names` that some of those define.

    `lazy_loader.attach_stub` would not do, as it cannot read a package that was shipped to a cluster as a zip file.
    """
    modules = [module.name for module in pkgutil.iter_modules(sys.modules[package].__path__)]
    get_attribute, _, _ = lazy_loader.attach(package, modules, names)
    return get_attribute

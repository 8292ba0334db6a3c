"""The `cl-fast` command. Its actions are imported on first use, so that `--help` does not wait for Numba."""

from typing import TYPE_CHECKING

from .._lazy import import_on_first_use

if TYPE_CHECKING:
    from . import actions, warm_up  # noqa: F401
else:
    __getattr__ = import_on_first_use(__name__)

"""The `cl-fast` command. Its actions are imported on first use, so that `--help` does not wait for Numba."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from . import actions, warm_up  # noqa: F401
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["actions", "warm_up"])

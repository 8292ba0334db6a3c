"""What stands behind the functions under cleanlab's names. `folds` needs an extra, so it is imported on first use."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from . import folds, health  # noqa: F401
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["folds", "health"])

"""The HTML report. It needs an extra, so it is imported on first use."""

from typing import TYPE_CHECKING

from .._lazy import import_on_first_use

if TYPE_CHECKING:
    from . import page  # noqa: F401
else:
    __getattr__ = import_on_first_use(__name__)

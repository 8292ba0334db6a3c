"""The issues, the mask and the scores of an audit. They need pyarrow, and are imported on first use."""

from typing import TYPE_CHECKING

from .._lazy import import_on_first_use

if TYPE_CHECKING:
    from . import group_tables, local, regions, tables  # noqa: F401
else:
    __getattr__ = import_on_first_use(__name__)

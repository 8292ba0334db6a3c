"""The guesses about tables. They need pyarrow, and are imported on first use."""

from typing import TYPE_CHECKING

from ..._lazy import import_on_first_use

if TYPE_CHECKING:
    from . import columns, datasets, structs, tag_columns, text  # noqa: F401
else:
    __getattr__ = import_on_first_use(__name__)

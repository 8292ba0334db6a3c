"""The readers that need pyarrow. They are imported on first use, so that arrays and `.npy` files never wait for it."""

from typing import TYPE_CHECKING

from ..._lazy import import_on_first_use

if TYPE_CHECKING:
    from . import columns, frames, hub, ids, ipc, json_lines, layouts, nested, parquet, structs, tables, text, values  # noqa: F401
else:
    __getattr__ = import_on_first_use(__name__)

"""The readers that need pyarrow. They are imported on first use, so that arrays and `.npy` files never wait for it."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from . import columns, frames, hub, ids, ipc, json_lines, nested, parquet, structs, tables, text, values  # noqa: F401
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__,
        [
            "columns",
            "frames",
            "hub",
            "ids",
            "ipc",
            "json_lines",
            "nested",
            "parquet",
            "structs",
            "tables",
            "text",
            "values",
        ],
    )

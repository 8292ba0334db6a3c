"""The guesses about tables. They need pyarrow, and are imported on first use."""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from . import columns, datasets, structs, tag_columns, text  # noqa: F401
else:
    __getattr__, __dir__, __all__ = lazy_loader.attach(
        __name__, ["columns", "datasets", "structs", "tag_columns", "text"]
    )

"""Reads a data set of Hugging Face's `datasets`."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from .tables import Batches, Table


class HubTable(Table):
    """A `Dataset`, read by its own slices. Those follow what `shuffle`, `filter` and `select` have left."""

    def __init__(self, dataset: Any, name: str) -> None:
        self._dataset = dataset.with_format("arrow")
        self.name = name
        self.n_rows = len(dataset)
        self.schema = dataset.features.arrow_schema

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        chosen = self._dataset.select_columns(columns)
        for start in range(row, self.n_rows, size):
            yield start, chosen[start : start + size].select(columns)


def class_label_names(schema: pa.Schema, column: str) -> list[str] | None:
    """Return the class names of a column of `ClassLabel`s or of lists of them, and None for any other column.

    The library notes them in the schema of whatever it writes.
    """
    with suppress(KeyError, TypeError, ValueError):
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]
        # A list is noted as [item] or as {"feature": item}.
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return [str(name) for name in feature["names"]]
    return None

"""Reads a data set of Hugging Face's `datasets`."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from .tables import Batches, Table


class HubTable(Table):
    """The library's own slices follow what `shuffle`, `filter` and `select` have left."""

    def __init__(self, dataset: Any, name: str) -> None:
        self._dataset = dataset.with_format("arrow")
        self.name, self.n_rows, self.schema = name, len(dataset), dataset.features.arrow_schema

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        chosen = self._dataset.select_columns(columns)
        for start in range(row, self.n_rows, size):
            yield start, chosen[start : start + size].select(columns)


def class_label_names(schema: pa.Schema, column: str) -> list[str] | None:
    """Of a `ClassLabel` or a list of them. The library notes them in the schema of whatever it writes."""
    with suppress(KeyError, TypeError, ValueError):
        feature = json.loads(schema.metadata[b"huggingface"])["info"]["features"][column]
        feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        return [str(name) for name in feature["names"]]
    return None

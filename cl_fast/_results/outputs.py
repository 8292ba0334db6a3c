"""The result's Arrow tables."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from .._kernels import rules
from .._options import Label
from .._reduce.counts import Counts, ratio

BATCH_ROWS = 1 << 20


def wrap(values: np.ndarray) -> pa.Array:
    """Unlike `pyarrow.array`, this does not import pandas, which would take longer than a small audit."""
    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _table(columns: Mapping[str, np.ndarray | pa.Array]) -> pa.Table:
    arrays = [wrap(column) if isinstance(column, np.ndarray) else column for column in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


class Labels:
    """Column numbers as the user's labels, and back."""

    def __init__(self, names: list[Label] | None) -> None:
        self._names = None if names is None else pa.array(names)

    def __call__(self, classes: np.ndarray) -> pa.Array:
        numbers = wrap(classes.astype(np.int64, copy=False))
        return numbers if self._names is None else self._names.take(numbers)

    def classes(self, labels: pa.ChunkedArray) -> np.ndarray:
        import pyarrow.compute as pc  # slow to import, and only loading needs it

        return np.asarray(labels if self._names is None else pc.index_in(labels, self._names)).astype(np.int64)


def issue_table(
    issues: np.ndarray, order: np.ndarray, labels: Labels, ids: pa.Array | None, n_threads: int
) -> pa.Table:
    """The issues at `order`. `ids` are those of the table's rows."""
    integers, floats = np.empty((3, len(order)), np.int64), np.empty((3, len(order)))
    rules.spread_issues.across(n_threads, issues, order, integers, floats)
    columns = {"row": integers[0]} | ({} if ids is None else {"id": ids})
    columns |= {"given_label": labels(integers[1]), "suggested_label": labels(integers[2])}
    return _table(columns | dict(zip(("given_prob", "suggested_prob", "score"), floats, strict=True)))


def batches_of(order: np.ndarray) -> Iterator[np.ndarray]:
    """One at least, so that no issues still make a table."""
    return (order[start : start + BATCH_ROWS] for start in range(0, max(len(order), 1), BATCH_ROWS))


def class_table(counts: Counts, thresholds: np.ndarray, issues: np.ndarray, labels: Labels) -> pa.Table:
    sizes, true_sizes = counts.given_sizes, counts.true_sizes
    return _table(
        {
            "label": labels(np.arange(len(sizes))),
            "size": sizes,
            "threshold": thresholds,
            "issues": issues,
            "estimated_errors": sizes - counts.diagonal,
            "true_size": true_sizes,
            "given_noise_rate": ratio(sizes - counts.diagonal, sizes),
            "true_noise_rate": ratio(true_sizes - counts.diagonal, true_sizes),
            "weight": counts.class_weights,
        }
    )


def pair_table(counts: Counts, labels: Labels) -> pa.Table:
    order = counts.largest_cells
    given, true, cells = counts.labels[order], counts.columns[order], counts.cells[order]
    return _table(
        {
            "given_label": labels(given),
            "true_label": labels(true),
            "count": cells,
            "rate": ratio(cells, counts.given_sizes[given]),
            "reverse_count": counts.at(true, given),
        }
    )


def counts_from(classes: pa.Table, pairs: pa.Table, labels: Labels) -> Counts:
    given, true = labels.classes(pairs["given_label"]), labels.classes(pairs["true_label"])
    order = np.lexsort((true, given))
    diagonal = classes["size"].to_numpy() - classes["estimated_errors"].to_numpy()
    return Counts(diagonal, given[order], true[order], pairs["count"].to_numpy()[order])

"""The result's Arrow tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._kernels import rules
from .._options import Label
from .._read.overview import Overview
from .._reduce.counts import Counts, ratio

BATCH_ROWS = 1 << 20  # in each of the tables that issues are streamed in

# The columns that annotate the user's own table.
FLAG = "is_label_issue"
SCORE = "label_score"
SUGGESTION = "suggested_label"
WEIGHT = "sample_weight"


def wrap(values: np.ndarray) -> pa.Array:
    """Return NumPy numbers as an Arrow array. `pyarrow.array` would import pandas, which outlasts a small audit."""
    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def table_of(columns: Mapping[str, np.ndarray | pa.Array]) -> pa.Table:
    """Return a table of NumPy or Arrow columns, without importing pandas."""
    arrays = [wrap(column) if isinstance(column, np.ndarray) else column for column in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


class LabelNames:
    """Converts column numbers to the user's labels, and back."""

    def __init__(self, names: list[Label] | None) -> None:
        self._names = None if names is None else pa.array(names)

    def labels(self, classes: np.ndarray, is_null: np.ndarray | None = None) -> pa.Array:
        """Return the label of each column number, or null where `is_null` says so."""
        classes = classes.astype(np.int64, copy=False)
        numbers = wrap(classes) if is_null is None else pa.array(classes, mask=is_null)
        return numbers if self._names is None else self._names.take(numbers)

    def classes(self, labels: pa.ChunkedArray) -> np.ndarray:
        """Return the column of each label, and -1 for null."""
        import pyarrow.compute as pc  # slow to import, and only loading needs it

        columns = labels if self._names is None else pc.index_in(labels, self._names)
        if columns.null_count:
            columns = columns.fill_null(-1)
        return np.asarray(columns).astype(np.int64, copy=False)


class IssueFields(NamedTuple):
    """What some issues say of their rows, with an array for each field. Classes are those of the flat rows."""

    given: np.ndarray
    suggested: np.ndarray
    given_prob: np.ndarray
    suggested_prob: np.ndarray


def issue_table(
    issues: np.ndarray,
    order: np.ndarray,
    names: LabelNames,
    details: Mapping[str, pa.Array],
    overview: Overview,
    n_threads: int,
) -> pa.Table:
    """Return the issues at the places in `order` as users get them. `details` are more columns of those rows."""
    integers = np.empty((3, len(order)), np.int64)
    floats = np.empty((3, len(order)))
    rules.spread_issues.across(n_threads, issues, order, integers, floats)
    rows, given, suggested = integers
    given_prob, suggested_prob, score = floats
    if overview.rows_together > 1:
        rows //= overview.rows_together
    findings = overview.task.issue_columns(IssueFields(given, suggested, given_prob, suggested_prob), names)
    return table_of({"row": rows, **details, **findings, "score": score})


def texts_at(texts: Sequence[str], places: np.ndarray) -> pa.Array:
    """Return a column with one of a few ASCII texts in each row. `pyarrow.array` would import pandas."""
    offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
    choices = pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer("".join(texts).encode()))
    return choices.take(wrap(places))


def issue_order(columns: Collection[str]) -> list[str]:
    """Return those of a table's columns by which its issues are sorted."""
    return [name for name in ("score", "row", "column") if name in columns]


def batch_spans(n_rows: int) -> Iterator[range]:
    """Yield the rows of each batch. There is one at least, so that no issues still make a table."""
    for start in range(0, max(n_rows, 1), BATCH_ROWS):
        yield range(start, min(start + BATCH_ROWS, n_rows))


def batches_of(values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield an array in one batch or more."""
    return (values[span.start : span.stop] for span in batch_spans(len(values)))


class ClassStatistics(NamedTuple):
    """What the tables of classes and of their pairs are made from."""

    counts: Counts  # the calibrated joint
    thresholds: np.ndarray
    issues: np.ndarray  # how many each class has


def class_table(statistics: ClassStatistics, names: LabelNames) -> pa.Table:
    """Return a row for each class, in column order."""
    counts = statistics.counts
    sizes = counts.given_sizes
    true_sizes = counts.true_sizes
    return table_of(
        {
            "label": names.labels(np.arange(len(sizes))),
            "size": sizes,
            "threshold": statistics.thresholds,
            "issues": statistics.issues,
            "estimated_errors": sizes - counts.diagonal,
            "true_size": true_sizes,
            "given_noise_rate": ratio(sizes - counts.diagonal, sizes),
            "true_noise_rate": ratio(true_sizes - counts.diagonal, true_sizes),
            "weight": counts.class_weights,
        }
    )


def pair_table(counts: Counts, order: np.ndarray, names: LabelNames) -> pa.Table:
    """Return a row for each of the joint's off-diagonal cells at the places in `order`."""
    given = counts.labels[order]
    true = counts.columns[order]
    cells = counts.cells[order]
    return table_of(
        {
            "given_label": names.labels(given),
            "true_label": names.labels(true),
            "count": cells,
            "rate": ratio(cells, counts.given_sizes[given]),
            "reverse_count": counts.at(true, given),
        }
    )


def read_statistics(classes: pa.Table, pairs: pa.Table, names: LabelNames) -> ClassStatistics:
    """Return what `class_table` and `pair_table` were given."""
    given = names.classes(pairs["given_label"])
    true = names.classes(pairs["true_label"])
    order = np.lexsort((true, given))
    diagonal = classes["size"].to_numpy() - classes["estimated_errors"].to_numpy()
    counts = Counts(diagonal, given[order], true[order], pairs["count"].to_numpy()[order])
    return ClassStatistics(counts, classes["threshold"].to_numpy().copy(), classes["issues"].to_numpy())

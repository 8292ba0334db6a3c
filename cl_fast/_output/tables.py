"""The result's Arrow tables."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa

from .._kernels import rules
from .._options import Label
from .._reduce.counts import Counts, ratio
from .._reduce.tag_counts import TagCounts

BATCH_ROWS = 1 << 20
# The columns that annotate the user's own table.
FLAG, SCORE, SUGGESTION, WEIGHT = "is_label_issue", "label_score", "suggested_label", "sample_weight"
PROBLEMS = ("missing", "spurious")  # of a tag that a row does not have, and of one that it has


def wrap(values: np.ndarray) -> pa.Array:
    """Unlike `pyarrow.array`, this does not import pandas, which would take longer than a small audit."""
    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def table_of(columns: Mapping[str, np.ndarray | pa.Array]) -> pa.Table:
    arrays = [wrap(column) if isinstance(column, np.ndarray) else column for column in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


class Labels:
    """Column numbers as the user's labels, and back."""

    def __init__(self, names: list[Label] | None) -> None:
        self._names = None if names is None else pa.array(names)

    def __call__(self, classes: np.ndarray, is_null: np.ndarray | None = None) -> pa.Array:
        classes = classes.astype(np.int64, copy=False)
        numbers = wrap(classes) if is_null is None else pa.array(classes, mask=is_null)
        return numbers if self._names is None else self._names.take(numbers)

    def classes(self, labels: pa.ChunkedArray) -> np.ndarray:
        """Return the column of each label, and -1 for null."""
        import pyarrow.compute as pc  # slow to import, and only loading needs it

        columns = labels if self._names is None else pc.index_in(labels, self._names)
        return np.asarray(columns.fill_null(-1) if columns.null_count else columns).astype(np.int64, copy=False)


def issue_table(
    issues: np.ndarray, order: np.ndarray, labels: Labels, details: Mapping[str, pa.Array], n_tags: int, n_threads: int
) -> pa.Table:
    """The issues at `order`. `details` are columns of the table's rows."""
    integers, floats = np.empty((3, len(order)), np.int64), np.empty((3, len(order)))
    rules.spread_issues.across(n_threads, issues, order, integers, floats)
    (rows, given, suggested), (given_prob, suggested_prob, score) = integers, floats
    if n_tags:
        tags, has_tag = given >> 1, given & 1
        columns = {"tag": labels(tags), "column": tags, "problem": _problems(has_tag)}
        columns |= {"tag_prob": np.where(has_tag, given_prob, suggested_prob)}
        return table_of({"row": rows // n_tags, **details, **columns, "score": score})
    columns = {"given_label": labels(given), "suggested_label": labels(suggested)}
    columns |= {"given_prob": given_prob, "suggested_prob": suggested_prob}
    return table_of({"row": rows, **details, **columns, "score": score})


def _problems(has_tag: np.ndarray) -> pa.Array:
    offsets, text = np.cumsum([0, *map(len, PROBLEMS)], dtype=np.int32), "".join(PROBLEMS).encode()
    return pa.StringArray.from_buffers(len(PROBLEMS), pa.py_buffer(offsets), pa.py_buffer(text)).take(wrap(has_tag))


def issue_order(columns: Collection[str]) -> list[str]:
    """What a table of issues is sorted by."""
    return [name for name in ("score", "row", "column") if name in columns]


def batches_of(order: np.ndarray) -> Iterator[np.ndarray]:
    """One at least, so that no issues still make a table."""
    return (order[start : start + BATCH_ROWS] for start in range(0, max(len(order), 1), BATCH_ROWS))


def _tag_table(counts: TagCounts, thresholds: np.ndarray, issues: np.ndarray, labels: Labels) -> pa.Table:
    sizes, flagged, errors = map(counts.by_class, (counts.given_sizes, issues, counts.given_sizes - counts.diagonal))
    return table_of(
        {
            "label": labels(np.arange(len(sizes))),
            "size": sizes[:, 1],
            "absent_size": sizes[:, 0],
            "threshold": thresholds[:, 1],
            "absent_threshold": thresholds[:, 0],
            "issues": flagged.sum(axis=1),
            "missing": flagged[:, 0],
            "spurious": flagged[:, 1],
            "estimated_missing": errors[:, 0],
            "estimated_spurious": errors[:, 1],
        }
    )


def class_table(counts: Counts, thresholds: np.ndarray, issues: np.ndarray, labels: Labels) -> pa.Table:
    if isinstance(counts, TagCounts):
        return _tag_table(counts, thresholds, issues, labels)
    sizes, true_sizes = counts.given_sizes, counts.true_sizes
    return table_of(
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
    order = counts.largest_cells[: 0 if isinstance(counts, TagCounts) else None]  # no tag is taken for another
    given, true, cells = counts.labels[order], counts.columns[order], counts.cells[order]
    return table_of(
        {
            "given_label": labels(given),
            "true_label": labels(true),
            "count": cells,
            "rate": ratio(cells, counts.given_sizes[given]),
            "reverse_count": counts.at(true, given),
        }
    )


def read_tables(classes: pa.Table, pairs: pa.Table, labels: Labels) -> tuple[Counts, np.ndarray, np.ndarray]:
    """The joint, the thresholds and each class's issues that the two tables were made from."""

    def columns(*names: str) -> np.ndarray:
        return np.stack([classes[name].to_numpy() for name in names], axis=-1)

    if "missing" in classes.column_names:
        sizes, errors = columns("absent_size", "size"), columns("estimated_missing", "estimated_spurious")
        tables = np.where(np.eye(2, dtype=bool), (sizes - errors)[:, :, None], errors[:, :, None])
        thresholds, issues = columns("absent_threshold", "threshold"), columns("missing", "spurious")
        return TagCounts.from_tables(tables), thresholds, issues.reshape(-1)
    given, true = labels.classes(pairs["given_label"]), labels.classes(pairs["true_label"])
    order = np.lexsort((true, given))
    diagonal = classes["size"].to_numpy() - classes["estimated_errors"].to_numpy()
    counts = Counts(diagonal, given[order], true[order], pairs["count"].to_numpy()[order])
    return counts, classes["threshold"].to_numpy().copy(), classes["issues"].to_numpy()

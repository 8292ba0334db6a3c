"""Compares the data with all that the result knows of its rows, and refuses data that is not what was audited."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._errors import InputError
from .._map.examples import id_text
from .._read.arrow.hashes import text_hashes
from .._read.arrow.ids import as_ids, differ
from .._read.arrow.values import is_text, storage_type
from .._read.parts import NULLS
from .._result.result import Result
from .._review.verdicts import NO_CLASS
from .job import Batch, Job

CHECKED_LISTS = 1000  # rows of tags or sentences in each batch; they are looked at one by one
TEXT = "text"


def not_audited_error(cause: str, advice: str = "Pass the same rows, in the same order.") -> InputError:
    return InputError(f"This is not the data that was audited: {cause}. {advice}")


def require_row_count(n_rows: int, result: Result) -> None:
    """Refuse data that has more or fewer rows than were audited."""
    n_audited = n_audited_rows(result)
    if n_rows != n_audited:
        units = f"{result.task.row_column}s"
        if units != "rows":
            units += ", and cleaning needs a row for each"
        raise not_audited_error(f"it has {n_rows:,} rows, and the audit had {n_audited:,} {units}")


def n_audited_rows(result: Result) -> int:
    """Return how many rows the user's table has: one for each group, if there are groups."""
    return result.n_groups or result.n_rows


def comparable_ids(ids: pa.Array) -> pa.Array:
    """Return ids as wide numbers, or else as the text that a verdict has for them. All shards then have one type."""
    ids = as_ids(ids, from_text=False)
    if pa.types.is_integer(ids.type) and ids.type != pa.uint64():
        return ids.cast(pa.int64())
    if ids.type == pa.uint64():
        return ids
    if ids.type in (pa.float32(), pa.float64()):
        return pc.if_else(pc.is_nan(ids), None, ids)
    if is_text(ids.type):
        return ids.cast(pa.large_string())
    return pa.array([None if each is None else id_text(each) for each in ids.to_pylist()], pa.large_string())


def kind_of(kind: pa.DataType) -> str | None:
    """Name the types whose values can be compared with each other. None stands for those that are not compared."""
    kind = storage_type(kind.value_type if pa.types.is_dictionary(kind) else kind)
    if is_text(kind):
        return TEXT
    if pa.types.is_integer(kind):
        return "integer"
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return "bytes"
    is_plain = pa.types.is_boolean(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return str(kind) if is_plain or pa.types.is_date(kind) or pa.types.is_timestamp(kind) else None


def value_hashes(values: pa.Array) -> np.ndarray:
    """Return a hash of each value. Spaces around text, and how a missing value is spelt, make no difference."""
    values = as_ids(values, from_text=False)
    if kind_of(values.type) == "bytes":
        return text_hashes(values)
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.int64())
    texts = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    is_missing = pc.is_in(texts, pa.array(NULLS, texts.type)).to_numpy(zero_copy_only=False)
    return np.where(is_missing, 0, text_hashes(texts))


def hash_column(index: int) -> str:
    """Return the name of the plan's column with the hashes of a shown column."""
    return f"hash_{index}"


def _first(is_true: pa.Array | np.ndarray) -> int | None:
    places = np.flatnonzero(is_true)
    return int(places[0]) if len(places) else None


def _has_label(job: Job, labels: object, position: int, given: int) -> bool:
    """Return whether a sentence has this label at this position, or a row of tags has or lacks this tag."""
    if labels is None:  # with blank_tags="absent", it is a row without tags
        labels = []
    return isinstance(labels, list) and job.task.has_label(labels, position, given, job.coder, job.n_classes)


def _require_same_lists(job: Job, rows: Batch, entries: pa.RecordBatch) -> None:
    lists = rows.labels[:CHECKED_LISTS].tolist()
    checked = entries[:CHECKED_LISTS].select(["row", "position", "given"]).to_pylist()
    for labels, entry in zip(lists, checked, strict=True):
        if not _has_label(job, labels, entry["position"], entry["given"]):
            raise not_audited_error(f"row {entry['row']} has other labels than it had")


def _require_same_classes(job: Job, classes: np.ndarray, entries: pa.RecordBatch) -> None:
    given = entries["given"].to_numpy()
    if (at := _first((classes != given) & (given != NO_CLASS))) is not None:
        label = job.class_names[given[at]] if job.class_names else int(given[at])
        raise not_audited_error(f"row {entries['row'][at]} no longer has the label {label!r}")


def _require_same_ids(job: Job, ids: pa.Array, entries: pa.RecordBatch) -> None:
    now = comparable_ids(as_ids(ids, job.from_text))
    then = entries["id"]
    if (at := _first(pc.and_(differ(now, then), then.is_valid()))) is not None:
        column = f" in {job.id_col!r}" if job.id_col else ""
        cause = f"row {entries['row'][at]} has the id {now[at].as_py()!r}{column}, and had {then[at].as_py()!r}"
        advice = "Pass the same rows, in the same order. If those are not their ids, pass id_col or ids."
        raise not_audited_error(cause, advice)


def require_same_rows(job: Job, rows: Batch, classes: np.ndarray, entries: pa.RecordBatch) -> set[str]:
    """Compare each row with its entry in the plan. Return the names of what was compared besides the labels."""
    compared = set()
    if not len(entries):
        return set()
    if rows.ids is not None and "id" in entries.schema.names:
        _require_same_ids(job, rows.ids, entries)
        compared.add(job.id_col or "ids")
    if job.task.has_one_label_a_row:
        _require_same_classes(job, classes, entries)
    else:
        _require_same_lists(job, rows, entries)
    for index, (name, kind) in enumerate(job.shown.items()):
        hashes = entries[hash_column(index)]
        if hashes.null_count == len(hashes) or kind_of(rows.shown[name].type) != kind:
            continue
        if (at := _first(pc.not_equal(value_hashes(rows.shown[name]), hashes).fill_null(False))) is not None:
            raise not_audited_error(
                f"row {entries['row'][at]} has another value in {name!r} than it had",
                "Pass the same rows, in the same order. If only that column has changed, rename it.",
            )
        compared.add(name)
    return compared


@dataclass
class Tally:
    """Counts of the rows that have been cleaned so far."""

    class_sizes: np.ndarray
    n_rows: int = 0
    n_entries: int = 0  # of the plan, that have found their row
    n_flagged: int = 0
    n_reviewed: int = 0
    n_dropped: int = 0
    n_relabelled: int = 0
    compared: set[str] = field(default_factory=set)

    def __add__(self, other: Tally) -> Tally:
        counts = {name: value + getattr(other, name) for name, value in vars(self).items() if name != "compared"}
        return Tally(**counts, compared=self.compared | other.compared)

    def require_whole(self, result: Result, n_entries: int) -> None:
        """Refuse data that lacks a row of the plan, or whose classes are smaller than they were."""
        require_row_count(self.n_rows, result)
        if self.n_entries != n_entries:
            raise not_audited_error("not every flagged or reviewed row is in it, once, under its id")
        if not result.task.has_one_label_a_row:
            return
        # Rows that the audit skipped may have any label, so a class can have more rows than it counted.
        sizes = result.counts.given_sizes
        if (at := _first(self.class_sizes < sizes)) is not None:
            cause = f"{self.class_sizes[at]:,} rows have the label {result.name_of(at)!r}, and {sizes[at]:,} had it"
            raise not_audited_error(cause)

    def require_written(self, n_written: int, out: object) -> None:
        if n_written != self.n_rows - self.n_dropped:
            raise InputError(
                f"The files in {out} have {n_written:,} rows, and should have {self.n_rows - self.n_dropped:,}. Does "
                "the data change when it is read again, or does a worker see another folder of that name?"
            )

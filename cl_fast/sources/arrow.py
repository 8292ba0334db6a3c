"""Chooses the columns of a table, and turns their Arrow values into NumPy's."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, listed
from .columns import Column, Part
from .labels import NULLS
from .tables import Batches, FrameTable, Table, reading

_BATCH_VALUES = 1 << 21
_LABEL_NAME = re.compile(r"y|.*(label|class|target|category).*", re.IGNORECASE)


def _storage(kind: pa.DataType) -> pa.DataType:
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def is_list(kind: pa.DataType) -> bool:
    kind = _storage(kind)
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _is_list_of(test: Callable[[pa.DataType], bool], kind: pa.DataType) -> bool:
    return is_list(kind) and test(_storage(kind).value_type)


def plain(column: Any) -> pa.Array:
    """One array, of a type that Arrow's compute functions take."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.ExtensionArray):
        return column.storage
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def list_width(column: Any) -> int | None:
    """The length of the first list that is not null."""
    kind = _storage(column.type)
    if pa.types.is_fixed_size_list(kind):
        return int(kind.list_size)
    lengths = pc.list_value_length(plain(column)).drop_null()
    return lengths[0].as_py() if len(lengths) else None


def list_matrix(column: Any, width: int, name: str, first_row: int) -> np.ndarray:
    """A column of lists as a matrix, without a copy where it has no nulls. Nulls become NaN."""
    lists = plain(column)
    if not pa.types.is_fixed_size_list(lists.type):
        ragged = np.diff(lists.offsets.to_numpy()) != width
        if lists.null_count:
            ragged &= lists.is_valid().to_numpy(zero_copy_only=False)
        if ragged.any():
            row = int(ragged.argmax())
            raise InputError(
                f"{name} has ragged lists: row {first_row + row} has shape ({len(lists[row])},) and others ({width},)."
            )
    values = lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lists) - lists.null_count, width)
    if not lists.null_count:
        return values
    matrix = np.full((len(lists), width), np.nan)
    matrix[lists.is_valid().to_numpy(zero_copy_only=False)] = values
    return matrix


class TablePart(Part):
    """Columns of one table. Reads that follow each other share one reader."""

    def __init__(self, table: Table, columns: list[str], numeric: bool) -> None:
        self.name, self.costly, self.from_text = (
            table.name,
            table.costly,
            table.from_text or columns[0] in table.partition_keys,
        )
        self.is_file = table.stamp is not None
        self._table, self._columns, self._numeric = table, columns, numeric
        self._batches: Batches | None = None
        self._position, self._batch = 0, None
        for name in columns:
            if table.schema.get_field_index(name) < 0:
                raise _ask(table, f"has no single column named {name!r}", "another name")
        kind = table.schema.field(columns[0]).type
        self._is_list = is_list(kind)
        self.shape = (table.n_rows, len(columns)) if len(columns) > 1 else (table.n_rows,)
        if self._is_list and table.n_rows:
            with reading(self.name):
                widths = (list_width(batch.column(0)) for _, batch in table.batches(columns, 0, 64))
                self.shape = (table.n_rows, next((width for width in widths if width is not None), 0))
        if _is_list_of(pa.types.is_floating, kind):
            self.item_size = _storage(kind).value_type.byte_width

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_batches": None, "_batch": None}

    def seams(self) -> Sequence[int]:
        return self._table.seams

    @cached_property
    def _batch_rows(self) -> int:
        return max(_BATCH_VALUES // max(self.shape[-1] if len(self.shape) > 1 else 0, 2), 1)

    def _pieces(self, start: int, stop: int) -> list[Any]:
        if self._batches is None or start < self._position:
            self.close()
            self._batches = self._table.batches(self._columns, start, self._batch_rows if self.costly else stop - start)
        pieces: list[Any] = []
        while start < stop:
            if self._batch is None or start >= self._position + len(self._batch):
                self._position, self._batch = next(self._batches, (start, None))
                if self._batch is None:
                    raise InputError(f"{self.name} changed while it was being read: it ends at row {start}.")
            else:
                pieces.append(self._batch[start - self._position : stop - self._position])
                start += len(pieces[-1])
        return pieces

    def read(self, start: int, stop: int) -> Any:
        self.verify()
        with reading(self.name):
            table, *more = self._pieces(start, stop)
            if more:
                table = pa.concat_tables(map(pa.table, [table, *more]), promote_options="permissive")
            if self._is_list:
                return list_matrix(table.column(0), self.shape[1], self.name, start)
            if not self._numeric:
                return plain(table.column(0))
            columns = [_numbers(column) for column in table.columns]
        return np.stack(columns).T if len(columns) > 1 else columns[0]

    def close(self) -> None:
        self._batches = self._batch = None

    def verify(self) -> None:
        if self._table.stamp:
            self._table.stamp.verify()


def column_part(values: Any, name: str) -> Part:
    """An Arrow array that was passed on its own."""
    return TablePart(FrameTable(pa.table({name: values}), name), [name], numeric=False)


def _numbers(column: Any) -> np.ndarray:
    if pa.types.is_string(column.type):
        column = pc.utf8_trim_whitespace(column)
        column = pc.if_else(pc.is_in(column, pa.array(NULLS)), None, column).cast(pa.float64())
    return column.to_numpy(zero_copy_only=False)


def _ask(table: Table, problem: str, option: str) -> InputError:
    columns = ", ".join(f"{field.name!r} ({field.type})" for field in list(table.schema)[:30])
    more = ", ..." if len(table.schema) > 30 else ""
    if table.from_text:
        option += ", and check that the first line is the header"
    return InputError(f"{table.name} {problem}. Its columns are {columns}{more}. Pass {option}.")


def _free(table: Table, taken: Sequence[Any], test: Callable[[pa.DataType], bool]) -> list[str]:
    index = re.compile(r"|__index_level_\d+__|Unnamed: 0")  # what pandas adds on saving
    return [f.name for f in table.schema if test(f.type) and f.name not in taken and not index.fullmatch(f.name)]


def _only(table: Table, candidates: list[str], role: str, option: str) -> list[str]:
    if len(candidates) != 1:
        raise _ask(table, f"has {len(candidates) or 'no'} columns that could hold the {role}", option)
    return candidates


def _holds_whole_numbers(table: Table, name: str) -> bool:
    values = TablePart(table, [name], True).read(0, min(table.n_rows, 256)) if table.n_rows else np.empty(0)
    return bool(len(values) and not (values % 1 > 0).any())


def label_column(table: Table, taken: Sequence[Any]) -> list[str]:
    def is_likely(name: str) -> bool:
        """pandas turns labels into floats when one is missing; a folder such as lr=0.1 is seldom the label."""
        if _LABEL_NAME.fullmatch(name) or name in table.partition_keys:
            return bool(_LABEL_NAME.fullmatch(name))
        return not pa.types.is_floating(table.schema.field(name).type) or _holds_whole_numbers(table, name)

    scalars = _free(table, taken, lambda kind: not (pa.types.is_temporal(kind) or pa.types.is_nested(_storage(kind))))
    candidates = list(filter(is_likely, scalars)) or scalars or _free(table, taken, lambda _: True)
    return _only(table, candidates, "labels", "label_col")


def id_column(table: Table, taken: Sequence[Any]) -> list[str]:
    taken = [*taken, *table.partition_keys]
    return _only(table, _free(table, taken, lambda kind: not pa.types.is_nested(kind)), "ids", "id_col")


def top_classes_column(table: Table, taken: Sequence[Any]) -> list[str]:
    candidates = _free(table, taken, lambda kind: _is_list_of(pa.types.is_integer, kind))
    return _only(table, candidates, "top classes", "top_classes_col")


def probability_columns(table: Table, wanted: Any, taken: Sequence[Any], names: Sequence[Any] | None) -> list[str]:
    """`wanted` is a name, a pattern such as "p_*", a list of names, or None to go by the schema."""
    present = table.schema.names
    if names and list(filter(str.isdecimal, present)) == list(map(str, range(len(names)))):
        names = None  # a frame's default headings are not its classes
    if isinstance(wanted, str) and wanted not in present:
        columns = [name for name in present if fnmatchcase(name, wanted) and name not in taken] or [wanted]
    elif wanted is not None:
        return [str(name) for name in wanted] if isinstance(wanted, list | tuple) else [str(wanted)]
    elif lists := _free(table, taken, lambda kind: _is_list_of(pa.types.is_floating, kind)):
        return _only(table, lists, "probabilities", "probs_col")
    elif names and set(map(str, names)) <= set(present):
        return [str(name) for name in names]
    else:
        columns = _free(table, taken, lambda kind: table.from_text or pa.types.is_floating(kind))
        if not columns:
            raise _ask(table, "has no column of floats", "probs_col")
    if names and sorted(map(str, names)) == sorted(columns):
        return [str(name) for name in names]
    numbered = {re.sub(r"[0-9]+$", "", columns[0]) + str(number): number for number in range(len(columns))}
    return list(numbered) if numbered.keys() == set(columns) else columns  # p2 comes before p10


def require_no_stray(table: Table, column: Column, logits: bool) -> None:
    """Guards a guess at K columns against one that is no class, such as a loss or a prediction."""
    if logits:
        raise _ask(table, "does not show which columns are logits", "probs_col or class_names")
    sample = column.read(0, min(column.borders[1], 2048))[0].astype(np.float64)
    sample = sample[np.isfinite(sample).all(axis=1) & sample.any(axis=1)]
    excess = sample.sum(axis=1, keepdims=True) - 1
    if len(sample) and abs(excess).max() > 0.05:
        fits_without_one = (abs(excess - sample) < 0.02).all(axis=0).any()
        if fits_without_one or abs(np.median(excess)) > 0.02:
            problem = f"has columns {listed(column.headings)} that do not sum to 1"
            raise _ask(table, problem, "probs_col to name the right ones")

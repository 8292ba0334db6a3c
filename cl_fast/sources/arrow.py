"""Chooses the columns of a table, and turns their Arrow values into NumPy's."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError, listed
from . import headings
from .columns import BATCH_BYTES, Column, Part
from .labels import NULLS
from .lookalikes import LABEL_NAME, PREDICTION_NAME, sample_of
from .tables import Batches, FrameTable, Table, bad_cell_error, reading

_BATCH_VALUES = 1 << 21
_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def _storage(kind: pa.DataType) -> pa.DataType:
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def is_list(kind: pa.DataType) -> bool:
    return isinstance(_storage(kind), _LISTS)


def _is_list_of(test: Callable[[pa.DataType], bool], kind: pa.DataType) -> bool:
    return is_list(kind) and test(_storage(kind).value_type)


def plain(column: Any) -> pa.Array:
    """One array, of a type that Arrow's compute functions take."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.ExtensionArray):
        return column.storage
    if pa.types.is_dictionary(column.type) and column.type.value_type in _WITHOUT_VIEWS:
        return pa.DictionaryArray.from_arrays(column.indices, plain(column.dictionary))
    if pa.types.is_decimal(column.type) and column.type.bit_width < 128:
        return column.cast(pa.decimal128(column.type.precision, column.type.scale))
    return column.cast(_WITHOUT_VIEWS[column.type]) if column.type in _WITHOUT_VIEWS else column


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
        is_view = isinstance(lists, pa.ListViewArray | pa.LargeListViewArray)
        ragged = (lists.sizes.to_numpy() if is_view else np.diff(lists.offsets.to_numpy())) != width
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
        if self._is_list:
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
    def row_bytes(self) -> int:
        if self._numeric or self._is_list or pa.types.is_primitive(self._table.schema.field(self._columns[0]).type):
            return super().row_bytes
        with reading(self.name):
            first = next((plain(batch.column(0)) for _, batch in self._table.batches(self._columns, 0, 256)), [])
            first = getattr(first, "dictionary", first)
            return max(first.nbytes // len(first) if len(first) else 0, self._table.row_bytes(self._columns[0]))

    @cached_property
    def _batch_rows(self) -> int:
        by_values = _BATCH_VALUES // max(self.shape[-1] if len(self.shape) > 1 else 0, 2)
        return max(min(by_values, BATCH_BYTES // max(self.row_bytes, 1)), 1)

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
            if self._table.from_text and len(self._columns) > 1:
                return np.concatenate([piece.to_tensor(null_to_nan=True) for piece in self._pieces(start, stop)])
            table, *more = self._pieces(start, stop)
            if more:
                table = pa.concat_tables(map(pa.table, [table, *more]), promote_options="permissive")
            if self._is_list:
                return list_matrix(table.column(0), self.shape[1], self.name, start)
            if not self._numeric:
                return plain(table.column(0))
            columns = [self._numbers(table, name, start) for name in self._columns]
        return np.stack(columns).T if len(columns) > 1 else columns[0]

    def _numbers(self, table: Any, name: str, start: int) -> np.ndarray:
        column = table[name]
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            texts = pc.utf8_trim_whitespace(column)
            texts = pc.if_else(pc.is_in(texts, pa.array(NULLS)), None, texts)
            try:
                column = texts.cast(pa.float64())
            except pa.ArrowInvalid as error:
                row = _first_non_number(texts)
                raise bad_cell_error(self.name, texts[row].as_py(), name, start + row) from error
        return column.to_numpy(zero_copy_only=False)

    def close(self) -> None:
        self._batches = self._batch = None

    def verify(self) -> None:
        if self._table.stamp:
            self._table.stamp.verify()


def column_part(values: Any, name: str) -> Part:
    """An Arrow array that was passed on its own."""
    return TablePart(FrameTable(pa.table({name: values}), name), [name], numeric=False)


def _first_non_number(texts: pa.Array) -> int:
    def fails(last: int) -> bool:
        try:
            texts[: last + 1].cast(pa.float64())
        except pa.ArrowInvalid:
            return True
        return False

    return bisect_left(range(len(texts)), True, key=fails)


def _ask(table: Table, problem: str, option: str) -> InputError:
    columns = ", ".join(f"{field.name!r} ({field.type})" for field in list(table.schema)[:30])
    more = ", ..." if len(table.schema) > 30 else ""
    if table.from_text:
        option += ", and check that the first line is the header"
    return InputError(f"{table.name} {problem}. Its columns are {columns}{more}. Pass {option}.")


def _free(table: Table, taken: Collection[Any], test: Callable[[pa.DataType], bool]) -> list[str]:
    taken = set(taken)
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
        if LABEL_NAME.fullmatch(name) or name in table.partition_keys:
            return bool(LABEL_NAME.fullmatch(name))
        return not pa.types.is_floating(table.schema.field(name).type) or _holds_whole_numbers(table, name)

    scalars = _free(table, taken, lambda kind: not (pa.types.is_temporal(kind) or pa.types.is_nested(_storage(kind))))
    candidates = list(filter(is_likely, scalars)) or scalars or _free(table, taken, lambda _: True)
    [name] = _only(table, candidates, "labels", "label_col")
    if table.has_header and PREDICTION_NAME.search(name):
        raise _ask(table, f"has no labels but {name!r}, which looks like the model's predictions", "label_col")
    return [name]


def id_column(table: Table, taken: Sequence[Any]) -> list[str]:
    taken = [*taken, *table.partition_keys]
    return _only(table, _free(table, taken, lambda kind: not pa.types.is_nested(kind)), "ids", "id_col")


def top_classes_column(table: Table, taken: Sequence[Any]) -> list[str]:
    candidates = _free(table, taken, lambda kind: _is_list_of(pa.types.is_integer, kind))
    return _only(table, candidates, "top classes", "top_classes_col")


def probability_columns(table: Table, wanted: Any, taken: Sequence[Any], names: Sequence[Any] | None) -> list[str]:
    """`wanted` is a name, a pattern such as "p_*", a list of names, or None to go by the schema."""
    present = table.schema.names
    if isinstance(wanted, list | tuple):
        columns = [str(name) for name in wanted]
        return headings.in_class_order(columns, names) if names else headings.by_number(columns)
    if isinstance(wanted, str) and wanted not in present:
        columns = [name for name in present if fnmatchcase(name, wanted) and name not in taken] or [wanted]
    elif wanted is not None:
        return [str(wanted)]
    elif lists := _free(table, taken, lambda kind: _is_list_of(pa.types.is_floating, kind)):
        return _only(table, lists, "probabilities", "probs_col")
    else:
        named = names and headings.headings_of(names, _free(table, taken, lambda _: True))
        columns = named or _free(table, taken, lambda kind: table.from_text or pa.types.is_floating(kind))
        if not columns:
            raise _ask(table, "has no column of floats", "probs_col")
    columns = headings.by_number(columns)
    return headings.in_class_order(columns, names) if names else columns


def require_no_stray(table: Table, column: Column, logits: bool) -> None:
    """Guards a guess at K columns against one that is no class, such as a loss or a prediction."""
    if logits:
        raise _ask(table, "does not show which columns are logits", "probs_col or class_names")
    sample = sample_of(column)
    sample = sample[np.isfinite(sample).all(axis=1)]
    excess = sample.sum(axis=1, keepdims=True) - 1
    if len(sample) and abs(excess).max() > 0.05:
        fits_without_one = (abs(excess - sample) < 0.02).all(axis=0).any()
        if fits_without_one or abs(np.median(excess)) > 0.02:
            problem = f"has columns {listed(column.headings)} that do not sum to 1"
            raise _ask(table, problem, "probs_col to name the right ones")

"""Converts Arrow values to NumPy's and back, and text to numbers."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._errors import InputError, Message, Option, shortened
from ..parts import NULLS

_LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType
_WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the errors of Arrow, of the system and of decoding into an `InputError` that names what was read."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {name}: {shortened(str(error), 400)}") from error


def storage_type(kind: pa.DataType) -> pa.DataType:
    """Return the type in which an extension type is stored, and any other type as it is."""
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def item_type(kind: pa.DataType) -> pa.DataType | None:
    """Return the type of a list's items, or None if the type is no list."""
    kind = storage_type(kind)
    return kind.value_type if isinstance(kind, _LISTS) else None


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return a column as one array, of a type that Arrow's compute functions take."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.ExtensionArray):
        return column.storage
    if pa.types.is_dictionary(column.type) and column.type.value_type in _WITHOUT_VIEWS:
        return pa.DictionaryArray.from_arrays(column.indices, plain(column.dictionary))
    if pa.types.is_decimal(column.type) and column.type.bit_width < 128:
        return column.cast(pa.decimal128(column.type.precision, column.type.scale))
    if column.type in _WITHOUT_VIEWS:
        return column.cast(_WITHOUT_VIEWS[column.type])
    return column


def text_buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the 64-bit offsets and the bytes of a column of strings or bytes."""
    texts = texts.cast(pa.large_binary())
    _, offsets, text = texts.buffers()
    if not len(texts):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    offsets = np.frombuffer(offsets, np.int64, count=len(texts) + 1, offset=8 * texts.offset)
    return offsets, np.frombuffer(text or b"", np.uint8)


def list_width(column: pa.Array | pa.ChunkedArray) -> int | None:
    """Return the length of the first list that is not null, or None if all are."""
    lengths = pc.list_value_length(plain(column)).drop_null()
    return lengths[0].as_py() if len(lengths) else None


def list_lengths(lists: pa.Array) -> np.ndarray:
    """Return the length of each list, with 0 for a null."""
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def list_matrix(column: pa.Array | pa.ChunkedArray, width: int, name: str, first_row: int) -> np.ndarray:
    """Return a column of lists as a matrix, without a copy where it has no nulls. Nulls become NaN."""
    lists = plain(column)
    if not pa.types.is_fixed_size_list(lists.type):
        is_view = isinstance(lists, pa.ListViewArray | pa.LargeListViewArray)
        lengths = lists.sizes.to_numpy() if is_view else np.diff(lists.offsets.to_numpy())
        ragged = lengths != width
        if lists.null_count:
            ragged &= lists.is_valid().to_numpy(zero_copy_only=False)
        if ragged.any():
            row = int(ragged.argmax())
            raise InputError(
                t"{name} has ragged lists: row {first_row + row} has shape ({len(lists[row])},) and others ({width},). "
                t"If they are tags, pass {Option('task', 'multilabel')}; if each row is a sentence, "
                t"{Option('task', 'tokens')}."
            )
    elif lists.type.list_size != width:
        raise InputError(f"The shards differ in width: {name} has lists of {lists.type.list_size}, others of {width}.")
    values = lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lists) - lists.null_count, width)
    if not lists.null_count:
        return values
    matrix = np.full((len(lists), width), np.nan)
    matrix[lists.is_valid().to_numpy(zero_copy_only=False)] = values
    return matrix


def from_values(values: object, name: str) -> pa.Array:
    """Return a NumPy array, list or series of labels or ids as one Arrow array."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "T":
        values = values.astype(object)
    elif isinstance(values, np.ndarray) and not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    try:
        return plain(pa.array(values, from_pandas=True))
    except UnicodeError as error:
        raise InputError(f"{name} has a value that is not UTF-8 text: {error}. Pass such values as bytes.") from error
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InputError(f"{name} must be all numbers or all strings: {error}") from error


def as_flat_array(piece: np.ndarray | pa.Array, name: str) -> pa.Array:
    """Return a NumPy piece of labels or ids as a flat Arrow array, and an Arrow piece as it is."""
    return from_values(piece.reshape(-1), name) if isinstance(piece, np.ndarray) else piece


def _as_list(row: object) -> object:
    """Return an array or a set as a list, and anything else as it is."""
    if hasattr(row, "tolist"):
        return row.tolist()
    return list(row) if isinstance(row, Set) else row


def from_lists(rows: Sequence[object], name: str) -> pa.Array:
    """Return rows that are lists, sets or arrays of labels as one Arrow array of lists."""
    first = next((row for row in rows if row is not None), None)
    if not isinstance(first, list | tuple):
        rows = [_as_list(row) for row in rows]  # Arrow does not take arrays that differ in type, as empty ones often do
    return from_values(rows, name)


def dictionary_of(labels: pa.Array) -> tuple[list[object], np.ndarray]:
    """Return the distinct values, and each row's place among them, with -1 for null."""
    if pa.types.is_float16(labels.type):
        labels = labels.cast(pa.float32())
    coded = labels if pa.types.is_dictionary(labels.type) else labels.dictionary_encode()
    places = coded.indices.cast(pa.int32()).fill_null(-1) if coded.null_count else coded.indices
    return coded.dictionary.to_pylist(), places.to_numpy()


def _trimmed_or_null(column: pa.Array) -> pa.Array:
    """Return text without the spaces around it, and null where it spells a null."""
    texts = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(texts, pa.array(NULLS, texts.type)), None, texts)


def numbers_of(column: pa.Array, table_name: str, name: str, first_row: int, decimal_comma: bool) -> pa.Array:
    """Return a column of text as floats, and any other column as it is. Refuse text that is not a number."""
    if not is_text(column.type):
        return column
    with_points = pc.replace_substring(column, ",", ".") if decimal_comma else column
    texts = _trimmed_or_null(with_points)
    try:
        return texts.cast(pa.float64())
    except pa.ArrowInvalid as error:
        row = _first_non_number(texts, pa.float64())
        raise bad_cell_error(table_name, column[row].as_py(), name, first_row + row) from error


def lists_in_cells(column: pa.Array, kind: pa.DataType, table_name: str, name: str, first_row: int) -> pa.Array:
    """Return text such as "[0.1, 0.2]" or "[0.1 0.2]" as lists of numbers of this type."""
    texts = _trimmed_or_null(column)
    bare = pc.ascii_trim(texts, "[]{}()")
    if pc.any(pc.match_substring(bare, "(")).as_py():  # as Python prints a list of NumPy's scalars
        bare = pc.replace_substring_regex(bare, r"np\.\w+\(|\)", "")
    pieces = pc.ascii_split_whitespace(pc.replace_substring(bare, ",", " "))
    is_item = pc.not_equal(pieces.flatten(), "")
    items = pieces.flatten().filter(is_item)
    rows = pc.list_parent_indices(pieces).filter(is_item).to_numpy()
    try:
        numbers = items.cast(kind)
    except pa.ArrowInvalid as error:
        at = _first_non_number(items, kind)
        raise bad_cell_error(table_name, items[at].as_py(), name, first_row + rows[at]) from error
    starts = rows.searchsorted(np.arange(len(texts) + 1))
    return pa.ListArray.from_arrays(starts, numbers, mask=texts.is_null())


def _first_non_number(texts: pa.Array, kind: pa.DataType) -> int:
    """Return the place of the first text that cannot be cast. Arrow's error does not say, so this bisects."""

    def fails(last: int) -> bool:
        try:
            texts[: last + 1].cast(kind)
        except pa.ArrowInvalid:
            return True
        return False

    return bisect_left(range(len(texts)), True, key=fails)


def _advice_on_cell(text: str) -> Message:
    """Return what to do about a cell that should hold a number, and has this text."""
    if found := re.fullmatch(r"\s*-?\d+([.,])\d+\s*", text):
        return t"If that is its decimal mark, pass {Option('decimal', found[1], of_csv=True)}."
    if text.startswith("["):
        return "The lists in that column are text. Pass the path of the CSV, or turn them into lists of numbers."
    if text == "...":
        return "NumPy has left out most of the values there. Save each row as a list, or the table as Parquet."
    return (
        t"If that column holds no probabilities or features, name those with {Option('probs_col')} or "
        t"{Option('features_col')}."
    )


def bad_cell_error(name: str, text: str, column: str, row: int) -> InputError:
    """Return the error for a cell of the table `name` whose text is not a number."""
    return InputError(
        t"{name} has {shortened(repr(text))}, which is not a number, in column {column!r} of row {row} (rows count "
        t"from 0, below the header). {_advice_on_cell(text)}"
    )


def distinct(piece: np.ndarray | pa.Array, name: str) -> list[object]:
    """Return the values of a flat piece, or the items of its lists, each once."""
    with reading(name):
        array = as_flat_array(piece, name)
        if item_type(array.type):
            array = plain(array.flatten())
        values, places = dictionary_of(array)
    return [values[place] for place in np.unique(places) if place >= 0]  # a dictionary can have unused values

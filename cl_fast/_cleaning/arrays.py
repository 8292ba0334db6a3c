"""Writes cleaned labels as .npy files. No row is taken out, so they stay in line with the user's other arrays."""

from contextlib import ExitStack, closing

import numpy as np
import pyarrow as pa

from .._read.parts import Column, ColumnReader, Piece
from .._results.location import Location
from .._results.outputs import SUGGESTION
from .._results.writing import write_npy_header
from .editor import Editor
from .spelling import relabelled_array

BATCH_BYTES = 8 << 20


def _as_numpy(piece: Piece) -> np.ndarray:
    array = piece if isinstance(piece, np.ndarray) else piece.to_numpy(zero_copy_only=False)
    if array.dtype != object:
        return array
    values = array.tolist()  # NumPy would pickle objects
    missing = "" if any(isinstance(each, str) for each in values) else np.nan
    return np.array([missing if each is None or each != each else each for each in values])


def _common_type(labels: Column, editor: Editor) -> np.dtype:
    """Of all shards. Text has room for every name."""
    with closing(ColumnReader(labels)) as reader:
        kinds = {_as_numpy(piece).dtype for piece in reader.batches(range(labels.shape[0]), BATCH_BYTES)}
    common = np.result_type(*kinds)
    longest = max((len(str(name).encode()) for name in editor.result.class_names or ()), default=1)
    return np.result_type(common, f"{common.kind}{longest}") if common.kind in "US" else common


def _filled(column: pa.Array, name: str, editor: Editor) -> np.ndarray:
    """A row without a suggestion gets -1 or "", and one without a score NaN."""
    if name != SUGGESTION:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if pa.types.is_integer(column.type):
        return np.asarray(column.fill_null(-1))
    return np.asarray(column.fill_null(""), np.array(editor.result.class_names).dtype)


def copy_arrays(labels: Column, editor: Editor, folder: Location) -> None:
    dtype, streams = _common_type(labels, editor), dict[str, pa.NativeFile]()
    with ExitStack() as stack, closing(ColumnReader(labels)) as reader:
        for piece in reader.batches(range(labels.shape[0]), BATCH_BYTES):
            edits = editor.edit(piece, None)
            cleaned = relabelled_array(_as_numpy(piece).astype(dtype, copy=False), edits, editor.result.class_names)
            arrays = {"labels": cleaned, "keep": edits.keep}
            arrays |= {name: _filled(column, name, editor) for name, column in edits.added.items()}
            for name, array in arrays.items():
                if name not in streams:
                    streams[name] = stack.enter_context((folder / f"{name}.npy").create())
                    write_npy_header(streams[name], array.dtype, (labels.shape[0], *array.shape[1:]))
                streams[name].write(array.tobytes())

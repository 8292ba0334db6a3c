"""Writes cleaned labels as .npy files. No row is taken out, so they stay in line with the user's other arrays."""

from contextlib import ExitStack, closing

import numpy as np
import pyarrow as pa

from .._output.tables import SUGGESTION
from .._read import npy
from .._read.locations import Location
from .._read.parts import Column, ColumnReader, Piece
from .._recognise import is_missing
from .editor import Editor
from .job import Batch, Job

BATCH_BYTES = 8 << 20


def _as_numpy(piece: Piece) -> np.ndarray:
    """Convert labels to an array that NumPy saves without a pickle. Missing objects become "" or NaN."""
    array = piece if isinstance(piece, np.ndarray) else piece.to_numpy(zero_copy_only=False)
    if array.dtype != object:
        return array
    values = array.tolist()
    missing = "" if any(isinstance(each, str) for each in values) else np.nan
    return np.array([missing if is_missing(each) else each for each in values])


def _common_type(labels: Column, job: Job) -> np.dtype:
    """Return a type that holds the labels of all shards. Text has room for every name."""
    with closing(ColumnReader(labels)) as reader:
        kinds = {_as_numpy(piece).dtype for piece in reader.batches(range(labels.shape[0]), BATCH_BYTES)}
    common = np.result_type(*kinds)
    if common.kind not in "US":
        return common
    longest = max((len(str(name).encode()) for name in job.class_names or ()), default=1)
    return np.result_type(common, f"{common.kind}{longest}")


def _added_array(column: pa.Array, name: str, job: Job) -> np.ndarray:
    """Convert an added column. A row without a suggestion gets -1 or "", and one without a score NaN."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if name != SUGGESTION:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if pa.types.is_integer(column.type):
        return np.asarray(column.fill_null(-1))
    return np.asarray(column.fill_null(""), np.array(job.class_names).dtype)


def copy_arrays(labels: Column, editor: Editor, folder: Location) -> None:
    """Write labels.npy, keep.npy, and a file for each added column."""
    dtype = _common_type(labels, editor.job)
    streams: dict[str, pa.NativeFile] = {}
    with ExitStack() as stack, closing(ColumnReader(labels)) as reader:
        for piece in reader.batches(range(labels.shape[0]), BATCH_BYTES):
            edits = editor.edit(Batch(piece, None, {}))
            given = _as_numpy(piece).astype(dtype, copy=False)
            cleaned = editor.spellings.relabelled_array(given, edits.relabelled, edits.new_classes)
            arrays = {"labels": cleaned, "keep": edits.keep}
            arrays |= {name: _added_array(column, name, editor.job) for name, column in edits.added.items()}
            for name, array in arrays.items():
                if name not in streams:
                    streams[name] = stack.enter_context((folder / f"{name}.npy").create())
                    npy.write_header(streams[name], array.dtype, (labels.shape[0], *array.shape[1:]))
                streams[name].write(array.tobytes())

"""Writes the files of a result, each from start to end."""

import io
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

import numpy as np
import pyarrow as pa

from .location import Location, SavedFile


def write_behind[Item](write: Callable[[Item], object], items: Iterable[Item]) -> None:
    """The next item is made while one is written, so two are in memory at a time."""
    with ThreadPoolExecutor(1) as pool:
        writing: Future[object] = pool.submit(object)
        for item in items:
            writing.result()
            writing = pool.submit(write, item)
        writing.result()


def write_npy_header(file: io.RawIOBase, dtype: type | np.dtype, shape: tuple[int, ...]) -> None:
    np.lib.format.write_array_header_1_0(file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape})


def write_parquet(folder: Location, name: str, tables: Iterable[pa.Table]) -> SavedFile:
    """There is one table at least."""
    import pyarrow.parquet as pq  # slow to import, and only saving needs it

    def fill(file: io.RawIOBase) -> None:
        remaining = iter(tables)
        first = next(remaining)
        repeating = [
            column for column in first.column_names if column.endswith("_label") or column in ("tag", "problem")
        ]
        # Floats and shuffled row numbers shrink by a third, at four times the time.
        plain = {field.name for field in first.schema if pa.types.is_primitive(field.type)} - {*repeating, "id"}
        codecs = {name: "none" if name in plain else "snappy" for name in first.column_names}
        has_lists = any(map(pa.types.is_nested, first.schema.types))  # as previews have, which shrink a lot
        options = {} if has_lists else {"use_dictionary": repeating, "compression": codecs}
        with pq.ParquetWriter(file, first.schema, **options) as writer:
            remaining = chain(iter([first]), remaining)
            del first
            write_behind(writer.write_table, filter(len, remaining))  # Spark warns of an empty row group

    return folder.write_file(name, fill)


def write_npy(
    folder: Location, name: str, dtype: type, shape: tuple[int, ...], pieces: Iterable[bytes | memoryview]
) -> SavedFile:
    def fill(file: io.RawIOBase) -> None:
        write_npy_header(file, dtype, shape)
        file.writelines(pieces)

    return folder.write_file(name, fill)

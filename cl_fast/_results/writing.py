"""Writes the files of a result, each from start to end."""

import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from .location import Location, SavedFile


def write_parquet(folder: Location, name: str, tables: Iterable[pa.Table]) -> SavedFile:
    """There is one table at least. The next is made while one is written, so two are in memory at a time."""
    import pyarrow.parquet as pq  # slow to import, and only saving needs it

    def fill(file: io.RawIOBase) -> None:
        remaining = iter(tables)
        first = next(remaining)
        repeating = [
            column for column in first.column_names if column.endswith("_label") or column in ("tag", "problem")
        ]
        # Floats and shuffled row numbers shrink by a third, at four times the time.
        codecs = {name: "snappy" if name in (*repeating, "id", "word") else "none" for name in first.column_names}
        has_lists = any(map(pa.types.is_list, first.schema.types))  # as previews have, which shrink a lot
        options = {} if has_lists else {"use_dictionary": repeating, "compression": codecs}
        writer = pq.ParquetWriter(file, first.schema, **options)
        with writer, ThreadPoolExecutor(1) as pool:
            writing = pool.submit(writer.write_table, first)
            del first
            for table in remaining:
                writing.result()
                writing = pool.submit(writer.write_table, table)
            writing.result()

    return folder.write_file(name, fill)


def write_npy(
    folder: Location, name: str, dtype: type, shape: tuple[int, ...], pieces: Iterable[bytes | memoryview]
) -> SavedFile:
    def fill(file: io.RawIOBase) -> None:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(pieces)

    return folder.write_file(name, fill)

"""Reads named columns of Parquet, Arrow, text files and data frames, in batches."""

import mmap
import os
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from ..errors import InputError
from .columns import RESIDENT_BYTES, Stamp, drop_pages
from .versioned import require_unversioned, without_caches

Batches = Iterator[tuple[int, Any]]  # each record batch with the number of its first row


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {name}: {error}") from error


def bad_cell_error(name: str, text: str, column: str, row: int) -> InputError:
    return InputError(
        f"{name} has {text!r}, which is not a number, in column {column!r} of row {row} (rows count from 0, below the "
        "header). If that column holds no probabilities, pass probs_col."
    )


class Table:
    name: str
    schema: pa.Schema
    n_rows: int
    stamp: Stamp | None = None
    seams: Sequence[int] = ()
    costly = True
    from_text = False
    has_header = True
    partition_keys: Collection[str] = ()  # columns that are read off the path

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        """Batches of about `size` rows, from one that starts at `row` or before."""
        raise NotImplementedError

    def row_bytes(self, column: str) -> int:
        """The mean size of a value in the part of the file where they are longest, if the format records that."""
        return 0


class FrameTable(Table):
    """A pandas or Polars frame, or an Arrow table."""

    def __init__(self, frame: Any, name: str) -> None:
        self.name = name
        self._frame = frame if hasattr(frame, "iloc") else pa.table(frame)
        self.n_rows = len(self._frame)
        try:
            self.schema = self._slice(None, 0, 1000).schema
        except pa.ArrowException:  # some column holds objects, and may not be needed
            self.schema = pa.schema(map(self._field, map(str, frame.columns)))

    def _field(self, name: str) -> pa.Field:
        try:
            return self._slice([name], 0, 1000).field(0)
        except pa.ArrowException:
            return pa.field(name, pa.string())

    def _slice(self, columns: list[str] | None, start: int, stop: int) -> pa.Table:
        if isinstance(self._frame, pa.Table):
            return self._frame[start:stop].select(columns or range(self._frame.num_columns))
        piece = self._frame.iloc[start:stop].rename(columns=str)
        if not piece.columns.is_unique:
            raise InputError(f"{self.name} has two columns of the same name. Rename one.")
        return pa.Table.from_pandas(piece[columns] if columns else piece, preserve_index=False, nthreads=1)

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        for start in range(row, self.n_rows, size):
            yield start, self._slice(columns, start, start + size)


class _FileTable(Table):
    def __init__(self, path: str, filesystem: Any = None, constants: dict[str, Any] | None = None) -> None:
        self.name, self._filesystem = path, filesystem
        self._path = path if filesystem else os.path.abspath(path)
        self.stamp = Stamp(self._path, filesystem)
        stored = self._inspect()
        if constants is None:  # folders such as label=cat hold a column of a partitioned table
            pairs = (unquote(folder).partition("=") for folder in path.split(os.sep)[:-1] if "=" in folder)
            constants = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, _, value in pairs}
        self._constants = {key: value for key, value in constants.items() if key not in stored.names}
        self.partition_keys = list(self._constants)
        self.schema = pa.schema([*stored, *((key, pa.scalar(value).type) for key, value in self._constants.items())])

    def _open(self) -> Any:
        return self._filesystem.open_input_file(self._path) if self._filesystem else pa.OSFile(self._path)

    def _inspect(self) -> pa.Schema:
        """Sets `n_rows`, and returns the file's own schema."""
        raise NotImplementedError

    def _stored(self, columns: list[str], row: int, size: int) -> Batches:
        raise NotImplementedError

    def batches(self, columns: list[str], row: int, size: int) -> Batches:
        if len(columns) > 1 and not self._constants.keys().isdisjoint(columns):
            raise InputError(f"{self.name}: a partition key cannot be one of the probability columns.")
        if columns[0] not in self._constants:
            return self._stored(columns, row, size)
        batch = pa.record_batch([pa.repeat(self._constants[columns[0]], size)], columns)
        return ((start, batch) for start in range(row, self.n_rows, size))


class ParquetTable(_FileTable):
    def __init__(
        self,
        path: str,
        filesystem: Any = None,
        constants: dict[str, Any] | None = None,
        row_groups: Sequence[int] | None = None,
    ) -> None:
        self._chosen_groups = row_groups
        super().__init__(path, filesystem, constants)

    def _inspect(self) -> pa.Schema:
        import pyarrow.parquet as pq

        with self._open() as source:
            file = pq.ParquetFile(source)
            self._groups = range(file.num_row_groups) if self._chosen_groups is None else self._chosen_groups
            self._starts = [0, *accumulate(file.metadata.row_group(index).num_rows for index in self._groups)]
            self.n_rows = self._starts[-1]
            return file.schema_arrow

    def row_bytes(self, column: str) -> int:
        import pyarrow.parquet as pq

        with self._open() as source:
            metadata = pq.read_metadata(source)
        places = [place for place in range(metadata.num_columns) if metadata.schema.column(place).path == column]
        chunks = (metadata.row_group(group).column(place) for group in self._groups for place in places)
        stored = [chunk.total_uncompressed_size // max(chunk.num_values, 1) for chunk in chunks]
        return max(stored, default=0)

    def _stored(self, columns: list[str], row: int, size: int) -> Batches:
        import pyarrow.parquet as pq

        first = bisect_right(self._starts, row) - 1
        position = self._starts[first]
        with self._open() as source:
            # With its defaults, the reader holds whole column chunks.
            file = pq.ParquetFile(source, pre_buffer=False, buffer_size=max((1 << 20) // len(columns), 1 << 14))
            for batch in file.iter_batches(size, self._groups[first:], columns):
                yield position, batch.select(columns)
                position += len(batch)


class IpcTable(_FileTable):
    """An Arrow file or stream. A local one is mapped, and uncompressed values are used where they lie."""

    def _inspect(self) -> pa.Schema:
        with self._open() as source:
            self._is_file, self._size = source.read(6) == b"ARROW1", source.size()
            source.seek(0)
            self._fields = (pa.ipc.open_file if self._is_file else pa.ipc.open_stream)(source).schema
        self.costly = self._filesystem is not None or not self._lies_in_place()
        narrow = min(self._fields, key=lambda field: pa.types.is_nested(field.type))
        self.seams, self.n_rows = [0], 0
        self.seams = [0, *accumulate(len(batch) for _, batch in self._stored([narrow.name], 0, 1 << 62))]
        self.n_rows = self.seams[-1]
        return self._fields

    def _lies_in_place(self) -> bool:
        with pa.memory_map(self._path) as file:
            whole = file.read_buffer()
        reader = (pa.ipc.open_file if self._is_file else pa.ipc.open_stream)(whole)
        batches = map(reader.get_batch, range(reader.num_record_batches)) if self._is_file else reader
        columns: list[Any] = next((batch.columns for batch in batches if len(batch)), [])
        return all(
            0 <= data.address - whole.address < whole.size for each in columns for data in each.buffers() if data
        )

    def _stored(self, columns: list[str], row: int, size: int) -> Batches:
        # Choosing fields saves decompressing the others, but copies those that are chosen.
        chosen = [self._fields.get_field_index(name) for name in columns if self.costly]
        options = pa.ipc.IpcReadOptions(included_fields=chosen)
        with self._open() if self._filesystem else open(self._path, "rb") as file:
            mapping = None if self._filesystem else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            source = file if mapping is None else pa.BufferReader(pa.py_buffer(mapping))
            first = bisect_right(self.seams, row) - 1 if self._is_file else 0
            if self._is_file:
                reader = pa.ipc.open_file(source, options=options)
                batches = map(reader.get_batch, range(first, reader.num_record_batches))
            else:
                batches = pa.ipc.open_stream(source, options=options)
            position = dropped = self.seams[first]
            for batch in batches:
                for start in range(0, max(len(batch), 1), size):
                    piece = batch[start : start + size].select(columns)
                    if mapping and (position + len(piece) - dropped) * self._size > RESIDENT_BYTES * self.n_rows:
                        drop_pages(mapping)
                        dropped = position
                    yield position, piece
                    position += len(piece)


def tables_of_dataset(dataset: Any) -> list[Table]:
    """The files of a `pyarrow.dataset`, in its order, read through its file system."""
    import pyarrow.dataset as ds
    import pyarrow.fs

    if isinstance(dataset, ds.InMemoryDataset):
        return [FrameTable(dataset.to_table(), "the dataset")]
    try:
        fragments = list(dataset.get_fragments())
    except ValueError as error:
        raise InputError("The dataset has a filter, which would move row numbers. Write it out first.") from error
    if not fragments:
        raise InputError("The dataset has no files.")
    filesystem = fragments[0].filesystem
    if filesystem is None:
        raise InputError("The dataset reads from open files or buffers. Pass paths, or dataset.to_table().")
    if isinstance(filesystem, pyarrow.fs.LocalFileSystem):
        filesystem = None
    live = set(without_caches([fragment.path for fragment in fragments]))
    _require_unversioned(live, filesystem)
    tables: list[Table] = []
    for fragment in (fragment for fragment in fragments if fragment.path in live):
        keys = ds.get_partition_keys(fragment.partition_expression)
        with reading(fragment.path):
            if isinstance(fragment, ds.ParquetFileFragment):
                tables.append(
                    ParquetTable(fragment.path, filesystem, keys, [group.id for group in fragment.row_groups])
                )
            elif fragment.format.default_extname == "arrow":
                tables.append(IpcTable(fragment.path, filesystem, keys))
            else:
                raise InputError(f"{fragment.path}: a dataset must be Parquet or Arrow IPC. Pass text files by path.")
    return tables


def _require_unversioned(paths: Collection[str], filesystem: Any) -> None:
    import pyarrow.fs

    def exists(path: PurePath) -> bool:
        return bool(filesystem.get_file_info(str(path)).type != pyarrow.fs.FileType.NotFound)

    def names_in(folder: PurePath) -> list[str]:
        listing = pyarrow.fs.FileSelector(str(folder), allow_not_found=True)
        return [info.base_name for info in filesystem.get_file_info(listing)]

    if filesystem is None:
        require_unversioned(Path(path).absolute() for path in paths)
    elif (
        "deltalake" not in type(getattr(filesystem, "handler", None)).__module__
    ):  # deltalake's own lists the live files
        with suppress(OSError, pa.ArrowException):  # the folders above may be closed to the reader
            require_unversioned(map(PurePosixPath, paths), exists, names_in)

"""Reads arrays that have an image, a padded sentence or a row of tags in each row, as flat rows."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .._kernels.planes import Planes
from . import matrices
from .parts import Part, Piece, RowReader


class _FlatReader(RowReader):
    """Reads flat rows out of whole groups. It keeps the last ones, as the next block may be more of the same image."""

    def __init__(self, source: Part, group_rows: int, flatten: Callable[[Piece, int], np.ndarray]) -> None:
        self._reader = source.open()
        self._group_rows = group_rows
        self._flatten = flatten
        self._release()

    def _release(self) -> None:
        self._groups = range(0)
        self._values = np.empty(0)

    def _hold(self, start: int, stop: int) -> int:
        """Load the groups that hold these rows, and return the place of `start` among the rows that are held."""
        first = start // self._group_rows
        last = (stop - 1) // self._group_rows
        if first not in self._groups or last not in self._groups:
            self._release()  # so that two images are not in memory at once
            self._values = self._flatten(self._reader.read(first, last + 1), first)
            self._groups = range(first, last + 1)
        return start - self._groups.start * self._group_rows

    def read(self, start: int, stop: int) -> Piece:
        place = self._hold(start, stop)
        return self._values[place : place + stop - start]

    def close(self) -> None:
        self._release()
        self._reader.close()


class _PlanesReader(_FlatReader):
    """Reads pixels of images that have a plane for each class, and leaves the planes as they lie."""

    def read(self, start: int, stop: int) -> Planes:
        place = self._hold(start, stop)
        n_classes = len(self._values) // len(self._groups) // self._group_rows
        return Planes(self._values, n_classes, image_pixels=self._group_rows, first=place, n_rows=stop - start)


def _reshaped(row_shape: tuple[int, ...], piece: Piece, first_group: int) -> np.ndarray:
    return np.asarray(matrices.as_rows(piece)).reshape(-1, *row_shape)


def _as_floats(name: str, piece: Piece, first_group: int) -> np.ndarray:
    return matrices.for_kernels(matrices.as_floats(piece, name))


def _flat(source: Part, group_rows: int, row_shape: tuple[int, ...], reader: Callable[[], RowReader]) -> Part:
    """Return a part with `group_rows` rows for each row of the source."""
    return source._replace(
        shape=(source.shape[0] * group_rows, *row_shape),
        open=reader,
        from_text=False,
        values_per_row=None,
        batch_offsets=[offset * group_rows for offset in source.batch_offsets],
        decoding_offsets=[offset * group_rows for offset in source.decoding_offsets],
        measure_row=None,
        group_rows=max(group_rows, 1),
    )


def flat_part(source: Part, has_classes: bool = False) -> Part:
    """Return a part with a row for each token, pixel or tag. With `has_classes`, the last axis stays."""
    if has_classes:
        group_rows = math.prod(source.shape[1:-1])
        row_shape = source.shape[-1:]
    else:
        group_rows = math.prod(source.shape[1:])
        row_shape = ()
    reader = partial(_FlatReader, source, group_rows, partial(_reshaped, row_shape))
    return _flat(source, group_rows, row_shape, reader)


def converted_part(source: Part, group_rows: int, convert: Callable[[Piece, int], np.ndarray]) -> Part:
    """Return a flat part whose rows `convert` makes.

    It takes some rows of the source and the number of the first, and gives a byte for each flat row.
    """
    reader = partial(_FlatReader, source, group_rows, convert)
    return _flat(source, group_rows, (), reader)._replace(item_size=1)


def planar_part(source: Part) -> Part:
    """Return a flat part for an array of shape (images, classes, height, width). The values stay where they are."""
    pixels = math.prod(source.shape[2:])
    reader = partial(_PlanesReader, source, pixels, partial(_as_floats, source.name))
    return _flat(source, pixels, source.shape[1:2], reader)._replace(is_planar=True)


class _WholeReader(RowReader):
    """Reads all of a part as a single row."""

    def __init__(self, source: Part) -> None:
        self._reader = source.open()
        self._length = source.shape[0]

    def read(self, start: int, stop: int) -> Piece:
        return self._reader.read(0, self._length)[None]

    def close(self) -> None:
        self._reader.close()


def as_one_row(source: Part) -> Part:
    """Return the array of one image as a stack of one."""
    return source._replace(shape=(1, *source.shape), open=partial(_WholeReader, source))

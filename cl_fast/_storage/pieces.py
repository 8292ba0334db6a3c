"""Pieces of a file, which workers write and the driver joins, as a file in a store has only one writer."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._read.locations import Location, chunks_of
from .saving import unshared_error
from .writing import write_file


def write_piece(folder: Location, name: str, arrays: Iterable[np.ndarray], number: int) -> None:
    """Write the bytes of some arrays as one numbered piece of the file `name`."""
    if not folder.is_folder():
        raise unshared_error(folder)
    write_file(folder, f"{name}-{number}", lambda file: file.writelines(array.data for array in arrays))


def take_pieces(folder: Location, name: str, numbers: Iterable[int]) -> Iterator[bytes]:
    """Yield the bytes of these pieces of the file `name`, and remove each piece once it has been read."""
    for number in numbers:
        piece = folder / f"{name}-{number}"
        if not piece.exists():
            raise unshared_error(folder)
        with piece.open() as stream:
            yield from chunks_of(stream)
        piece.remove()

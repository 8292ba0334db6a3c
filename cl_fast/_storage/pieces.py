"""Workers cannot each write to their place in one file of an object store, so the driver joins their pieces."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._read.locations import Location, chunks_of
from .saving import unshared_error
from .writing import write_file


def write_piece(folder: Location, name: str, arrays: Iterable[np.ndarray], number: int) -> None:
    if not folder.is_folder():
        raise unshared_error(folder)
    write_file(folder, f"{name}-{number}", lambda file: file.writelines(array.data for array in arrays))


def take_pieces(folder: Location, name: str, numbers: Iterable[int]) -> Iterator[bytes]:
    """Each is removed once it has been read."""
    for piece in (folder / f"{name}-{number}" for number in numbers):
        if not piece.exists():
            raise unshared_error(folder)
        with piece.open() as stream:
            yield from chunks_of(stream)
        piece.remove()

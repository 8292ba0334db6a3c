"""Writes under a hidden name first, so that nobody sees a file or folder that is not whole."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .._errors import InputError
from .._read.locations import Location

HIDDEN = ".cl_fast-"
DRAFT = f"{HIDDEN}draft-"


@contextmanager
def draft_in(folder: Location) -> Iterator[Location]:
    """Yield a new hidden location in a folder. Whatever is still there at the end is removed."""
    draft = folder / f"{DRAFT}{uuid.uuid4().hex}"
    try:
        yield draft
    finally:
        with suppress(OSError):
            draft.remove()


def replace_file(file: Location, data: bytes | Iterable[bytes | memoryview]) -> None:
    """Write a file so that readers see the old one or the new one, whole, also after an error or an interruption."""
    pieces = [data] if isinstance(data, bytes) else data
    with draft_in(file.parent) as draft:
        if file.store:
            # Closing a stream completes its upload, even one that was interrupted. So a store needs the draft too.
            with draft.create() as upload:
                upload.writelines(pieces)
            file.store.copy_file(draft.path, file.path)
        else:
            os.makedirs(file.parent.path, exist_ok=True)
            with open(draft.path, "wb") as stream:
                stream.writelines(pieces)
            draft.flush()
            os.replace(draft.path, file.path)


def require_writable_on_disk(folder: Location, action: str) -> None:
    """Refuse a local folder that can be neither written to nor made. `action` is for the message, as "save in"."""
    if folder.store:
        return
    path = Path(folder.path)
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot {action} {folder}: {nearest} is not a folder that can be written to.")

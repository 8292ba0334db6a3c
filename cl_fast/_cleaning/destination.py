"""The folder that a cleaned copy goes into."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from .._errors import InputError, listed
from .._read.locations import Location
from .._storage.drafts import DRAFT, draft_in, require_writable_on_disk

SCRATCH = "_scratch"  # within a draft, for files that a cluster's workers need to read
FLUSH_SECONDS = 1
_SYSTEM_FILES = ("lost+found", ".DS_Store")  # which a new disk, or a folder that was looked into, has


def require_empty(out: Location) -> None:
    """Refuse anything but a new or empty folder that can be written to."""
    if out.exists() and not out.is_folder():
        raise InputError(f"{out} exists already. The cleaned data needs a new or empty folder.")
    require_writable_on_disk(out, "write to")
    names = sorted(name for name in out.names() if name not in _SYSTEM_FILES)
    if drafts := [name for name in names if name.startswith(DRAFT)]:
        raise InputError(
            f"{out} holds {drafts[0]}, of a run that is going on or was killed. If it is over, empty {out}."
        )
    if names:
        raise InputError(
            f"{out} exists already, with {listed(names, 3)}. The cleaned data needs a new or empty folder."
        )


def _move_up(draft: Path) -> None:
    """Move what a draft holds into the folder that it is in: all of it, or after an error nothing."""
    if others := [path.name for path in draft.parent.iterdir() if path.name not in (draft.name, *_SYSTEM_FILES)]:
        raise InputError(f"{others[0]} has appeared in {draft.parent} meanwhile. The cleaned data needs it empty.")
    names = os.listdir(draft)
    try:
        for name in names:
            (draft / name).rename(draft.parent / name)
    except BaseException:
        for name in set(names) - set(os.listdir(draft)):
            (draft.parent / name).rename(draft / name)
        raise


def _flush(folder: Path) -> None:
    """Have the system write all files in a folder to the disk."""
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # Spark moves its files
                Location(os.path.join(parent, name)).flush()


@contextmanager
def _flushed(folder: Path) -> Iterator[None]:
    """Flush a folder's files while they are written, so that little is left to wait for at the end."""
    is_over = threading.Event()

    def keep_flushing() -> None:
        while not is_over.wait(FLUSH_SECONDS):
            _flush(folder)

    with ThreadPoolExecutor(1) as pool:
        flushing = pool.submit(keep_flushing)
        try:
            yield
        finally:
            is_over.set()
        flushing.result()
    _flush(folder)


@contextmanager
def _drafted_on_disk(final: Path) -> Iterator[Location]:
    """Yield a hidden folder to write in, and then move its files to the `final` one."""
    # A folder that is there is filled, and not replaced: it has its own permissions, and may be a mount point.
    is_there = final.exists()
    with draft_in(Location.of(final if is_there else final.parent)) as draft:
        draft.make_folder()
        with _flushed(Path(draft.path)):
            yield draft
        if is_there:
            _move_up(Path(draft.path))
        else:
            os.rename(draft.path, final)


@contextmanager
def drafted(out: Location) -> Iterator[Location]:
    """Yield a folder to write in. On a disk, its files appear in `out` once all are whole.

    A store cannot rename, so there it is `out` itself, which is emptied after a failure.
    """
    if out.local:
        with _drafted_on_disk(out.local.resolve()) as draft:
            yield draft
        return
    was_there = out.exists()
    out.make_folder()
    try:
        yield out
    except BaseException:
        with suppress(OSError):
            if was_there:
                out.filesystem.delete_dir_contents(out.path)
            else:
                out.remove()
        raise

"""Replaces the result in a folder all at once.

A save writes its files into a hidden staging folder of its own. It takes effect when SUMMARY_FILE, which names that
folder and lists each file's checksum, is replaced: one step on a disk, and in an object store too. The files are then
put in their places. Until they all are, readers find them in the staging folder.
"""

import posixpath
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from .._errors import InputError
from .._read.locations import CHUNK_BYTES, Location
from .json_files import FORMAT_VERSION, read_summary, staging_of, write_json
from .names import (
    DATA_FILES,
    FORMAT_1_STAGING,
    LOCK_FILE,
    MASK_FILE,
    MEASUREMENT_FILE,
    STAGING,
    SUMMARY_FILE,
)
from .replaceable import ADDED_FILES, may_replace, require_replaceable
from .writing import SavedFile

# In a store, these files in a staging folder tell whether its save is still running.
STARTED_FILE = "started"
FINISHED_FILE = "finished"
ABANDONED_SECONDS = 24 * 3600

type WriteFiles = Callable[[Location], list[SavedFile]]


def save(folder: Location, write: WriteFiles, summary: Mapping[str, object]) -> None:
    """Replace the result in a folder. `write` makes its files in the empty folder that it is given."""
    require_replaceable(folder)
    if folder.store:
        staging, files = _commit(folder, write, summary)
        _copy_into_place(folder, staging, files)
        return
    from filelock import FileLock

    folder.make_folder()
    with FileLock(Path(folder.path, LOCK_FILE)):
        # No other save is running, so every staging folder but the current result's was left by a kill.
        for abandoned in _staging_folders(folder, but=_current_staging(folder)):
            abandoned.remove()
        staging, files = _commit(folder, write, summary)
        _move_into_place(folder, Path(staging.path), files)
        for spent in _staging_folders(folder):
            spent.remove()


def save_measurement(folder: Location, save_id: object, values: Mapping[str, object]) -> None:
    """Add a measurement to one saved result. If another has replaced that meanwhile, readers pass it over."""
    file = folder / MEASUREMENT_FILE
    if not may_replace(folder, MEASUREMENT_FILE, summary=None):
        raise InputError(f"{file} exists and is not cl_fast's. Move it out of the result.")
    write_json(file, {"save_id": save_id, **values})


def unshared_error(folder: Location) -> InputError:
    """Return the refusal of a folder that is a different one on each machine of a cluster."""
    return InputError(f"The workers and the driver do not see the same {folder}. Save where they all can.")


def _commit(folder: Location, write: WriteFiles, values: Mapping[str, object]) -> tuple[Location, list[SavedFile]]:
    """Write the files into a new staging folder, and then the summary that names it. Return it and the files."""
    summary: dict[str, object] = {"format_version": FORMAT_VERSION, "save_id": uuid.uuid4().hex}
    staging = folder / staging_of(summary)
    staging.make_folder()
    try:
        if folder.store:  # folders in a store have no time, so this tells when one was abandoned
            (staging / STARTED_FILE).create().close()
        files = write(staging)
        if any((staging / file.name).size != file.size for file in files):
            raise unshared_error(folder)
        summary["has_mask"] = any(file.name == MASK_FILE for file in files)
        summary |= values
        summary["files"] = [file._asdict() for file in files]
        write_json(folder / SUMMARY_FILE, summary)
    except BaseException:
        with suppress(OSError):
            if staging != _current_staging(folder):  # an interruption can come just after the summary is replaced
                staging.remove()
        raise
    for name in ADDED_FILES:  # they show the earlier result
        (folder / name).remove()
    return staging, files


def _current_staging(folder: Location) -> Location:
    """Return the staging folder that the summary names now."""
    return folder / staging_of(read_summary(folder) or {})


def _staging_folders(folder: Location, but: Location | None = None) -> list[Location]:
    """Return the staging folders within a result's folder, perhaps leaving one out."""
    found = [folder / name for name in folder.names() if name.startswith((STAGING, FORMAT_1_STAGING))]
    return [staging for staging in found if staging != but]


def _move_into_place(folder: Location, staging: Path, files: list[SavedFile]) -> None:
    """Move the files from their staging folder to their places on a disk, and remove the earlier result's."""
    expected = {staging / file.name for file in files}
    for stray in set(staging.glob("*/*")) - expected:  # from a cluster's task that failed
        stray.unlink()
    for name in DATA_FILES:
        (folder / name).remove()
        if (staging / name).exists():
            (staging / name).replace((folder / name).path)


def _is_running(staging: Location) -> bool:
    """Return whether the save with this staging folder in a store has neither finished nor been abandoned."""
    files = [info for info in staging.contents(recursive=True) if info.is_file]
    if not files:
        return True  # it is only just starting
    if any(info.base_name == FINISHED_FILE for info in files):
        return False
    is_abandoned = all(info.mtime and time.time() - info.mtime.timestamp() > ABANDONED_SECONDS for info in files)
    return not is_abandoned


def _copy_files(folder: Location, staging: Location, files: list[SavedFile]) -> None:
    """Remove the earlier result's files, and copy the new ones from their staging folder."""
    for name in DATA_FILES:
        (folder / name).remove()
    for subfolder in {posixpath.dirname(file.name) for file in files if "/" in file.name}:
        (folder / subfolder).make_folder()
    for file in files:
        with (staging / file.name).open() as source, (folder / file.name).create() as target:
            shutil.copyfileobj(source, target, CHUNK_BYTES)


def _copy_into_place(folder: Location, staging: Location, files: list[SavedFile]) -> None:
    """Put the files in their places in a store, and clear up after saves that are over.

    A store has no locks. If another save runs meanwhile, their copies may mix, so the staging folder is kept.
    """

    def is_another_running() -> bool:
        return any(map(_is_running, _staging_folders(folder, but=staging)))

    has_overlapped = is_another_running()
    try:
        _copy_files(folder, staging, files)
    except OSError:  # another save may have removed a file
        if not (has_overlapped or is_another_running() or staging != _current_staging(folder)):
            raise
        has_overlapped = True
    for other in _staging_folders(folder, but=staging):
        if _is_running(other):
            has_overlapped = True
        elif other != _current_staging(folder):
            with suppress(OSError):  # another save is removing it too
                other.remove()
    if has_overlapped or staging != _current_staging(folder):
        (staging / FINISHED_FILE).create().close()
    else:
        staging.remove()

"""Replaces the result in a folder all at once.

A save writes its files into a hidden staging folder of its own. It takes effect when SUMMARY_FILE, which names that
folder and lists each file's checksum, is replaced: one step on a disk, and in an object store too. The files are then
put in their places. Until they all are, readers find them in the staging folder.
"""

import json
import re
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import xxhash

from .._errors import InputError, listed
from .._read.locations import CHUNK_BYTES, Location
from .drafts import HIDDEN, draft_in, replace_file, require_writable_on_disk
from .writing import SavedFile

FORMAT = "cl_fast result"
FORMAT_VERSION = 3
SUMMARY_FILE = "summary.json"
ISSUES_FILE = "issues.parquet"
MASK_FILE = "mask.npy"
CLASSES_FILE = "classes.parquet"
PAIRS_FILE = "class_pairs.parquet"
SCORES_FILE = "scores.npy"
SCORE_PARTS = "scores.parquet"  # from Spark, whose rows have no order
GROUPS_FILE = "groups.parquet"
PREVIEWS_FILE = "previews.parquet"
SPOT_CHECK_FILE = "spot_check.parquet"
VERDICTS_FILE = "verdicts.parquet"
DISPUTED_FILE = "disputed.parquet"
REVIEW_FILES = (SPOT_CHECK_FILE, VERDICTS_FILE, DISPUTED_FILE)
SMALL_FILES = (CLASSES_FILE, PAIRS_FILE, GROUPS_FILE, PREVIEWS_FILE, *REVIEW_FILES)  # all that a report needs
DATA_FILES = (ISSUES_FILE, MASK_FILE, SCORES_FILE, SCORE_PARTS, *SMALL_FILES)
OPTIONAL_FILES = (SCORES_FILE, SCORE_PARTS, GROUPS_FILE, PREVIEWS_FILE, *REVIEW_FILES)
MEASUREMENT_FILE = "measurement.json"  # added to a saved result, which is too large to save again for it
REPORT_FILE = "report.html"
REPORT_MARK = b'<meta name="generator" content="cl_fast">'
CSV_FILE = "issues.csv"
# As it is written. A spreadsheet that saves it again, with a person's notes, drops the quotes.
_ISSUES_HEADER = re.compile(rb'\xef\xbb\xbf"(row|image)",.*"(suggested_label|problem)",.*"score"\n')
# People's files, which a save leaves alone: with a name or "(1)" added, and as a spreadsheet's lock file.
_DECISIONS = re.compile(r".*decisions.*\.(csv#?|tsv|txt|xlsx|ods)", re.IGNORECASE)
STAGING = f"{HIDDEN}staging-"
LOCK_FILE = f"{HIDDEN}lock"
FORMAT_1_STAGING = f"{HIDDEN}committed"  # holds the summary too, after a kill
SUMMARY_ATTEMPTS = 5
# In a store, these files in a staging folder tell whether its save is still running.
STARTED_FILE = "started"
FINISHED_FILE = "finished"
ABANDONED_SECONDS = 24 * 3600


def checksum_of(summary: Mapping[str, object]) -> str:
    rest = {key: value for key, value in summary.items() if key != "checksum"}
    return xxhash.xxh3_64_hexdigest(json.dumps(rest, sort_keys=True).encode())


def _summary_in(file: Location) -> dict[str, object] | None:
    # A store is asked for a file's size and then for its bytes, so one that is replaced in between comes cut short.
    for _ in range(1 if file.local else SUMMARY_ATTEMPTS):
        try:
            values = json.loads(file.read())
        except ValueError:
            continue
        except FileNotFoundError, NotADirectoryError, IsADirectoryError:
            return None
        return values if isinstance(values, dict) and values.get("format") == FORMAT else None
    return None


def read_summary(folder: Location) -> dict[str, object] | None:
    summary = _summary_in(folder / SUMMARY_FILE)
    if summary is None or summary.get("format_version") == 1:
        return _summary_in(folder / FORMAT_1_STAGING / SUMMARY_FILE) or summary
    return summary


def staging_of(summary: Mapping[str, object]) -> str:
    return f"{STAGING}{summary['save_id']}" if "save_id" in summary else FORMAT_1_STAGING


def save_measurement(folder: Location, save_id: object, values: Mapping[str, object]) -> None:
    """Add a measurement to one saved result. If another has replaced that meanwhile, readers pass it over."""
    if not _may_replace(folder, MEASUREMENT_FILE, None):
        raise InputError(f"{folder / MEASUREMENT_FILE} exists and is not cl_fast's. Move it out of the result.")
    saved = {"format": FORMAT, "save_id": save_id, **values}
    saved["checksum"] = checksum_of(saved)
    replace_file(folder / MEASUREMENT_FILE, json.dumps(saved, indent=1).encode())


def read_measurement(folder: Location, summary: Mapping[str, object]) -> dict[str, object] | None:
    """Return what `save_measurement` added to the result with this summary, if anything."""
    saved = _summary_in(folder / MEASUREMENT_FILE)
    return saved if saved and saved.get("save_id") == summary.get("save_id") else None


def is_report(file: Location) -> bool:
    with suppress(OSError), file.open() as stream:
        return REPORT_MARK in stream.read(500)
    return False


def is_issues_csv(file: Location) -> bool:
    with suppress(OSError), file.open() as stream:
        return bool(_ISSUES_HEADER.match(stream.read(1 << 16)))
    return False


# Files that are added to a saved result, and what tells each from a user's own file of that name.
_ADDED_FILES: dict[str, Callable[[Location], bool]] = {
    REPORT_FILE: is_report,
    CSV_FILE: is_issues_csv,
    MEASUREMENT_FILE: lambda file: _summary_in(file) is not None,
}


def _may_replace(folder: Location, name: str, summary: Mapping[str, object] | None) -> bool:
    """Return whether a save can go on with this name in the folder: the file is its own, or one it leaves alone."""
    if name.startswith(HIDDEN) or name == ".DS_Store" or _DECISIONS.fullmatch(name):
        return True
    file = folder / name
    if name in _ADDED_FILES:
        return _ADDED_FILES[name](file) or not file.exists()
    if summary is None or name not in (*DATA_FILES, SUMMARY_FILE):
        return False
    if name not in OPTIONAL_FILES or name in str(summary.get("files")):  # which may be damaged
        return True
    # Such a file that the result does not list is the user's own, unless a save has yet to remove it.
    return (folder / staging_of(summary)).exists() or not file.exists()


def require_replaceable(folder: Location) -> None:
    """Refuse a folder that cannot be written to, or that holds more than a result."""
    require_writable_on_disk(folder, "save in")
    if folder.store:
        if folder.exists() and not folder.is_folder():
            raise InputError(f"Cannot save in {folder}: it is a file.")
        folder.make_folder()
    names = folder.names()
    if folder.store and not names:  # fail now, and not after the audit, if the store cannot be written to
        with draft_in(folder) as trial:
            trial.create().close()
            trial.remove()
    # Read after the listing: a save that runs meanwhile writes its summary before its other files appear.
    summary = read_summary(folder)
    others = sorted(name for name in names if not _may_replace(folder, name, summary))
    if others:
        raise InputError(f"{folder} holds more than a cl_fast result ({listed(others, 5)}). Save in another folder.")


def save(folder: Location, write: Callable[[Location], list[SavedFile]], summary: Mapping[str, object]) -> None:
    """Replace the result in a folder. `write` makes its files in the empty folder that it is given."""
    require_replaceable(folder)
    if not folder.local:
        staging, files = _commit(folder, write, summary)
        _copy_into_place(folder, staging, files)
        return
    from filelock import FileLock

    folder.make_folder()
    with FileLock(folder.local / LOCK_FILE):
        # No other save is running, so every staging folder but the current result's was left by a kill.
        for abandoned in _staging_folders(folder, but=_current_staging(folder)):
            abandoned.remove()
        staging, files = _commit(folder, write, summary)
        _move_into_place(folder, Path(staging.path), files)
        for spent in _staging_folders(folder):
            spent.remove()


def _commit(
    folder: Location, write: Callable[[Location], list[SavedFile]], values: Mapping[str, object]
) -> tuple[Location, list[SavedFile]]:
    """Write the files into a new staging folder, and then the summary that names it. Return it and the files."""
    summary: dict[str, object] = {"format": FORMAT, "format_version": FORMAT_VERSION, "save_id": uuid.uuid4().hex}
    staging = folder / staging_of(summary)
    staging.make_folder()
    try:
        if folder.store:  # folders in a store have no time, so this tells when one was abandoned
            (staging / STARTED_FILE).create().close()
        files = write(staging)
        if any((staging / file.name).size != file.size for file in files):
            raise unshared_error(folder)
        summary |= {"has_mask": any(file.name == MASK_FILE for file in files), **values}
        summary["files"] = [file._asdict() for file in files]
        summary["checksum"] = checksum_of(summary)
        replace_file(folder / SUMMARY_FILE, json.dumps(summary, indent=1).encode())
    except BaseException:
        with suppress(OSError):
            if staging != _current_staging(folder):  # an interruption can come just after the summary is replaced
                staging.remove()
        raise
    for name in _ADDED_FILES:  # they show the earlier result
        (folder / name).remove()
    return staging, files


def unshared_error(folder: Location) -> InputError:
    return InputError(f"The workers and the driver do not see the same {folder}. Save where they all can.")


def _current_staging(folder: Location) -> Location:
    """Return the staging folder that the summary names now."""
    return folder / staging_of(read_summary(folder) or {})


def _staging_folders(folder: Location, but: Location | None = None) -> list[Location]:
    found = [folder / name for name in folder.names() if name.startswith((STAGING, FORMAT_1_STAGING))]
    return [staging for staging in found if staging != but]


def _move_into_place(folder: Location, staging: Path, files: list[SavedFile]) -> None:
    for stray in set(staging.glob("*/*")) - {staging / file.name for file in files}:  # from a task that failed
        stray.unlink()
    for name in DATA_FILES:
        (folder / name).remove()
        if (staging / name).exists():
            (staging / name).replace((folder / name).path)


def _is_running(staging: Location) -> bool:
    """Return whether the save with this staging folder in a store has neither finished nor been abandoned."""
    files = [info for info in staging.contents(recursive=True) if info.is_file]
    is_stale = all(info.mtime and time.time() - info.mtime.timestamp() > ABANDONED_SECONDS for info in files)
    return not (files and is_stale) and not any(info.base_name == FINISHED_FILE for info in files)


def _copy_files(folder: Location, staging: Location, files: list[SavedFile]) -> None:
    for name in DATA_FILES:
        (folder / name).remove()
    for parts in {file.name.rpartition("/")[0] for file in files} - {""}:
        (folder / parts).make_folder()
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

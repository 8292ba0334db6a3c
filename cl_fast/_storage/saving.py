"""Replaces the result in a folder all at once.

A save writes its files into a hidden staging folder of its own. It takes effect when SUMMARY_FILE, which names that
folder and lists each file's checksum, is replaced: one step on a disk, and in an object store too. The files are then
put in their places. Until they all are, readers find them in the staging folder.
"""

import json
import os
import re
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import xxhash

from .._errors import InputError, listed
from .location import Location, SavedFile, chunks_of

FORMAT, FORMAT_VERSION = "cl_fast result", 3
ISSUES_FILE, MASK_FILE = "issues.parquet", "mask.npy"
CLASSES_FILE, PAIRS_FILE, SUMMARY_FILE = "classes.parquet", "class_pairs.parquet", "summary.json"
SCORES_FILE, SCORE_PARTS = "scores.npy", "scores.parquet"  # the second is from Spark, whose rows have no order
GROUPS_FILE, PREVIEWS_FILE = "groups.parquet", "previews.parquet"
SPOT_CHECK_FILE, VERDICTS_FILE, DISPUTED_FILE = "spot_check.parquet", "verdicts.parquet", "disputed.parquet"
REVIEW_FILES = (SPOT_CHECK_FILE, VERDICTS_FILE, DISPUTED_FILE)
SMALL_FILES = (CLASSES_FILE, PAIRS_FILE, GROUPS_FILE, PREVIEWS_FILE, *REVIEW_FILES)  # all that a report needs
DATA_FILES = (ISSUES_FILE, MASK_FILE, SCORES_FILE, SCORE_PARTS, *SMALL_FILES)
OPTIONAL_FILES = (SCORES_FILE, SCORE_PARTS, GROUPS_FILE, PREVIEWS_FILE, *REVIEW_FILES)
MEASUREMENT_FILE = "measurement.json"  # added to a saved result, which is too large to save again for it
REPORT_FILE, REPORT_MARK = "report.html", b'<meta name="generator" content="cl_fast">'
CSV_FILE = "issues.csv"
# As it is written. A spreadsheet that saves it again, with a person's notes, drops the quotes.
_ISSUES_HEADER = re.compile(rb'\xef\xbb\xbf"(row|image)",.*"(suggested_label|problem)",.*"score"\n')
# People's files, which a save leaves alone: with a name or "(1)" added, and as a spreadsheet's lock file.
_DECISIONS = re.compile(r".*decisions.*\.(csv#?|tsv|txt|xlsx|ods)", re.IGNORECASE)
HIDDEN = ".cl_fast-"
STAGING, LOCK_FILE, DRAFT = f"{HIDDEN}staging-", f"{HIDDEN}lock", f"{HIDDEN}draft-"
FORMAT_1_STAGING = f"{HIDDEN}committed"  # holds the summary too, after a kill
SUMMARY_ATTEMPTS = 5
STARTED_FILE, FINISHED_FILE, ABANDONED_SECONDS = "started", "finished", 24 * 3600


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


def _may_replace(folder: Location, name: str, summary: Mapping[str, object] | None) -> bool:
    if name.startswith(HIDDEN) or name == ".DS_Store" or _DECISIONS.fullmatch(name):
        return True
    if name in (REPORT_FILE, CSV_FILE):
        return (is_report if name == REPORT_FILE else is_issues_csv)(folder / name) or not (folder / name).exists()
    if name == MEASUREMENT_FILE:
        return _summary_in(folder / name) is not None or not (folder / name).exists()
    if summary is None or name not in (*DATA_FILES, SUMMARY_FILE):
        return False
    if name not in OPTIONAL_FILES or name in str(summary.get("files")):  # which may be damaged
        return True
    # Such a file that the result does not list is the user's own, unless a save has yet to remove it.
    return (folder / staging_of(summary)).exists() or not (folder / name).exists()


def require_replaceable(folder: Location) -> None:
    if folder.local:
        nearest = next(path for path in (folder.local, *folder.local.parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(f"Cannot save in {folder}: {nearest} is not a folder that can be written to.")
        names = os.listdir(folder.local) if folder.local.exists() else []
    elif folder.exists() and not folder.is_folder():
        raise InputError(f"Cannot save in {folder}: it is a file.")
    else:
        folder.make_folder()
        names = [info.base_name for info in folder.contents()]
        if not names:  # fail now, and not after the audit, if the store cannot be written to
            trial = folder / draft_name()
            trial.create().close()
            trial.remove()
    # Read after the listing: a save that runs meanwhile writes its summary before its other files appear.
    summary = read_summary(folder)
    others = sorted(name for name in names if not _may_replace(folder, name, summary))
    if others:
        raise InputError(f"{folder} holds more than a cl_fast result ({listed(others, 5)}). Save in another folder.")


def draft_name() -> str:
    """Return a hidden name for a file or folder that is not yet whole."""
    return f"{DRAFT}{uuid.uuid4().hex}"


def replace_file(file: Location, data: bytes | Iterable[bytes | memoryview]) -> None:
    """Write a file so that readers see the old one or the new one, whole, also after an error or an interruption."""
    pieces = [data] if isinstance(data, bytes) else data
    draft = file.parent / draft_name()
    try:
        if file.local is None:
            # Closing a stream completes its upload, even one that was interrupted. So that is not the file's own.
            with draft.create() as upload:
                for piece in pieces:
                    upload.write(piece)
            file.filesystem.copy_file(draft.path, file.path)
            return
        file.local.parent.mkdir(parents=True, exist_ok=True)
        with open(draft.path, "wb") as stream:
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft.path, file.path)
    finally:
        with suppress(OSError):
            draft.remove()


def save(folder: Location, write: Callable[[Location], list[SavedFile]], summary: Mapping[str, object]) -> None:
    """`write` makes the result's files in the empty folder that it is given."""
    require_replaceable(folder)
    if not folder.local:
        staging, files = _commit(folder, write, summary)
        return _copy_into_place(folder, staging, files)
    from filelock import FileLock

    folder.make_folder()
    with FileLock(folder.local / LOCK_FILE):
        # No other save is running, so every staging folder but the current result's was left by a kill.
        _remove_staging_folders(folder, keep=staging_of(read_summary(folder) or {}))
        staging, files = _commit(folder, write, summary)
        _move_into_place(folder, Path(staging.path), files)
        _remove_staging_folders(folder)


def _commit(
    folder: Location, write: Callable[[Location], list[SavedFile]], values: Mapping[str, object]
) -> tuple[Location, list[SavedFile]]:
    summary: dict[str, object] = {"format": FORMAT, "format_version": FORMAT_VERSION, "save_id": uuid.uuid4().hex}
    staging = folder / staging_of(summary)
    staging.make_folder()
    try:
        if not folder.local:  # folders in a store have no time, so this tells when one was abandoned
            (staging / STARTED_FILE).create().close()
        files = write(staging)
        if any((staging / file.name).info().size != file.size for file in files):
            raise unshared_error(folder)
        summary |= {"has_mask": any(file.name == MASK_FILE for file in files), **values}
        summary["files"] = [file._asdict() for file in files]
        summary["checksum"] = checksum_of(summary)
        replace_file(folder / SUMMARY_FILE, json.dumps(summary, indent=1).encode())
    except BaseException:
        with suppress(OSError):
            if not _is_current(folder, staging):  # an interruption can come just after the summary is replaced
                staging.remove()
        raise
    for name in (REPORT_FILE, CSV_FILE, MEASUREMENT_FILE):  # they show the earlier result
        (folder / name).remove()
    return staging, files


def unshared_error(folder: Location) -> InputError:
    return InputError(f"The workers and the driver do not see the same {folder}. Save where they all can.")


def _is_current(folder: Location, staging: Location) -> bool:
    return staging == folder / staging_of(read_summary(folder) or {})


def _staging_names(folder: Location) -> list[str]:
    names = os.listdir(folder.local) if folder.local else [info.base_name for info in folder.contents()]
    return [name for name in names if name.startswith((STAGING, FORMAT_1_STAGING))]


def _remove_staging_folders(folder: Location, keep: str | None = None) -> None:
    for name in _staging_names(folder):
        if name != keep:
            (folder / name).remove()


def _move_into_place(folder: Location, staging: Path, files: list[SavedFile]) -> None:
    for stray in set(staging.glob("*/*")) - {staging / file.name for file in files}:  # from a task that failed
        stray.unlink()
    for name in DATA_FILES:
        (folder / name).remove()
        if (staging / name).exists():
            (staging / name).replace((folder / name).path)


def _is_running(staging: Location) -> bool:
    files = [info for info in staging.contents(recursive=True) if info.is_file]
    is_stale = all(info.mtime and time.time() - info.mtime.timestamp() > ABANDONED_SECONDS for info in files)
    return not (files and is_stale) and not any(info.base_name == FINISHED_FILE for info in files)


def _copy_into_place(folder: Location, staging: Location, files: list[SavedFile]) -> None:
    """A store has no locks. If another save runs meanwhile, their copies may mix, so the staging folder is kept."""

    def others() -> list[Location]:
        return [folder / name for name in _staging_names(folder) if folder / name != staging]

    has_rival = any(map(_is_running, others()))
    try:
        for name in DATA_FILES:
            (folder / name).remove()
        for parts in {file.name.rpartition("/")[0] for file in files} - {""}:
            (folder / parts).make_folder()
        for file in files:
            with (staging / file.name).open() as source, (folder / file.name).create() as target:
                for chunk in chunks_of(source):
                    target.write(chunk)
    except OSError:  # a rival has removed a file
        if not (has_rival := has_rival or any(map(_is_running, others())) or not _is_current(folder, staging)):
            raise
    for other in others():
        if _is_running(other):
            has_rival = True
        elif not _is_current(folder, other):
            with suppress(OSError):  # a rival is removing it too
                other.remove()
    if has_rival or not _is_current(folder, staging):
        (staging / FINISHED_FILE).create().close()
    else:
        staging.remove()

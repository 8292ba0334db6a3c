"""Tells cl_fast's own files from the user's, so that a save replaces only the former."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from .._errors import InputError, listed
from .._read.locations import Location
from .drafts import HIDDEN, draft_in, require_writable_on_disk
from .json_files import read_json, read_summary, staging_of
from .names import CSV_FILE, DATA_FILES, MEASUREMENT_FILE, OPTIONAL_FILES, REPORT_FILE, SUMMARY_FILE

_REPORT_MARK = b'<meta name="generator" content="cl_fast">'
_REPORT_MARK_BYTES = 500  # within which it lies
# As it is written. A spreadsheet that saves it again, with a person's notes, drops the quotes.
_ISSUES_HEADER = re.compile(rb'\xef\xbb\xbf"(row|image)",.*"(suggested_label|problem)",.*"score"\n')
_ISSUES_HEADER_BYTES = 1 << 16
# People's files, which a save leaves alone: with a name or "(1)" added, and as a spreadsheet's lock file.
_DECISIONS = re.compile(r".*decisions.*\.(csv#?|tsv|txt|xlsx|ods)", re.IGNORECASE)


def _first_bytes(file: Location, count: int) -> bytes:
    """Return the start of a file, or nothing if it cannot be read."""
    with suppress(OSError), file.open() as stream:
        return bytes(stream.read(count))
    return b""


def is_report(file: Location) -> bool:
    """Return whether a file is a report that cl_fast wrote."""
    return _REPORT_MARK in _first_bytes(file, _REPORT_MARK_BYTES)


def is_issues_csv(file: Location) -> bool:
    """Return whether a file is a CSV of issues that cl_fast wrote, and that no spreadsheet has saved since."""
    return bool(_ISSUES_HEADER.match(_first_bytes(file, _ISSUES_HEADER_BYTES)))


# Files that are added to a saved result, and what tells each from a user's own file of that name.
ADDED_FILES: dict[str, Callable[[Location], bool]] = {
    REPORT_FILE: is_report,
    CSV_FILE: is_issues_csv,
    MEASUREMENT_FILE: lambda file: read_json(file) is not None,
}


def may_replace(folder: Location, name: str, summary: Mapping[str, object] | None) -> bool:
    """Return whether a save can go on with this name in the folder: the file is its own, or one it leaves alone."""
    if name.startswith(HIDDEN) or name == ".DS_Store" or _DECISIONS.fullmatch(name):
        return True
    file = folder / name
    if is_ours := ADDED_FILES.get(name):
        return is_ours(file) or not file.exists()
    if summary is None or name not in (*DATA_FILES, SUMMARY_FILE):
        return False
    is_listed = name in str(summary.get("files"))  # as text, since the list may be damaged
    if is_listed or name not in OPTIONAL_FILES:
        return True
    # An optional file that the result does not list is the user's own, unless a save has yet to remove it.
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
    others = sorted(name for name in names if not may_replace(folder, name, summary))
    if others:
        raise InputError(f"{folder} holds more than a cl_fast result ({listed(others, 5)}). Save in another folder.")

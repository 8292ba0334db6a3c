"""Replaces the result in a folder all at once.

A save is written to a hidden staging folder, and takes effect when that is renamed to COMMITTED. Its files then move
into place one by one; until they all have, readers look in COMMITTED first.
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import InputError, listed
from .flags import ISSUES_FILE, MASK_FILE

FORMAT, FORMAT_VERSION = "cl_fast result", 1
CLASSES_FILE, PAIRS_FILE, SUMMARY_FILE = "classes.parquet", "class_pairs.parquet", "summary.json"
FILES = (ISSUES_FILE, MASK_FILE, CLASSES_FILE, PAIRS_FILE, SUMMARY_FILE)
REPORT_FILE, REPORT_MARK = "report.html", b'<meta name="generator" content="cl_fast">'
STAGING, COMMITTED = ".cl_fast-staging-", ".cl_fast-committed"


def current(folder: Path, name: str) -> Path:
    return folder / COMMITTED / name if (folder / COMMITTED / name).exists() else folder / name


def parts_of(issues: Path) -> list[Path]:
    return sorted(issues.glob("*.parquet")) if issues.is_dir() else [issues]


def require_issues(folder: Path, count: int) -> None:
    import pyarrow.parquet as pq

    parts = [part for part in parts_of(folder / ISSUES_FILE) if part.exists()]
    if not parts or sum(pq.read_metadata(part).num_rows for part in parts) != count:
        raise InputError(f"Not all issues reached {folder.parent}. Save on a file system that the workers share.")


def write_summary(folder: Path, values: dict[str, Any]) -> None:
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "has_mask": (folder / MASK_FILE).exists()}
    (folder / SUMMARY_FILE).write_text(json.dumps(header | values, indent=1), encoding="utf-8")


def read_summary(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        values = json.loads(current(folder, SUMMARY_FILE).read_bytes())
        if isinstance(values, dict) and values.get("format") == FORMAT:
            return values
    return None


def is_report(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return REPORT_MARK in file.read(500)
    return False


def require_replaceable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot save in {folder}: {nearest} is not a folder that can be written to.")
    ours = {*(FILES if read_summary(folder) else ()), COMMITTED, ".DS_Store"}
    others = sorted(
        path.name
        for path in folder.glob("*")
        if not (path.name in ours or path.name.startswith(STAGING) or (path.name == REPORT_FILE and is_report(path)))
    )
    if others:
        raise InputError(f"{folder} holds more than a cl_fast result ({listed(others, 5)}). Save in another folder.")


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _move_into_place(folder: Path) -> None:
    committed = folder / COMMITTED
    if not committed.exists():
        return
    if not (read_summary(folder) or {}).get("has_mask"):
        _remove(folder / MASK_FILE)
    _remove(folder / REPORT_FILE)  # it shows the result that is being replaced
    for name in FILES:
        if (committed / name).exists():
            if (committed / name).is_dir() or (folder / name).is_dir():
                _remove(folder / name)
            (committed / name).replace(folder / name)
    shutil.rmtree(committed)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yields an empty folder whose files, if no error comes, replace the result in `folder`."""
    require_replaceable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    _move_into_place(folder)
    for abandoned in folder.glob(f"{STAGING}*"):
        _remove(abandoned)
    staging = folder.absolute() / f"{STAGING}{uuid.uuid4().hex}"
    staging.mkdir()
    try:
        yield staging
        for path in filter(Path.is_file, staging.rglob("*")):
            with path.open("rb+" if os.name == "nt" else "rb") as file:
                os.fsync(file.fileno())  # a full disk may show only now
        staging.rename(folder / COMMITTED)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _move_into_place(folder)

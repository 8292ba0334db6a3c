"""Reads a saved result, and refuses one that is not whole."""

import io
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from .._errors import InputError
from .._map.examples import Highlights
from .._options import Label, PathLike
from .._output import tables
from .._output.regions import previews_from
from .._output.saved import SavedOutput
from .._read.locations import Location, chunks_of
from .._read.schema import Schema
from .._review.spot_check import SpotCheck
from .._review.state import Review
from .._review.verdicts import Match, matches_in, matches_of_format_2
from .._storage.json_files import FORMAT_VERSION, checksum_of, read_measurement, read_summary, staging_of
from .._storage.names import (
    CLASSES_FILE,
    DATA_FILES,
    DISPUTED_FILE,
    FORMAT_1_STAGING,
    GROUPS_FILE,
    ISSUES_FILE,
    MASK_FILE,
    MEASUREMENT_FILE,
    PAIRS_FILE,
    PREVIEWS_FILE,
    REVIEW_FILES,
    SMALL_FILES,
    SPOT_CHECK_FILE,
    SUMMARY_FILE,
    VERDICTS_FILE,
)
from .._storage.snapshot import Snapshot
from .._storage.writing import SavedFile
from .._tasks import TASKS
from .result import Result

ATTEMPTS = 100  # each but the last is overtaken by a save
Summary = dict[str, Any]  # as JSON gives it
_SUMMARY_TYPES = {"settings": dict, "examples": list, "named_classes": bool, "has_mask": bool}
_SUMMARY_TYPES |= dict.fromkeys(("n_rows", "n_classes", "n_issues", "n_unlabelled", "n_skipped"), int)
_SETTING_TYPES = {"method": str, "top": int | None, "threshold": str | int | float | list}
_EXAMPLE_TYPES = {"row": int, "label": int, "column": int, "score": float, "own": float, "other": float}
_RENAMED = {"column": "suggested", "own": "label_prob", "other": "suggested_prob"}  # in the examples, since format 1


class Damage(Exception):
    """A saved result is not as it was written."""


def load(folder: PathLike) -> Result:
    """Read the result that `Result.save` or `cl-fast audit --out` wrote.

    Parameters
    ----------
    folder : path or URL
        It may be from any earlier release. Once it is loaded, it is free to be saved over.

    Returns
    -------
    Result
        With NumPy arrays and pyarrow Tables, whichever engine made it.

    Raises
    ------
    InputError
        If the folder holds no result, or one that is damaged.

    Examples
    --------
    >>> cl_fast.audit([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.9, 0.8, 0.9, 0.7]).save("out")
    >>> cl_fast.load("out").issues["row"].to_pylist()
    [2]
    """
    return read_result(Location.of(folder))


def read_result(folder: Location, keep_rows: bool = True) -> Result:
    """Read a saved result. Without `keep_rows`, its issues and mask are only checked, which will do for a report.

    A reader takes no lock, as the folder may be read-only or in a store. It starts again if a save overtakes it.
    """
    for _ in range(ATTEMPTS):
        summary = read_summary(folder)
        try:
            result = _read(folder, summary, keep_rows)
            if "checksum" in (summary or {}) or read_summary(folder) == summary:
                return result
        except Damage as error:
            if repr(read_summary(folder)) == repr(summary):  # NaN would not equal itself
                raise InputError(f"The result in {folder} is damaged: {error}.") from error
    raise InputError(f"The result in {folder} was replaced {ATTEMPTS} times while it was being read.")


def _read(folder: Location, summary: Summary | None, keep_rows: bool) -> Result:
    """Read the files that a summary lists. Raise `Damage` unless they match their checksums."""
    if summary is None:
        if (folder / SUMMARY_FILE).exists() and (folder / PAIRS_FILE).exists():
            raise Damage(f"{SUMMARY_FILE} cannot be read")
        raise InputError(f"{folder} holds no cl_fast result: its {SUMMARY_FILE} is missing or not one of ours.")
    _require_types(summary, {"format_version": int})
    if summary["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was saved by cl_fast {summary.get('cl_fast_version')}. Upgrade to read it.")
    if summary["format_version"] == 1 and "checksum" not in summary:
        return _read_format_1(folder, summary)
    if summary.get("checksum") != checksum_of(summary):
        raise Damage(f"{SUMMARY_FILE} does not match its checksum")
    files = Snapshot()
    for file in (SavedFile(**fields) for fields in summary["files"]):
        with _open(folder, summary, file.name) as stream:
            chunks = _checked(chunks_of(stream), file)
            if keep_rows or file.name in SMALL_FILES:
                files.add(file.name, chunks)
            for _ in chunks:
                pass
    if measured := read_measurement(folder, summary):
        if measured.get("checksum") != checksum_of(measured):
            raise Damage(f"{MEASUREMENT_FILE} does not match its checksum; delete it, and measure again")
        summary = summary | {"spot_check": measured["spot_check"]}
    return _result(files, summary)


def _open(folder: Location, summary: Summary, name: str) -> pa.NativeFile:
    """Open a file of a result: in the staging folder of its save, if it is still there, or else in its place."""
    if ".." in name or name.partition("/")[0] not in DATA_FILES:
        raise Damage(f"it lists {name!r}, which is no part of a result")
    for place in (folder / staging_of(summary), folder):
        try:
            return (place / name).open()
        except FileNotFoundError, NotADirectoryError:
            continue
        except OSError:
            if not (place / name).is_folder() and (place / name).exists():
                raise
    raise Damage(f"{name} is missing")


def _checked(chunks: Iterator[bytes], file: SavedFile) -> Iterator[bytes]:
    checksum = xxhash.xxh3_64()
    for chunk in chunks:
        checksum.update(chunk)
        yield chunk
    if checksum.hexdigest() != file.checksum:
        raise Damage(f"{file.name} does not match its checksum")


def _review(files: Snapshot, summary: Summary, names: list[Label] | None) -> Review:
    """Return the verdicts and the spot check of a saved result."""
    saved = {name: files.table(name) for name in REVIEW_FILES if name in files.spans}
    spot_check = None
    if SPOT_CHECK_FILE in saved:
        spot_check = SpotCheck.of_saved(saved[SPOT_CHECK_FILE], summary["spot_check"])
    matches: tuple[Match, ...] = ()
    if summary["format_version"] == 2:
        verdicts = saved[VERDICTS_FILE].to_pylist() if VERDICTS_FILE in saved else []
        matches = matches_of_format_2(verdicts, summary.get("dropped_ids", ()), names, summary["n_rows"])
    elif VERDICTS_FILE in saved:
        matches = matches_in(saved[VERDICTS_FILE])
    return Review(matches, spot_check, disputed_rows=saved.get(DISPUTED_FILE))


def _result(files: Snapshot, summary: Summary) -> Result:
    """Put a result together from its files and its summary. Older formats lack some of the values."""
    classes = files.table(CLASSES_FILE)
    pairs = files.table(PAIRS_FILE)
    names = classes["label"].to_pylist() if summary["named_classes"] else None
    task = TASKS[summary.get("task", "classification")]
    counts, thresholds, class_issues = task.read_statistics(classes, pairs, tables.LabelNames(names))
    previews = previews_from(files.table(PREVIEWS_FILE)) if PREVIEWS_FILE in files.spans else []
    highlights = Highlights(class_issues, summary["examples"], previews)
    return Result(
        review=_review(files, summary, names),
        save_id=summary.get("save_id"),
        thresholds=thresholds,
        counts=counts,
        output=SavedOutput(files, highlights, summary["n_issues"], summary.get("rows_are_ids", False)),
        schema=Schema.from_plain(task, names, summary.get("schema")),
        n_groups=summary.get("n_groups", 0),
        group_shape=tuple(summary.get("group_shape", ())),
        ranked_groups=files.table(GROUPS_FILE) if GROUPS_FILE in files.spans else None,
        n_disagreeing=summary.get("n_disagreeing"),
        n_features=summary.get("n_features", 0),
        input_notes=summary.get("input_notes", []),
        forms=summary.get("forms", {}),
        columns=summary.get("columns", {}),
        **{name: summary[name] for name in ("settings", "n_rows", "n_unlabelled", "n_skipped")},
    )


def _require_types(values: object, types: Mapping[str, type | UnionType]) -> None:
    for key, kind in types.items():
        if not isinstance(values, dict) or key not in values or not isinstance(values[key], kind):
            raise Damage(f"{SUMMARY_FILE} has no valid {key!r}")


def _read_format_1(folder: Location, summary: Summary) -> Result:
    """Read format 1. It has no checksums, so its files are checked against each other."""
    _require_types(summary, _SUMMARY_TYPES)
    _require_types(summary["settings"], _SETTING_TYPES)
    for example in summary["examples"]:
        _require_types(example, _EXAMPLE_TYPES)
    examples = [{_RENAMED.get(key, key): value for key, value in each.items()} for each in summary["examples"]]
    summary = summary | {"examples": examples}
    home = next((at for at in (folder / FORMAT_1_STAGING, folder) if (at / ISSUES_FILE).exists()), folder)
    names = [ISSUES_FILE]
    if (home / ISSUES_FILE).is_folder():
        parts = sorted(info.base_name for info in (home / ISSUES_FILE).contents() if info.extension == "parquet")
        names = [f"{ISSUES_FILE}/{part}" for part in parts]
    files = Snapshot()
    mask_files = [MASK_FILE] if summary["has_mask"] else []
    for name in (*names, *mask_files, CLASSES_FILE, PAIRS_FILE):
        with _open(folder, summary, name) as stream:
            files.add(name, chunks_of(stream))
    try:
        result = _result(files, summary)
        _require_agreement(result, files, names, summary)
    except (OSError, ValueError, KeyError, IndexError, TypeError, pa.ArrowException) as error:
        raise Damage(str(error)) from error
    return result


def _require_agreement(result: Result, files: Snapshot, parts: list[str], summary: Summary) -> None:
    """Raise `Damage` unless the issues, the mask, the classes and the summary of format 1 tell the same."""
    names = tables.LabelNames(result.class_names)
    class_issues = np.zeros(result.n_classes, np.int64)
    unseen = np.load(io.BytesIO(files.read(MASK_FILE))) if summary["has_mask"] else None
    agrees = unseen is None or (unseen.shape == (result.n_rows,) and np.count_nonzero(unseen) == result.n_issues)
    for part in parts:
        for batch in files.parquet(part).iter_batches(use_threads=False):
            batch.validate(full=True)
            class_issues += np.bincount(names.classes(batch["given_label"]), minlength=result.n_classes)
            given, rival, score = (batch[name].to_numpy() for name in ("given_prob", "suggested_prob", "score"))
            expected = {"normalized_margin": (given - rival + 1) / 2, "self_confidence": given}
            agrees &= np.array_equal(score, expected.get(summary["settings"]["rank_by"], score))
            if unseen is not None:
                unseen[batch["row"].to_numpy()] = False
    agrees &= unseen is None or not unseen.any()
    agrees &= (
        np.array_equal(class_issues, result.output.highlights.class_issues) and class_issues.sum() == result.n_issues
    )
    agrees &= result.counts.given_sizes.sum() + result.n_unlabelled + result.n_skipped == result.n_rows
    if not (agrees and np.array_equal(result.counts.given_sizes, files.table(CLASSES_FILE)["size"])):
        raise Damage("its files do not agree with each other")

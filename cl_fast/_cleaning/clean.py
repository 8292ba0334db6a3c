"""`clean`."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import get_args

from .._describe.arguments import Opened
from .._errors import InputError, require_choice
from .._options import Data, PathLike
from .._read.labels import LabelCoder
from .._result import Result, load
from .._results.location import Location
from .._results.storage import HIDDEN
from .._review.decisions import DecisionFiles, read_decisions
from . import sources
from .arrays import copy_arrays
from .editor import Action, Cleaned, Editor
from .flagged import FlaggedRows
from .tables import copy_tables


def _require_cleanable(result: Result, action: str, has_decisions: bool) -> None:
    require_choice("action", action, get_args(Action))
    if result.task == "segmentation":
        raise InputError("Masks cannot be cleaned. Leave out the worst images of `groups`, or the pixels of `mask`.")
    if result.task != "classification" and (action == "relabel" or has_decisions):
        raise InputError(f'With task="{result.task}", whole rows can be dropped or annotated, by their flags alone.')


def _require_new(out: Location, data: object) -> None:
    if out.exists() and not (out.is_folder() and not out.contents()):
        raise InputError(f"{out} exists already. The cleaned data needs a new or empty folder.")
    for path in data if isinstance(data, list | tuple) and len(data) < 1000 else [data]:
        folder = Path(path).resolve() if isinstance(path, os.PathLike | str) and os.path.isdir(path) else None
        if folder and out.local and out.local.resolve().is_relative_to(folder):
            raise InputError(f"{out} is inside the data's folder, so it would become part of the data. Choose another.")


@contextmanager
def _drafted(out: Location) -> Iterator[Location]:
    """On a disk, the folder appears only once it is whole. A store cannot rename, so it is emptied after a failure."""
    final = out.local and out.local.resolve()
    draft = Location.of(final.with_name(f"{HIDDEN}draft-{uuid.uuid4().hex}")) if final else out
    draft.make_folder()
    try:
        yield draft
        if final:
            for path in filter(Path.is_file, Path(draft.path).rglob("*")):
                with path.open("rb+") as file:
                    os.fsync(file.fileno())  # a full disk may show only now
            os.replace(draft.path, final)
    except BaseException:
        with suppress(OSError):
            draft.remove()
        raise


def _coder(opened: Opened, result: Result) -> LabelCoder:
    return LabelCoder(result.class_names, None, from_text=bool(opened.tables) and opened.table.from_text)


def clean(
    data: Data,
    result: Result | PathLike,
    out: PathLike,
    *,
    action: Action = "drop",
    decisions: DecisionFiles | None = None,
    label_col: str | None = None,
    id_col: str | None = None,
) -> Cleaned:
    """Writes a cleaned copy of the data into a new folder, and says what it changed.

    Parameters
    ----------
    data : path, glob, list of paths, table or array
        The rows that were audited, in the same order, with any other columns: Parquet, CSV, or `.npy` labels.
    result : Result or path
        Their audit, or the folder that it was saved in.
    out : path or URL
        A new or empty folder.
    action : "drop", "relabel" or "annotate"
        What becomes of the flagged rows: they are left out, get their suggested label, or are marked in new columns.
    decisions : path, glob or list of paths
        CSV files of verdicts. A verdict overrides the action, and so do those that the audit was given.
    label_col, id_col : str
        The columns with the labels and the ids. By default, those that the audit read.

    Raises
    ------
    InputError
        For data that is not what was audited, and for decisions that do not fit it. Nothing is then written.
    """
    folder, given = Location.of(out), read_decisions(decisions)
    _require_new(folder, data)
    result = result if isinstance(result, Result) else load(result)
    _require_cleanable(result, action, bool(given))
    cleaned = Cleaned(str(folder), action)
    with tempfile.TemporaryDirectory(prefix="cl_fast-") as scratch:
        opened = sources.open_data(data, result, label_col, Path(scratch))
        roles = sources.roles_in(opened, result, label_col, id_col) if opened.tables else None
        coder = _coder(opened, result)
        newer = sources.verdicts_in(opened, roles, given, result, coder) if given else []
        verdicts = sorted({each.row: each for each in (*result.review.verdicts, *newer)}.values())
        with closing(FlaggedRows(result, Path(scratch) / "issues.arrow")) as flagged, _drafted(folder) as draft:
            editor = Editor(result, flagged, verdicts, coder, cleaned)
            if roles:
                copy_tables(opened.tables, roles, editor, draft)
            else:
                copy_arrays(opened.column("label_col", label_col), editor, draft)
            editor.require_whole()
    return cleaned

"""Fills the report's template from a result's small tables and examples."""

import base64
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _summary
from .._errors import InputError, listed, needs_extra
from .._map.examples import PAIRS, PER_PAIR, id_text
from .._options import PathLike
from .._read.locations import Location
from .._reduce.counts import Counts
from .._review.decisions import Line
from .._review.known import match_known
from .._review.verdicts import reviewed_rows
from .._storage import saving
from . import charts, masks, pictures, script_data

if TYPE_CHECKING:
    from .._result.result import Result

with needs_extra("report"):
    import jinja2

Values = dict[str, Any]  # for a template
HEATMAP_CLASSES = 20
BAR_CLASSES = 15
LONGEST_TEXT = 120
# Each class of a pair to merge loses to the other this share of its rows, this share of its errors, and this many.
MUTUAL_RATE, MUTUAL_SHARE, MUTUAL_COUNT = 0.05, 0.25, 5


def _data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _clipped(value: object) -> str:
    """The middle goes, as paths and URLs differ at the end."""
    text = str(value)
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT // 3]}…{text[-2 * LONGEST_TEXT // 3 :]}"


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "percent": "{:.1%}".format, "clipped": _clipped}
    return environment.get_template(name)


def _most_involved(counts: Counts) -> np.ndarray:
    """All classes if they are few; else those of the largest cells, so that each is next to what it is taken for."""
    if len(counts.diagonal) <= HEATMAP_CLASSES or not len(counts.cells):
        return np.arange(min(len(counts.diagonal), HEATMAP_CLASSES))
    cells = counts.largest_cells[: HEATMAP_CLASSES**2]
    involved = np.stack([counts.labels[cells], counts.columns[cells]], axis=1).ravel().tolist()
    return np.array(list(dict.fromkeys(involved))[:HEATMAP_CLASSES])


def _charts(result: Result) -> Values:
    counts = result.counts
    if not len(counts.cells) or not result.task.confuses_classes:
        return {"heatmap": None}
    classes, noisiest = _most_involved(counts), counts.noisiest_classes[:BAR_CLASSES]
    errors = (counts.given_sizes - counts.diagonal)[noisiest]
    rates = errors / counts.given_sizes[noisiest]
    order = (-rates).argsort(kind="stable")
    heatmap = charts.heatmap(counts.at(classes[:, None], classes), [result.name_of(index) for index in classes])
    bars = charts.bars(rates[order], errors[order], [result.name_of(index) for index in noisiest[order]])
    return {"heatmap": _data_url(heatmap, "svg+xml"), "bars": _data_url(bars, "svg+xml"), "n_mapped": len(classes)}


def _pairs(result: Result, rows: list[Values]) -> list[Values]:
    counts, sizes = result.counts, result.counts.given_sizes
    cells = counts.largest_cells[:PAIRS]
    given, true = counts.labels[cells], counts.columns[cells]
    forth, back = counts.cells[cells], counts.at(true, given)
    least = np.maximum(np.maximum(MUTUAL_RATE * sizes, MUTUAL_SHARE * (sizes - counts.diagonal)), MUTUAL_COUNT)
    mutual = (forth >= least[given]) & (back >= least[true]) & (len(sizes) > 2)
    return [
        {
            "given": result.name_of(label),
            "true": result.name_of(column),
            "count": count,
            "rate": count / sizes[label],
            "reverse": reverse,
            "merge": merge,
            "rows": [row for row in rows if (row["label"], row["suggested"]) == (label, column)][:PER_PAIR],
        }
        for label, column, count, reverse, merge in zip(given, true, forth, back, mutual, strict=True)
    ]


def _previews(result: Result) -> list[Values]:
    previews = result.output.highlights.previews
    images = result.ranked_groups[: len(previews)].to_pylist() if result.ranked_groups is not None else []
    return [
        {
            **image,
            **({"id": id_text(image["id"])} if "id" in image else {}),
            "masks": [_data_url(mask, "png") for mask in masks.draw(preview)],
            "legend": [(result.name_of(index), masks.colour_of(index)) for index in masks.classes_in(preview)],
            "largest": [(result.name_of(given), result.name_of(true), count) for given, true, count in preview.largest],
            "picture": None,
        }
        for image, preview in zip(images, previews, strict=True)
    ]


def _values(result: Result) -> Values:
    """Return what the whole page and the compact one both show."""
    task = result.task
    examples = result.output.highlights.examples
    rows: list[Values] = [{**each, "cells": task.report_cells(result, each), "picture": None} for each in examples]
    return {
        "task": task,
        "summary": _summary.as_dict(result),
        "headline": task.headline(result),
        "method": _summary.method_used(result),
        "measured": result.review.measurement,
        "n_audited": task.n_audited(result),
        "model": _summary.model_line(result),
        "rows": rows,
        "has_ids": bool(rows) and "id" in rows[0],
        "pairs": _pairs(result, rows) if task.confuses_classes else [],
        "images": False,
    }


def compact(result: Result) -> str:
    return _template("compact.html").render(_values(result))


def _pictures(rows: Sequence[Mapping[str, object]], root: Path, cautions: list[str]) -> dict[str, str | None]:
    """By id, as data URLs."""
    if rows and "id" not in rows[0]:
        raise InputError("Pictures need the result's ids to be their paths. Audit again with ids or id_col.")
    found = {name: pictures.thumbnail(root, name) for name in dict.fromkeys(str(row["id"]) for row in rows)}
    missing = [name for name, picture in found.items() if not picture]
    if rows and len(missing) == len(found):
        raise InputError(f"No id is the path of a picture under {root}. The first are {listed(missing, 3)}.")
    if missing:
        cautions.append(f"{len(missing):,} pictures could not be read: {listed(map(_clipped, missing), 3)}.")
    return {name: _data_url(picture, "jpeg") if picture else None for name, picture in found.items()}


def write(
    result: Result, file: Location, images: PathLike | None, n_rows: int | None = None, lines: Sequence[Line] = ()
) -> None:
    """Write the report. It shows the verdicts in `lines` beside the audit's own, and what they measure."""
    if file.exists() and not (saving.is_report(file) or file.info().size == 0):
        raise InputError(f"{file} exists and is not a cl_fast report. Choose another file name.")
    flagged = script_data.listed_rows(result, n_rows)
    spot_check = result.review.spot_check
    sample = script_data.examples_in(spot_check.rows, result) if spot_check else []
    matches = match_known(result, lines, map(script_data.row_of, flagged))
    if lines and spot_check:
        result = replace(
            result, review=replace(result.review, spot_check=spot_check.answered_by(reviewed_rows(matches)))
        )
    lists = script_data.Lists(flagged, sample, script_data.disputed_rows(result, matches, flagged + sample))
    values: Values = _values(result) | {"previews": _previews(result)}
    found, drawn = {}, values["rows"] + values["previews"]
    if images is not None:
        found = _pictures([*lists.rows, *drawn], Path(images).expanduser(), values["summary"]["cautions"])
    for row in drawn:
        row["picture"] = found.get(row.get("id"))
    values["rows"] = values["rows"][:n_rows]
    shown = sorted({index for row in values["rows"] for index in (row["cells"].given, row["cells"].suggested)})
    counts = result.output.highlights.class_issues.reshape(result.n_classes, -1).sum(axis=1)
    page = _template("page.html").render(
        values | _charts(result) | result.task.report_values(result),
        review=script_data.page_data(result, lists, matches, found) if result.task.has_one_label_a_row else None,
        images=images is not None,
        classes=[(index, result.name_of(index), counts[index]) for index in shown],
        columns=_summary.columns_read(result),
        forms=_summary.forms_read(result),
        nonce=uuid.uuid4().hex,
    )
    saving.replace_file(file, page.encode(errors="replace"))

"""Fills the report's template from a result's small tables and examples."""

import base64
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .. import _summary
from .._errors import InputError, Option, listed, needs_extra
from .._map.examples import PAIRS, PER_PAIR, id_text
from .._options import Label, PathLike
from .._read.locations import Location
from .._reduce.counts import Counts
from .._review.decisions import Line
from .._review.known import match_with_held_rows
from .._review.verdicts import reviewed_rows
from .._storage.drafts import replace_file
from .._storage.replaceable import is_report
from . import charts, masks, pictures, script_data
from .script_data import Thumbnails

if TYPE_CHECKING:
    from .._result.result import Result

with needs_extra("report"):
    import jinja2

Values = dict[str, object]  # for a template
HEATMAP_CLASSES = 20
BAR_CLASSES = 15
LONGEST_TEXT = 120  # letters of an id or a class name

# Two classes are candidates to merge if each loses to the other at least:
MUTUAL_RATE = 0.05  # this share of its rows,
MUTUAL_SHARE = 0.25  # this share of its errors,
MUTUAL_COUNT = 5  # and this many rows.


def _data_url(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _clipped(value: object) -> str:
    """Return a value as text, without its middle if it is long. Paths and URLs differ at the end."""
    text = str(value)
    if len(text) <= LONGEST_TEXT:
        return text
    return f"{text[: LONGEST_TEXT // 3]}…{text[-2 * LONGEST_TEXT // 3 :]}"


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


def _heatmap_classes(counts: Counts) -> np.ndarray:
    """Return all classes if they are few, or else those of the largest cells, each next to what it is taken for."""
    n_classes = len(counts.diagonal)
    if n_classes <= HEATMAP_CLASSES or not len(counts.cells):
        return np.arange(min(n_classes, HEATMAP_CLASSES))
    cells = counts.largest_cells[: HEATMAP_CLASSES**2]
    involved = np.stack([counts.labels[cells], counts.columns[cells]], axis=1).ravel().tolist()
    distinct = list(dict.fromkeys(involved))
    return np.array(distinct[:HEATMAP_CLASSES])


def _bar_chart(result: Result) -> bytes:
    """Return a chart of the classes with the highest error rates, as SVG."""
    counts = result.counts
    noisiest = counts.noisiest_classes[:BAR_CLASSES]
    errors = (counts.given_sizes - counts.diagonal)[noisiest]
    rates = errors / counts.given_sizes[noisiest]
    order = (-rates).argsort(kind="stable")
    return charts.bars(rates[order], errors[order], [result.name_of(index) for index in noisiest[order]])


def _charts(result: Result) -> Values:
    """Return the heatmap and the bar chart, if any class is taken for another."""
    counts = result.counts
    if not len(counts.cells) or not result.task.confuses_classes:
        return {"heatmap": None}
    classes = _heatmap_classes(counts)
    heatmap = charts.heatmap(counts.at(classes[:, None], classes), [result.name_of(index) for index in classes])
    return {
        "heatmap": _data_url(heatmap, "svg+xml"),
        "bars": _data_url(_bar_chart(result), "svg+xml"),
        "n_mapped": len(classes),
    }


def _pairs(result: Result, rows: list[Values]) -> list[Values]:
    """Return the pairs of classes that are confused the most, each with a few of the `rows` as examples."""
    counts = result.counts
    sizes = counts.given_sizes
    errors = sizes - counts.diagonal
    least_to_merge = np.maximum(np.maximum(MUTUAL_RATE * sizes, MUTUAL_SHARE * errors), MUTUAL_COUNT)
    cells = counts.largest_cells[:PAIRS]
    reverse_counts = counts.at(counts.columns[cells], counts.labels[cells])
    pairs: list[Values] = []
    for cell, reverse_count in zip(cells, reverse_counts, strict=True):
        given = counts.labels[cell]
        true = counts.columns[cell]
        count = counts.cells[cell]
        is_mutual = count >= least_to_merge[given] and reverse_count >= least_to_merge[true]
        examples = [row for row in rows if row["label"] == given and row["suggested"] == true]
        pairs.append(
            {
                "given": result.name_of(given),
                "true": result.name_of(true),
                "count": count,
                "rate": count / sizes[given],
                "reverse": reverse_count,
                "merge": is_mutual and len(sizes) > 2,
                "rows": examples[:PER_PAIR],
            }
        )
    return pairs


def _previews(result: Result) -> list[Values]:
    """Return each of the worst images' row of `Result.groups`, with its masks drawn. Other input has none."""
    if result.ranked_groups is None:
        return []
    previews = result.output.highlights.previews
    images: list[Values] = result.ranked_groups[: len(previews)].to_pylist()
    for image, preview in zip(images, previews, strict=True):
        if "id" in image:
            image["id"] = id_text(image["id"])
        image["masks"] = [_data_url(mask, "png") for mask in masks.draw(preview)]
        image["legend"] = [(result.name_of(index), masks.colour_of(index)) for index in masks.classes_in(preview)]
        image["largest"] = [
            (result.name_of(given), result.name_of(suggested), n_pixels)
            for given, suggested, n_pixels in preview.largest
        ]
    return images


def _filter_classes(result: Result, n_rows: int | None) -> list[tuple[int, Label, int]]:
    """Return the classes by which the table's rows can be filtered, each with its name and its number of issues."""
    highlights = result.output.highlights
    classes = set()
    for example in highlights.examples[:n_rows]:
        cells = result.task.report_cells(result, example)
        classes |= {cells.given, cells.suggested}
    # One of the user's classes can be several of the joint's, which then follow each other.
    n_issues = highlights.class_issues.reshape(result.n_classes, -1).sum(axis=1)
    return [(index, result.name_of(index), n_issues[index]) for index in sorted(classes)]


def _read_thumbnails(rows: Sequence[Mapping[str, object]], root: Path) -> Thumbnails:
    """Read the picture under `root` that each row's id names. Refuse ids of which none names one."""
    if not rows:
        return {}
    if "id" not in rows[0]:
        raise InputError(
            t"Pictures need the result's ids to be their paths. Audit again with {Option('ids')} or {Option('id_col')}."
        )
    thumbnails = {}
    for name in dict.fromkeys(str(row["id"]) for row in rows):
        picture = pictures.thumbnail(root, name)
        thumbnails[name] = _data_url(picture, "jpeg") if picture else None
    if not any(thumbnails.values()):
        raise InputError(f"No id is the path of a picture under {root}. The first are {listed(thumbnails, 3)}.")
    return thumbnails


def _with_picture(row: Mapping[str, object], thumbnails: Thumbnails) -> Values:
    return {**row, "picture": thumbnails.get(str(row.get("id")))}


def _shared_values(result: Result, thumbnails: Thumbnails, n_rows: int | None = None) -> Values:
    """Return what the whole page and the compact one both show."""
    task = result.task
    rows = [
        _with_picture(example, thumbnails) | {"cells": task.report_cells(result, example)}
        for example in result.output.highlights.examples
    ]
    summary = _summary.as_dict(result)
    if missing := [_clipped(name) for name, picture in thumbnails.items() if picture is None]:
        caution = f"{len(missing):,} pictures could not be read: {listed(missing, 3)}."
        summary["cautions"] = [*_summary.cautions(result), caution]
    return {
        "task": task,
        "summary": summary,
        "headline": task.headline(result),
        "method": _summary.method_used(result),
        "measured": result.review.measurement,
        "n_audited": task.n_audited(result),
        "model": _summary.model_line(result),
        "rows": rows[:n_rows],
        "has_ids": bool(rows) and "id" in rows[0],
        "pairs": _pairs(result, rows) if task.confuses_classes else [],
    }


def compact(result: Result) -> str:
    """Return the few lines of HTML that a notebook shows for a result."""
    return _template("compact.html").render(_shared_values(result, thumbnails={}), images=False)


def require_usable(n_rows: int | None) -> None:
    """Refuse a number of rows that a report cannot list. Without the extra, importing this module has failed."""
    script_data.require_row_count(n_rows)


def write(
    result: Result, file: Location, images: PathLike | None, n_rows: int | None = None, lines: Sequence[Line] = ()
) -> None:
    """Write the report. It shows the verdicts in `lines` beside the audit's own, and what they measure."""
    if file.exists() and not (is_report(file) or file.info().size == 0):
        raise InputError(f"{file} exists and is not a cl_fast report. Choose another file name.")

    flagged = script_data.listed_rows(result, n_rows)
    spot_check = result.review.spot_check
    sample = script_data.examples_in(spot_check.rows, result) if spot_check else []
    matches = match_with_held_rows(result, lines, map(script_data.row_of, flagged))
    if lines and spot_check:
        review = replace(result.review, spot_check=spot_check.answered_by(reviewed_rows(matches)))
        result = replace(result, review=review)
    tabs = script_data.Tabs(flagged, sample, script_data.disputed_rows(result, matches, flagged + sample))

    previews = _previews(result)
    thumbnails: Thumbnails = {}
    if images is not None:
        pictured = [*tabs.rows, *result.output.highlights.examples, *previews]
        thumbnails = _read_thumbnails(pictured, Path(images).expanduser())

    page = _template("page.html").render(
        _shared_values(result, thumbnails, n_rows) | _charts(result) | result.task.report_values(result),
        review=script_data.page_data(result, tabs, matches, thumbnails) if result.task.has_one_label_a_row else None,
        previews=[_with_picture(preview, thumbnails) for preview in previews],
        images=images is not None,
        classes=_filter_classes(result, n_rows),
        columns=_summary.columns_read(result),
        forms=_summary.forms_read(result),
        nonce=uuid.uuid4().hex,
    )
    replace_file(file, page.encode(errors="replace"))

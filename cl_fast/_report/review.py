"""The rows that the report lists, and the data that its scripts need to have them reviewed."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import cast

import numpy as np
import pyarrow as pa
import xxhash

from .._errors import InputError
from .._map.examples import Example, plain_details
from .._results.findings import Findings
from .._results.outputs import Labels
from .._review.decisions import COLUMNS, guarded

MOST_ROWS = 20_000
NAME_LETTERS = 1_000_000  # of all classes; with more, the page knows only the classes of its rows
Json = dict[str, object]


def examples_in(table: pa.Table, result: Findings) -> list[Example]:
    """From a table with the columns of the issues."""
    shown, labels = result.columns.get("shown", []), Labels(result.class_names)
    columns = {name: table[name] for name in ("row", "score", "suggested_prob")} | {"label_prob": table["given_prob"]}
    columns |= {"label": labels.classes(table["given_label"]), "suggested": labels.classes(table["suggested_label"])}
    rows, texts = pa.table(columns).to_pylist(), [name for name in ("id", *shown) if name in table.column_names]
    details = plain_details(table.select(texts).to_pylist(), shown) if texts else [{}] * len(table)
    return [cast(Example, row | more) for row, more in zip(rows, details, strict=True)]


def require_row_count(count: int | None) -> None:
    if count is not None and not (isinstance(count, Integral) and 1 <= count <= MOST_ROWS):
        raise InputError(f"A report lists 1 to {MOST_ROWS:,} rows, not {count!r}. For more, write the issues as CSV.")


def listed_rows(result: Findings, count: int | None) -> list[Example]:
    """By default those that the audit picked, so that a report need not read the issues."""
    require_row_count(count)
    if count is None:
        return result.flags.highlights.examples
    if result.task != "classification":
        return result.flags.highlights.examples[:count]
    worst: list[pa.Table] = []
    for table in result.flags.issue_tables():
        scores = table["score"].to_numpy()
        table = table.filter(scores <= np.partition(scores, count)[count]) if len(scores) > count else table
        joined = pa.concat_tables([*worst, table], promote_options="permissive")
        worst = [joined.sort_by([("score", "ascending"), ("row", "ascending")])[:count]]
    return examples_in(worst[0], result)


def _text(text: str | None) -> Json | None:
    return {"text": text, "guarded": guarded(text) != text} if text else None


def _row(example: Example, pictures: Mapping[str, str | None]) -> Json:
    """Nothing here tells whether it was flagged. Row numbers are text, as JavaScript would round large ones."""
    return {
        "row": str(example["row"]),
        "id": _text(example.get("id")),
        "given": example["label"],
        "shown": list(example.get("shown", {}).items()),
        "picture": pictures.get(example.get("id", "")),
    }


def _model_view(example: Example) -> Json:
    probs = {"givenProb": example["label_prob"], "suggestedProb": example["suggested_prob"]}
    return {"suggested": example["suggested"], "score": example["score"], **probs}


def _classes(result: Findings, used: Iterable[int]) -> dict[int, Json]:
    names = [str(result.name_of(index)) for index in range(min(result.n_classes, NAME_LETTERS + 1))]
    indices = range(result.n_classes) if sum(map(len, names)) <= NAME_LETTERS else sorted(set(used) - {-1})
    return {index: _text(str(result.name_of(index))) or {"text": ""} for index in indices}


def page_data(
    result: Findings, flagged: list[Example], sample: list[Example], pictures: Mapping[str, str | None]
) -> Json:
    earlier = result.review.verdicts
    used = [each["label"] for each in flagged + sample] + [each["suggested"] for each in flagged]
    used += [index for each in earlier for index in (each.given, each.label)]
    # Only reports of one audit share the verdicts that the browser keeps. In another, rows may have moved.
    identity = repr((result.class_names, result.thresholds.tolist(), result.flags.highlights.examples, earlier))
    return {
        "storageKey": f"cl_fast {xxhash.xxh3_64_hexdigest(identity.encode(errors='replace'))}",
        "columns": COLUMNS,
        "nRows": str(result.n_rows),
        "nClasses": result.n_classes,
        "hasIds": any("id" in each for each in flagged + sample) or any(each.id for each in earlier),
        "classes": _classes(result, used),
        "flagged": [_row(each, pictures) | _model_view(each) for each in flagged],
        "sample": [_row(each, pictures) for each in sample],
        "droppedIds": list(map(_text, result.review.dropped_ids)),
        "earlier": [each._asdict() | {"row": str(each.row), "id": _text(each.id)} for each in earlier],
    }

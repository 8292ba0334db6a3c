"""The rows that the report lists, and the data that its scripts need to have them reviewed."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import pyarrow as pa
import xxhash

from .._errors import InputError
from .._map.examples import Example, plain_details
from .._output.spreadsheet import AT_RISK, SAFE_NUMBER
from .._output.tables import Labels
from .._review.checksums import checksum_of
from .._review.decisions import COLUMNS, cells_of
from .._review.state import MOST_LISTED_ROWS
from .._review.verdicts import HOLDING, NO_CLASS, AuditedRow, Match, reviewed_rows

if TYPE_CHECKING:
    from .._result.result import Result

NAME_LETTERS = 1_000_000  # of all classes; with more, the page knows only the classes of its rows
Json = dict[str, object]


def examples_in(table: pa.Table, result: Result) -> list[Example]:
    """From a table with the columns of the issues."""
    shown, labels = result.columns.get("shown", []), Labels(result.class_names)
    columns = {name: table[name] for name in ("row", "score", "suggested_prob")} | {"label_prob": table["given_prob"]}
    columns |= {"label": labels.classes(table["given_label"]), "suggested": labels.classes(table["suggested_label"])}
    rows, texts = pa.table(columns).to_pylist(), [name for name in ("id", *shown) if name in table.column_names]
    details = plain_details(table.select(texts).to_pylist(), shown) if texts else [{}] * len(table)
    return [cast(Example, row | more) for row, more in zip(rows, details, strict=True)]


def require_row_count(count: int | None) -> None:
    if count is not None and not (isinstance(count, Integral) and 1 <= count <= MOST_LISTED_ROWS):
        raise InputError(
            f"A report lists 1 to {MOST_LISTED_ROWS:,} rows, not {count!r}. For more, write the issues as CSV."
        )


def listed_rows(result: Result, count: int | None) -> list[Example]:
    """By default those that the audit picked, so that a report need not read the issues."""
    require_row_count(count)
    if count is None:
        return result.output.highlights.examples
    if not result.task.has_one_label_a_row:
        return result.output.highlights.examples[:count]
    worst: list[pa.Table] = []
    for table in result.output.issue_tables():
        scores = table["score"].to_numpy()
        table = table.filter(scores <= np.partition(scores, count)[count]) if len(scores) > count else table
        joined = pa.concat_tables([*worst, table], promote_options="permissive")
        worst = [joined.sort_by([("score", "ascending"), ("row", "ascending")])[:count]]
    return examples_in(worst[0], result)


def disputed_rows(result: Result, matches: Sequence[Match], listed: list[Example]) -> list[Example]:
    """Return the rows on which reviewers differ, as far as the result or the page's other lists hold them."""
    rows = {example["row"]: example for example in listed}
    if (table := result.review.disputed_rows) is not None:
        shown = result.columns.get("shown", [])
        labels = Labels(result.class_names).classes(table["given_label"]).tolist()
        details = plain_details(table.drop_columns("given_label").to_pylist(), shown)
        for fields, label in zip(details, labels, strict=True):
            example = cast(Example, fields | {"label": label})
            rows[example["row"]] = example
    disputed = [each.row.number for each in reviewed_rows(matches) if each.is_disputed]
    return [rows[number] for number in disputed if number in rows]


def row_of(example: Example) -> AuditedRow:
    return AuditedRow(example["row"], example.get("id"), example["label"])


def _row(example: Example, result: Result, pictures: Mapping[str, str | None]) -> Json:
    """Nothing here tells whether it was flagged. Row numbers are text, as JavaScript would round large ones."""
    return {
        "row": str(example["row"]),
        "id": example.get("id", ""),
        "given": example["label"],
        "shown": list(example.get("shown", {}).items()),
        "checksum": "" if example.get("id") else checksum_of(example.get("shown", {}), result.columns),
        "picture": pictures.get(example.get("id", "")),
    }


def _model_view(example: Example) -> Json:
    probs = {"givenProb": example["label_prob"], "suggestedProb": example["suggested_prob"]}
    return {"suggested": example["suggested"], "score": example["score"], **probs}


def _classes(result: Result, used: Iterable[int]) -> dict[int, str]:
    names = [str(result.name_of(index)) for index in range(min(result.n_classes, NAME_LETTERS + 1))]
    indices = range(result.n_classes) if sum(map(len, names)) <= NAME_LETTERS else sorted(set(used) - {NO_CLASS})
    return {index: str(result.name_of(index)) for index in indices}


def _standing(matches: Sequence[Match], numbers: set[int]) -> dict[str, list[Json]]:
    """Return the verdicts that hold on each of these rows. The page shows them, and does not match them again."""
    standing: dict[str, list[Json]] = {}
    for verdict, status, row, right_label in matches:
        if row and row.number in numbers and status in HOLDING:
            label = None if verdict.verdict == "drop" else right_label
            standing.setdefault(str(row.number), []).append({"reviewer": verdict.reviewer, "label": label})
    return standing


class Lists(NamedTuple):
    """The rows of the page's three tabs."""

    flagged: list[Example]
    sample: list[Example]
    disputed: list[Example]

    @property
    def rows(self) -> list[Example]:
        return [*self.flagged, *self.sample, *self.disputed]


def page_data(result: Result, lists: Lists, matches: Sequence[Match], pictures: Mapping[str, str | None]) -> Json:
    """Return all that the page's scripts need, as JSON holds it."""
    used = [each["label"] for each in lists.rows] + [each["suggested"] for each in lists.flagged]
    used += [match.right_label for match in matches]
    # Only reports of one audit share the verdicts that the browser keeps. In another, rows may have moved.
    audit = result.class_names, result.thresholds.tolist(), result.output.highlights.examples, result.review.matches
    return {
        "storageKey": f"cl_fast {xxhash.xxh3_64_hexdigest(repr(audit).encode(errors='replace'))}",
        "columns": COLUMNS,
        "atRisk": AT_RISK,
        "safeNumber": SAFE_NUMBER,
        "nRows": str(result.n_rows),
        "nClasses": result.n_classes,
        "hasIds": result.has_ids,
        "classes": _classes(result, used),
        "flagged": [_row(each, result, pictures) | _model_view(each) for each in lists.flagged],
        "sample": [_row(each, result, pictures) for each in lists.sample],
        "disputed": [_row(each, result, pictures) for each in lists.disputed],
        "carried": [list(cells_of(match.verdict).values()) for match in matches],
        "standing": _standing(matches, {each["row"] for each in lists.rows}),
    }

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
from .._output.tables import LabelNames
from .._review.checksums import checksum_of
from .._review.decisions import COLUMNS, cells_of
from .._review.state import MOST_LISTED_ROWS
from .._review.verdicts import HOLDING, NO_CLASS, AuditedRow, Match, reviewed_rows

if TYPE_CHECKING:
    from .._result.result import Result

NAME_LETTERS = 1_000_000  # of all classes; with more, the page knows only the classes of its rows
Json = dict[str, object]
Thumbnails = Mapping[str, str | None]  # by id: a data URL, or None for a picture that could not be read


class Tabs(NamedTuple):
    """The rows of the page's three tabs."""

    flagged: list[Example]
    sample: list[Example]
    disputed: list[Example]  # these need not have a score, a suggestion or probabilities

    @property
    def rows(self) -> list[Example]:
        return [*self.flagged, *self.sample, *self.disputed]


def examples_in(table: pa.Table, result: Result) -> list[Example]:
    """Return the rows of a table that has the columns of the issues, as plain values."""
    names = LabelNames(result.class_names)
    columns = {
        "row": table["row"],
        "score": table["score"],
        "label": names.classes(table["given_label"]),
        "suggested": names.classes(table["suggested_label"]),
        "label_prob": table["given_prob"],
        "suggested_prob": table["suggested_prob"],
    }
    examples = pa.table(columns).to_pylist()
    shown = result.columns.get("shown", [])
    if detail_names := [name for name in ("id", *shown) if name in table.column_names]:
        details = plain_details(table.select(detail_names).to_pylist(), shown)
        for example, detail in zip(examples, details, strict=True):
            example.update(detail)
    return examples


def require_row_count(count: int | None) -> None:
    """Refuse a number of rows that a report cannot list."""
    if count is not None and not (isinstance(count, Integral) and 1 <= count <= MOST_LISTED_ROWS):
        raise InputError(
            f"A report lists 1 to {MOST_LISTED_ROWS:,} rows, not {count!r}. For more, write the issues as CSV."
        )


def _worst_issues(tables: Iterable[pa.Table], count: int) -> pa.Table:
    """Return the worst issues of one table or more, in order. Only those and one table are held at a time."""
    worst = None
    for table in tables:
        scores = table["score"].to_numpy()
        if len(scores) > count:  # so that few are left to sort
            table = table.filter(scores <= np.partition(scores, count)[count])
        if worst is not None:
            table = pa.concat_tables([worst, table], promote_options="permissive")
        worst = table.sort_by([("score", "ascending"), ("row", "ascending")])[:count]
    return worst


def listed_rows(result: Result, count: int | None) -> list[Example]:
    """Return the flagged rows to list. By default they are the audit's examples, so that no issues need be read."""
    require_row_count(count)
    if count is None or not result.task.has_one_label_a_row:
        return result.output.highlights.examples[:count]
    return examples_in(_worst_issues(result.output.issue_tables(), count), result)


def disputed_rows(result: Result, matches: Sequence[Match], listed: list[Example]) -> list[Example]:
    """Return the rows on which reviewers differ, as far as the result or the page's other lists hold them."""
    known = {example["row"]: example for example in listed}
    if (table := result.review.disputed_rows) is not None:
        labels = LabelNames(result.class_names).classes(table["given_label"]).tolist()
        details = plain_details(table.drop_columns("given_label").to_pylist(), result.columns.get("shown", []))
        for detail, label in zip(details, labels, strict=True):
            example = cast(Example, detail | {"label": label})
            known[example["row"]] = example
    disputed = [reviewed.row.number for reviewed in reviewed_rows(matches) if reviewed.is_disputed]
    return [known[number] for number in disputed if number in known]


def row_of(example: Example) -> AuditedRow:
    """Return an example in the form that verdicts are matched with."""
    return AuditedRow(example["row"], example.get("id"), example["label"])


def _row_data(example: Example, result: Result, thumbnails: Thumbnails) -> Json:
    """Return what a reviewer sees of a row. Nothing in it tells whether the row was flagged."""
    row_id = example.get("id", "")
    shown = example.get("shown", {})
    return {
        "row": str(example["row"]),  # JavaScript would round a large number
        "id": row_id,
        "given": example["label"],
        "shown": list(shown.items()),
        "checksum": "" if row_id else checksum_of(shown, result.columns),
        "picture": thumbnails.get(row_id),
    }


def _model_data(example: Example) -> Json:
    """Return what the model says of a row."""
    return {
        "suggested": example["suggested"],
        "score": example["score"],
        "givenProb": example["label_prob"],
        "suggestedProb": example["suggested_prob"],
    }


def _class_names(result: Result, tabs: Tabs, matches: Sequence[Match]) -> dict[int, str]:
    """Return the name of each class or, if those are too long in all, of each that the rows and verdicts have."""
    names = {index: str(result.name_of(index)) for index in range(min(result.n_classes, NAME_LETTERS + 1))}
    if sum(map(len, names.values())) <= NAME_LETTERS:
        return names
    used = {example["label"] for example in tabs.rows}
    used |= {example["suggested"] for example in tabs.flagged}
    used |= {match.right_label for match in matches}
    return {index: str(result.name_of(index)) for index in sorted(used - {NO_CLASS})}


def _standing_verdicts(matches: Sequence[Match], numbers: set[int]) -> dict[str, list[Json]]:
    """Return the verdicts that hold on each of these rows. The page shows them, and does not match them again."""
    standing: dict[str, list[Json]] = {}
    for match in matches:
        if match.row and match.row.number in numbers and match.status in HOLDING:
            label = None if match.verdict.verdict == "drop" else match.right_label
            standing.setdefault(str(match.row.number), []).append({"reviewer": match.verdict.reviewer, "label": label})
    return standing


def _storage_key(result: Result) -> str:
    """Return the key under which the browser keeps verdicts. Another audit gets another, as its rows may have moved."""
    verdicts = tuple(cells_of(match.verdict) for match in result.review.matches)
    audit = (result.class_names, result.thresholds.tolist(), result.output.highlights.examples, verdicts)
    return f"cl_fast {xxhash.xxh3_64_hexdigest(repr(audit).encode(errors='replace'))}"


def page_data(result: Result, tabs: Tabs, matches: Sequence[Match], thumbnails: Thumbnails) -> Json:
    """Return all that the page's scripts need, as JSON holds it."""
    return {
        "storageKey": _storage_key(result),
        "columns": COLUMNS,
        "atRisk": AT_RISK,
        "safeNumber": SAFE_NUMBER,
        "nRows": str(result.n_rows),
        "nClasses": result.n_classes,
        "hasIds": result.has_ids,
        "classes": _class_names(result, tabs, matches),
        "flagged": [_row_data(example, result, thumbnails) | _model_data(example) for example in tabs.flagged],
        "sample": [_row_data(example, result, thumbnails) for example in tabs.sample],
        "disputed": [_row_data(example, result, thumbnails) for example in tabs.disputed],
        "carried": [list(cells_of(match.verdict).values()) for match in matches],
        "standing": _standing_verdicts(matches, {example["row"] for example in tabs.rows}),
    }

"""A result in a few lines or a few values."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from ._errors import counted, listed, printable
from ._map.examples import Example, id_text
from ._review.verdicts import count_statuses, notes_on
from ._version import __version__

if TYPE_CHECKING:
    import pyarrow as pa

    from ._result.result import Result

TINY_CLASS = 10  # rows; a threshold that is the mean of fewer is mostly chance
PERFECT = 0.001  # of the labels disagree; out of sample, even MNIST has more
NEXT_TO_NOTHING = 0.005  # of the labels are flagged
WEAK = 0.4  # of the way from guessing the commonest class to agreeing with every label
FIRST_TO_CHECK = 5  # rows or groups that the summary names
LONGEST_TEXT = 100  # letters of a shown value
ROLE_NAMES = {
    "labels": "labels",
    "probs": "probabilities",
    "top_classes": "top classes",
    "ids": "ids",
    "fold_groups": "groups",
    "words": "words",
}


def _agreement(result: Result) -> float | None:
    """Return the share of the audited rows whose likeliest class is their label, if that was counted."""
    if result.n_disagreeing is None:
        return None
    return 1 - result.n_disagreeing / int(result.counts.given_sizes.sum())


def _commonest_share(result: Result) -> float:
    """Return the share of the audited rows that have the commonest label."""
    return float(result.counts.given_sizes.max() / result.counts.given_sizes.sum())


def _estimated_error_rate(result: Result) -> float | None:
    """Return the share of the labels that the joint counts as wrong, if the task has such an estimate."""
    errors = result.task.estimated_errors(result.counts)
    return None if errors is None else errors / int(result.counts.given_sizes.sum())


def _in_sample_caution(result: Result) -> str | None:
    """Return a caution if next to nothing is found, as happens when the model was trained on these labels."""
    n_labels = result.task.class_sizes(result.counts).sum()  # without absent tags, most of which any model knows
    settings = result.settings
    is_limited = (
        settings["top"] == result.n_issues or settings.get("max_score") is not None or settings["frac_noise"] != 1
    )
    flags_few = not is_limited and result.n_issues + len(result.review.agreed_rows) <= n_labels * NEXT_TO_NOTHING
    agrees_with_all = result.n_disagreeing is not None and result.n_disagreeing <= n_labels * PERFECT
    if not (flags_few or agrees_with_all):
        return None
    advice = "the features are not from such a model" if result.n_features else "the probabilities are out of sample"
    return (
        "Next to nothing is flagged. Clean labels look the same as a model that saw these labels in training: "
        f"check that {advice}."
    )


def _size_cautions(result: Result) -> Iterator[str]:
    """Yield a sentence on the classes without rows, and one on those with too few to judge."""
    task = result.task
    sizes = task.class_sizes(result.counts)
    unit = task.unit if task.scores_each_label else task.group
    problems = {
        f"no {unit}s": sizes == 0,
        f"fewer than {TINY_CLASS} {unit}s": (sizes > 0) & (sizes < TINY_CLASS),
    }
    for problem, has_problem in problems.items():
        if has_problem.any():
            classes = counted(int(has_problem.sum()), f"{task.class_word} has", f"{task.classes_word} have")
            names = listed(map(result.name_of, np.flatnonzero(has_problem)), 5)
            yield f"{classes} {problem}: {names}."


def _has_weak_model(result: Result) -> bool:
    """Return whether a model was fitted to features, and does little better than guessing the commonest class."""
    baseline = _commonest_share(result)
    gain = (_agreement(result) or 0) - baseline
    return bool(result.n_features) and gain < WEAK * (1 - baseline)


def _other_cautions(result: Result) -> Iterator[str]:
    """Yield a sentence on each thing that weakens the result, besides a model that may have seen the labels."""
    yield from result.input_notes
    yield from _size_cautions(result)

    unit = result.task.unit
    n_skipped_for = {"no label": result.n_unlabelled, "NaN, infinite or all-zero values": result.n_skipped}
    for cause, count in n_skipped_for.items():
        if count:
            yield f"{counted(count, f'{unit} was', f'{unit}s were')} skipped for {cause}."

    if _has_weak_model(result):
        yield (
            "The model is weak, so many flags may be its own mistakes. Check the order of the rows, or use better "
            "features."
        )
    elif 2 * result.counts.cells.sum() > result.counts.given_sizes.sum():
        yield "Most labels look wrong. Check that the rows, and the order of the classes, match the model's."

    review = result.review
    if n_reviewed := len(review.agreed_rows):
        yield f"{counted(n_reviewed, 'row has', 'rows have')} been reviewed, and cannot be flagged again."
    yield from notes_on(review.matches)
    if review.spot_check and review.spot_check.unused_note:
        yield review.spot_check.unused_note

    if result.settings["top"] == result.n_issues:
        yield f"The flags are limited to the {result.n_issues:,} worst."


def cautions(result: Result) -> list[str]:
    """Return a sentence on each thing that weakens the result."""
    notes = list(_other_cautions(result))
    if in_sample := _in_sample_caution(result):
        notes.insert(0, in_sample)
    return notes


def as_dict(result: Result) -> dict[str, object]:
    """Return the summary as plain values that JSON can hold."""
    measurement = result.review.measurement
    return {
        "cl_fast_version": __version__,
        "settings": result.settings,
        "task": result.task.name,
        "n_rows": result.n_rows,
        "n_groups": result.n_groups,
        "group_shape": list(result.group_shape),
        "n_classes": result.n_classes,
        "n_issues": result.n_issues,
        "n_unlabelled": result.n_unlabelled,
        "n_skipped": result.n_skipped,
        "n_disagreeing": result.n_disagreeing,
        "agreement": _agreement(result),
        "n_features": result.n_features,
        "input_notes": result.input_notes,
        "columns": result.columns,
        "forms": result.forms,
        "estimated_errors": result.task.estimated_errors(result.counts),
        "estimated_error_rate": _estimated_error_rate(result),
        "measured": measurement.plain if measurement else None,
        "n_reviewed": len(result.review.agreed_rows),
        "verdicts": count_statuses(result.review.matches),
        "named_classes": result.class_names is not None,
        "cautions": cautions(result),
    }


def method_used(result: Result) -> str:
    """Return what the rows were flagged by: a method, or a cut on their scores."""
    max_score = result.settings.get("max_score")
    if max_score is None:
        return str(result.settings["method"])
    return f"a {result.settings['rank_by']} score up to {max_score}"


def model_line(result: Result) -> str:
    """Return a line on the model that was fitted to features, or "" if the probabilities are the user's."""
    if not result.n_features:
        return ""
    return (
        f"Model: linear, cross-validated on {counted(result.n_features, 'feature', 'features')}. It agrees with "
        f"{_agreement(result):.1%} of the labels; guessing the commonest would give {_commonest_share(result):.1%}."
    )


def _role_names(result: Result) -> dict[str, str]:
    """Return what the summary calls each role of a column."""
    if result.n_features:
        return ROLE_NAMES | {"probs": "features"}
    return ROLE_NAMES


def columns_read(result: Result) -> str:
    """Return which table columns were read for each role, or "" if the input was not a table."""
    return "; ".join(
        f"{name} from {listed(result.columns[role], 4)}"
        for role, name in _role_names(result).items()
        if role in result.columns
    )


def forms_read(result: Result) -> str:
    """Return what was guessed of the layouts of the files, or "" if nothing was."""
    names_by_form: dict[str, list[str]] = {}
    for role, name in _role_names(result).items():
        if role in result.forms:
            names_by_form.setdefault(result.forms[role], []).append(name)
    return "; ".join(f"{' and '.join(names)} as {form}" for form, names in names_by_form.items())


def _worst_rows(examples: list[Example]) -> str:
    """Return the ids, or else the numbers, of the worst rows. A row with several issues is named once."""
    noun = "ids" if "id" in examples[0] else "rows"
    names = {example["row"]: printable(example.get("id", example["row"])) for example in examples}
    return f"{noun} {', '.join(islice(names.values(), FIRST_TO_CHECK))}"


def _worst_groups(ranked: pa.Table, group: str) -> str:
    """Return the ids, or else the numbers, of the worst sentences or images."""
    has_ids = "id" in ranked.column_names
    noun = "ids" if has_ids else f"{group}s"
    column = ranked["id" if has_ids else "group"]
    names = [printable(id_text(name)) for name in column[:FIRST_TO_CHECK].to_pylist()]
    return f"{noun} {', '.join(names)}"


def _on_one_line(text: str) -> str:
    """Return a shown value with single spaces, and cut short if it is long."""
    text = " ".join(text.split())
    if len(text) > LONGEST_TEXT:
        text = f"{text[:LONGEST_TEXT]}..."
    return printable(text)


def _first_to_check(result: Result) -> Iterator[str]:
    """Yield the lines that name the worst rows or groups, with any columns that the user asked to see."""
    if "shown" in result.columns:
        yield "Check first:"
        for example in result.output.highlights.examples[:FIRST_TO_CHECK]:
            name = printable(example.get("id") or example["row"])
            texts = " | ".join(map(_on_one_line, example["shown"].values()))
            yield f"  {name}: {texts} [{result.task.problem_text(result, example)}]"
    elif result.ranked_groups is None:
        yield f"Check first: {_worst_rows(result.output.highlights.examples)}"
    else:
        yield f"Check first: {_worst_groups(result.ranked_groups, result.task.group)}"


def as_text(result: Result) -> str:
    """Return the summary as it is printed."""
    task = result.task
    lines = [f"{task.headline(result)}, by {method_used(result)} over {result.n_classes:,} {task.classes_word}."]
    if in_sample := _in_sample_caution(result):  # it comes first, as it can void all that follows
        lines.append(f"Note: {in_sample}")
    if (rate := _estimated_error_rate(result)) is not None:
        lines.append(f"Error rate, as the model estimates it: {task.error_rate_text(rate)}")
    if measurement := result.review.measurement:
        lines.append(str(measurement))
    if model := model_line(result):
        lines.append(model)
    lines += task.noise_lines(result)
    if result.n_issues:
        lines += _first_to_check(result)
    if columns := columns_read(result):
        lines.append(f"Columns: {columns}")
    if result.forms:
        lines.append(f"Read: {forms_read(result)}")
    lines += [f"Note: {note}" for note in _other_cautions(result)]
    return "\n".join(lines)

"""A result in a few lines or a few values."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ._errors import counted, listed, printable
from ._map.examples import id_text
from ._review.verdicts import count_statuses, notes_on
from ._version import __version__

if TYPE_CHECKING:
    from ._result.result import Result

TINY = 10  # rows; a threshold that is the mean of fewer is mostly chance
PERFECT = 0.001  # of the labels disagree; out of sample, even MNIST has more
NEXT_TO_NOTHING = 0.005  # of the labels are flagged
WEAK = 0.4  # of the way from guessing the commonest class to agreeing with every label
LONGEST_TEXT = 100  # letters of a shown value
ROLES = {
    "labels": "labels",
    "probs": "probabilities",
    "top_classes": "top classes",
    "ids": "ids",
    "fold_groups": "groups",
    "words": "words",
}


def agreement(result: Result) -> float | None:
    """The share of the audited rows whose likeliest class is their label."""
    return None if result.n_disagreeing is None else 1 - result.n_disagreeing / int(result.counts.given_sizes.sum())


def _commonest_share(result: Result) -> float:
    return float(result.counts.given_sizes.max() / result.counts.given_sizes.sum())


def model_line(result: Result) -> str:
    """Empty unless the model is cl_fast's own."""
    if not result.n_features:
        return ""
    return (
        f"Model: linear, cross-validated on {counted(result.n_features, 'feature', 'features')}. It agrees with "
        f"{agreement(result):.1%} of the labels; guessing the commonest would give {_commonest_share(result):.1%}."
    )


def _size_cautions(result: Result) -> Iterator[str]:
    """Yield a sentence on the classes without rows, and one on those with too few to judge."""
    task = result.task
    sizes = task.class_sizes(result.counts)
    unit = task.unit if task.scores_each_label else task.group
    problems = {f"no {unit}s": sizes == 0, f"fewer than {TINY} {unit}s": (sizes > 0) & (sizes < TINY)}
    for problem, has_problem in problems.items():
        if has_problem.any():
            classes = counted(int(has_problem.sum()), f"{task.class_word} has", f"{task.classes_word} have")
            names = listed(map(result.name_of, np.flatnonzero(has_problem)), 5)
            yield f"{classes} {problem}: {names}."


def in_sample_caution(result: Result) -> str | None:
    """Return a caution if next to nothing is found, as happens when the model was trained on these labels."""
    n_labels = result.task.class_sizes(result.counts).sum()  # without absent tags, most of which any model knows
    settings = result.settings
    is_limited = settings["top"] == result.n_issues or settings.get("max_score") is not None
    is_limited |= settings["frac_noise"] != 1
    flags_few = not is_limited and result.n_issues + len(result.review.agreed_rows) <= n_labels * NEXT_TO_NOTHING
    agrees_with_all = result.n_disagreeing is not None and result.n_disagreeing <= n_labels * PERFECT
    if not (flags_few or agrees_with_all):
        return None
    advice = "the features are not from such a model" if result.n_features else "the probabilities are out of sample"
    return (
        "Next to nothing is flagged. Clean labels look the same as a model that saw these labels in training: "
        f"check that {advice}."
    )


def cautions(result: Result) -> list[str]:
    """What weakens the result, each kind once."""
    sizes = result.counts.given_sizes
    unit = result.task.unit
    notes = [*filter(None, [in_sample_caution(result)]), *result.input_notes, *_size_cautions(result)]
    for count, cause in ((result.n_unlabelled, "no label"), (result.n_skipped, "NaN, infinite or all-zero values")):
        if count:
            notes.append(f"{counted(count, f'{unit} was', f'{unit}s were')} skipped for {cause}.")
    share, baseline = agreement(result) or 0, _commonest_share(result)
    if result.n_features and share - baseline < WEAK * (1 - baseline):
        notes.append(
            "The model is weak, so many flags may be its own mistakes. Check the order of the rows, or use better "
            "features."
        )
    elif 2 * result.counts.cells.sum() > sizes.sum():
        notes.append("Most labels look wrong. Check that the rows, and the order of the classes, match the model's.")
    if count := len(result.review.agreed_rows):
        notes.append(f"{counted(count, 'row has', 'rows have')} been reviewed, and cannot be flagged again.")
    notes += notes_on(result.review.matches)
    if result.review.spot_check and result.review.spot_check.unused_note:
        notes.append(result.review.spot_check.unused_note)
    if result.settings["top"] == result.n_issues:
        notes.append(f"The flags are limited to the {result.n_issues:,} worst.")
    return notes


def estimated_error_rate(result: Result) -> float | None:
    """Return the share of the labels that the joint counts as wrong, if the task has such an estimate."""
    errors = result.task.estimated_errors(result.counts)
    return None if errors is None else errors / int(result.counts.given_sizes.sum())


def as_dict(result: Result) -> dict[str, object]:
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
        "agreement": agreement(result),
        "n_features": result.n_features,
        "input_notes": result.input_notes,
        "columns": result.columns,
        "forms": result.forms,
        "estimated_errors": result.task.estimated_errors(result.counts),
        "estimated_error_rate": estimated_error_rate(result),
        "measured": measured.plain if (measured := result.review.measurement) else None,
        "n_reviewed": len(result.review.agreed_rows),
        "verdicts": count_statuses(result.review.matches),
        "named_classes": result.class_names is not None,
        "cautions": cautions(result),
    }


def _roles(result: Result) -> dict[str, str]:
    return ROLES | ({"probs": "features"} if result.n_features else {})


def columns_read(result: Result) -> str:
    used = ((name, result.columns[role]) for role, name in _roles(result).items() if role in result.columns)
    return "; ".join(f"{role} from {listed(names, 4)}" for role, names in used)


def forms_read(result: Result) -> str:
    roles: dict[str, list[str]] = {}
    for role, name in _roles(result).items():
        if role in result.forms:
            roles.setdefault(result.forms[role], []).append(name)
    return "; ".join(f"{' and '.join(names)} as {form}" for form, names in roles.items())


def _first_to_check(result: Result) -> str:
    if result.ranked_groups is None:
        examples = result.output.highlights.examples
        noun = "ids" if "id" in examples[0] else "rows"
        shown: Sequence[object] = list({each["row"]: each.get("id", each["row"]) for each in examples}.values())[:5]
    else:
        has_ids = "id" in result.ranked_groups.column_names
        noun = "ids" if has_ids else f"{result.task.group}s"
        shown = list(map(id_text, result.ranked_groups["id" if has_ids else "group"][:5].to_pylist()))
    return f"Check first: {noun} {', '.join(map(printable, shown))}"


def method_used(result: Result) -> str:
    cut = result.settings.get("max_score")
    return str(result.settings["method"]) if cut is None else f"a {result.settings['rank_by']} score up to {cut}"


def _shown_lines(result: Result) -> Iterator[str]:
    """The worst rows, with what the user asked to see of them."""
    for example in result.output.highlights.examples[:5]:
        texts = [" ".join(text.split()) for text in example["shown"].values()]
        texts = [printable(text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}...") for text in texts]
        problem = result.task.problem_text(result, example)
        yield f"  {printable(example.get('id') or example['row'])}: {' | '.join(texts)} [{problem}]"


def as_text(result: Result) -> str:
    rate = estimated_error_rate(result)
    task = result.task
    lines = [f"{task.headline(result)}, by {method_used(result)} over {result.n_classes:,} {task.classes_word}."]
    notes = cautions(result)
    if in_sample_caution(result):  # it comes first, as it can void all that follows
        lines.append(f"Note: {notes.pop(0)}")
    if rate is not None:
        lines.append(f"Error rate, as the model estimates it: {task.error_rate_text(rate)}")
    if measured := result.review.measurement:
        lines.append(str(measured))
    if result.n_features:
        lines.append(model_line(result))
    lines += task.noise_lines(result)
    if result.n_issues and "shown" in result.columns:
        lines += ["Check first:", *_shown_lines(result)]
    elif result.n_issues:
        lines.append(_first_to_check(result))
    if columns_read(result):
        lines.append(f"Columns: {columns_read(result)}")
    if result.forms:
        lines.append(f"Read: {forms_read(result)}")
    return "\n".join(lines + [f"Note: {note}" for note in notes])

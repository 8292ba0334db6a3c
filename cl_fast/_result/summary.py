"""A result in a few lines or a few values."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._errors import counted, listed
from .._map.examples import id_text
from .._output.tables import PROBLEMS
from .._review.verdicts import count_statuses, notes_on
from .._tasks.base import TASKS
from .._version import __version__
from .findings import Findings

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


def agreement(result: Findings) -> float | None:
    """The share of the audited rows whose likeliest class is their label."""
    return None if result.n_disagreeing is None else 1 - result.n_disagreeing / int(result.counts.given_sizes.sum())


def _commonest_share(result: Findings) -> float:
    return float(result.counts.given_sizes.max() / result.counts.given_sizes.sum())


def model_line(result: Findings) -> str:
    """Empty unless the model is cl_fast's own."""
    if not result.n_features:
        return ""
    return (
        f"Model: linear, cross-validated on {counted(result.n_features, 'feature', 'features')}. It agrees with "
        f"{agreement(result):.1%} of the labels; guessing the commonest would give {_commonest_share(result):.1%}."
    )


def _size_cautions(result: Findings) -> Iterator[str]:
    sizes, noun = result.counts.given_sizes, ("class has", "classes have")
    unit = TASKS[result.task].unit
    if result.task == "multilabel":
        sizes, noun, unit = sizes[1::2], ("tag has", "tags have"), "row"
    for classes, problem in ((sizes == 0, f"no {unit}s"), ((sizes > 0) & (sizes < TINY), f"fewer than {TINY} {unit}s")):
        if classes.any():
            names = listed((result.name_of(index) for index in np.flatnonzero(classes)), 5)
            yield f"{counted(int(classes.sum()), *noun)} {problem}: {names}."


def in_sample_caution(result: Findings) -> str | None:
    """Return a caution if next to nothing is found, as happens when the model was trained on these labels."""
    sizes = result.counts.given_sizes
    n_labels = sizes[1::2].sum() if result.task == "multilabel" else sizes.sum()  # any model knows most absent tags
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


def cautions(result: Findings) -> list[str]:
    """What weakens the result, each kind once."""
    sizes = result.counts.given_sizes
    unit = TASKS[result.task].unit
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


def estimated_errors(result: Findings) -> int | None:
    """Return the joint's count of wrong labels. Masks have none: it would count every border that a model blurs."""
    if result.task == "segmentation":
        return None
    return int(result.counts.given_sizes.sum() - result.counts.diagonal.sum())


def as_dict(result: Findings) -> dict[str, object]:
    errors = estimated_errors(result)
    return {
        "cl_fast_version": __version__,
        "settings": result.settings,
        "task": result.task,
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
        "estimated_errors": errors,
        "estimated_error_rate": None if errors is None else errors / int(result.counts.given_sizes.sum()),
        "measured": measured.plain if (measured := result.review.measurement) else None,
        "n_reviewed": len(result.review.agreed_rows),
        "verdicts": count_statuses(result.review.matches),
        "named_classes": result.class_names is not None,
        "cautions": cautions(result),
    }


def _printable(value: object) -> str:
    """A name with control characters would otherwise act on the terminal."""
    return str(value) if str(value).isprintable() else repr(value)


def _roles(result: Findings) -> dict[str, str]:
    return ROLES | ({"probs": "features"} if result.n_features else {})


def columns_read(result: Findings) -> str:
    used = ((name, result.columns[role]) for role, name in _roles(result).items() if role in result.columns)
    return "; ".join(f"{role} from {listed(names, 4)}" for role, names in used)


def forms_read(result: Findings) -> str:
    roles: dict[str, list[str]] = {}
    for role, name in _roles(result).items():
        if role in result.forms:
            roles.setdefault(result.forms[role], []).append(name)
    return "; ".join(f"{' and '.join(names)} as {form}" for form, names in roles.items())


def n_audited(result: Findings) -> int:
    """What the flags are a share of. Padding and void pixels are not counted."""
    return result.n_rows if result.task == "classification" else int(result.counts.given_sizes.sum())


def headline(result: Findings) -> str:
    n_issues, task = result.n_issues, TASKS[result.task]
    if result.task == "multilabel":
        missing, spurious = result.output.highlights.class_issues.reshape(-1, 2).sum(axis=0)
        return f"{missing:,} tags are probably missing and {spurious:,} spurious in {result.n_rows:,} rows"
    total = n_audited(result)
    text = f"{n_issues:,} of {total:,} {task.unit}s ({n_issues / total:.1%}) are probably mislabelled"
    if result.ranked_groups is None:
        return text
    n_flagged = np.count_nonzero(result.ranked_groups["issues"].to_numpy())
    return f"{text} in {n_flagged:,} of {result.n_groups:,} {task.group}s"


def noisiest_tags(result: Findings, count: int) -> list[dict[str, object]]:
    """By their flags, as a share of their rows."""
    flagged, sizes = result.output.highlights.class_issues.reshape(-1, 2), result.counts.given_sizes[1::2]
    totals = flagged.sum(axis=1)
    order = (-totals / (sizes + flagged[:, 0] + 5)).argsort(kind="stable")[: min(count, np.count_nonzero(totals))]
    return [
        {"name": result.name_of(tag), "size": sizes[tag], "missing": flagged[tag, 0], "spurious": flagged[tag, 1]}
        for tag in order
    ]


def _noise_lines(result: Findings) -> list[str]:
    counts = result.counts

    def name(index: np.integer) -> str:
        return _printable(result.name_of(index))

    if result.task == "multilabel":
        tags = [
            f"{_printable(tag['name'])} ({tag['missing']:,} missing, {tag['spurious']:,} spurious)"
            for tag in noisiest_tags(result, 3)
        ]
        return [f"Noisiest tags: {', '.join(tags)}"] * bool(tags)
    if result.task == "segmentation":
        shares = result.output.highlights.class_issues / np.maximum(counts.given_sizes, 1)
        most = (-shares).argsort(kind="stable")[: min(np.count_nonzero(shares), 3)]
        flagged = [f"{name(index)} ({shares[index]:.1%})" for index in most]
        return [f"Most flagged classes: {', '.join(flagged)}"] if flagged else []
    if not len(counts.cells):
        return []
    rates = 1 - counts.diagonal / np.maximum(counts.given_sizes, 1)
    classes = (f"{name(index)} ({rates[index]:.1%})" for index in counts.noisiest_classes[:3])
    pairs = (
        f"{name(counts.labels[cell])} -> {name(counts.columns[cell])} ({counts.cells[cell]:,})"
        for cell in counts.largest_cells[:3]
    )
    return [f"Noisiest classes: {', '.join(classes)}", f"Commonest errors, given -> true: {', '.join(pairs)}"]


def _first_to_check(result: Findings) -> str:
    if result.ranked_groups is None:
        examples = result.output.highlights.examples
        noun = "ids" if "id" in examples[0] else "rows"
        shown: Sequence[object] = list({each["row"]: each.get("id", each["row"]) for each in examples}.values())[:5]
    else:
        has_ids = "id" in result.ranked_groups.column_names
        noun = "ids" if has_ids else f"{TASKS[result.task].group}s"
        shown = list(map(id_text, result.ranked_groups["id" if has_ids else "group"][:5].to_pylist()))
    return f"Check first: {noun} {', '.join(map(_printable, shown))}"


def method_used(result: Findings) -> str:
    cut = result.settings.get("max_score")
    return str(result.settings["method"]) if cut is None else f"a {result.settings['rank_by']} score up to {cut}"


def _shown_lines(result: Findings) -> Iterator[str]:
    """The worst rows, with what the user asked to see of them."""
    for example in result.output.highlights.examples[:5]:
        texts = [" ".join(text.split()) for text in example["shown"].values()]
        texts = [_printable(text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}...") for text in texts]
        if result.task == "multilabel":
            tag, has_tag = divmod(example["label"], 2)
            problem = f"{_printable(result.name_of(tag))} {PROBLEMS[has_tag]}"
        else:
            problem = " -> ".join(_printable(result.name_of(each)) for each in (example["label"], example["suggested"]))
        yield f"  {_printable(example.get('id') or example['row'])}: {' | '.join(texts)} [{problem}]"


def as_text(result: Findings) -> str:
    rate = as_dict(result)["estimated_error_rate"]
    classes = "tags" if result.task == "multilabel" else "classes"
    lines = [f"{headline(result)}, by {method_used(result)} over {result.n_classes:,} {classes}."]
    notes = cautions(result)
    if in_sample_caution(result):  # it comes first, as it can void all that follows
        lines.append(f"Note: {notes.pop(0)}")
    if rate is not None:
        share = f"{rate:.2%} of the pairs of a row and a tag" if result.task == "multilabel" else f"{rate:.1%}"
        lines.append(f"Error rate, as the model estimates it: {share}")
    if measured := result.review.measurement:
        lines.append(str(measured))
    if result.n_features:
        lines.append(model_line(result))
    lines += _noise_lines(result)
    if result.n_issues and "shown" in result.columns:
        lines += ["Check first:", *_shown_lines(result)]
    elif result.n_issues:
        lines.append(_first_to_check(result))
    if columns_read(result):
        lines.append(f"Columns: {columns_read(result)}")
    if result.forms:
        lines.append(f"Read: {forms_read(result)}")
    return "\n".join(lines + [f"Note: {note}" for note in notes])

"""A result in a few lines or a few values."""

import numpy as np

from .._errors import listed
from .._version import __version__
from .findings import Findings

TINY = 10  # rows; a threshold that is the mean of fewer is mostly chance
PERFECT = 0.001  # of the rows disagree; out of sample, even MNIST has more
WEAK = 0.4  # of the way from guessing the commonest class to agreeing with every label
ROLES = {"labels": "labels", "probs": "probabilities", "top_classes": "top classes", "ids": "ids", "groups": "groups"}


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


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
        f"Model: linear, cross-validated on {_counted(result.n_features, 'feature', 'features')}. It agrees with "
        f"{agreement(result):.1%} of the labels; guessing the commonest would give {_commonest_share(result):.1%}."
    )


def cautions(result: Findings) -> list[str]:
    """What weakens the result, each kind once."""
    sizes, notes = result.counts.given_sizes, []
    for classes, problem in ((sizes == 0, "no rows"), ((sizes > 0) & (sizes < TINY), f"fewer than {TINY} rows")):
        if classes.any():
            names = listed((result.name_of(index) for index in np.flatnonzero(classes)), 5)
            notes.append(f"{_counted(int(classes.sum()), 'class has', 'classes have')} {problem}: {names}.")
    for count, cause in ((result.n_unlabelled, "no label"), (result.n_skipped, "NaN, infinite or all-zero values")):
        if count:
            notes.append(f"{_counted(count, 'row was', 'rows were')} skipped for {cause}.")
    share, baseline = agreement(result) or 0, _commonest_share(result)
    if result.n_features and share - baseline < WEAK * (1 - baseline):
        notes.append(
            "The model is weak, so many flags may be its own mistakes. Check the order of the rows, or use better "
            "features."
        )
    elif 2 * result.counts.cells.sum() > sizes.sum():
        notes.append("Most labels look wrong. Check that the rows, and the order of the classes, match the model's.")
    if not result.n_features and result.n_disagreeing is not None and result.n_disagreeing <= sizes.sum() * PERFECT:
        extent = f"all but {result.n_disagreeing:,} of the labels" if result.n_disagreeing else "every label"
        notes.append(
            f"The model agrees with {extent}. Clean labels cannot be told from a model that saw them in training: "
            "check that the probabilities are out of sample."
        )
    if result.settings["top"] == result.n_issues:
        notes.append(f"The flags are limited to the {result.n_issues:,} worst.")
    return notes


def as_dict(result: Findings) -> dict[str, object]:
    audited = int(result.counts.given_sizes.sum())
    errors = audited - int(result.counts.diagonal.sum())
    return {
        "cl_fast_version": __version__,
        "settings": result.settings,
        "n_rows": result.n_rows,
        "n_classes": result.n_classes,
        "n_issues": result.n_issues,
        "n_unlabelled": result.n_unlabelled,
        "n_skipped": result.n_skipped,
        "n_disagreeing": result.n_disagreeing,
        "agreement": agreement(result),
        "n_features": result.n_features,
        "columns": result.columns,
        "estimated_errors": errors,
        "estimated_error_rate": errors / audited,
        "named_classes": result.class_names is not None,
        "cautions": cautions(result),
    }


def _printable(value: object) -> str:
    """A name with control characters would otherwise act on the terminal."""
    return str(value) if str(value).isprintable() else repr(value)


def columns_read(result: Findings) -> str:
    roles = ROLES | ({"probs": "features"} if result.n_features else {})
    used = ((roles[role], result.columns[role]) for role in roles if role in result.columns)
    return "; ".join(f"{role} from {listed(names, 4)}" for role, names in used)


def as_text(result: Findings) -> str:
    counts, values = result.counts, as_dict(result)

    def name(index: np.integer) -> str:
        return _printable(result.name_of(index))

    lines = [
        f"{result.n_issues:,} of {result.n_rows:,} rows ({result.n_issues / result.n_rows:.1%}) are probably "
        f"mislabelled, by {result.settings['method']} over {result.n_classes:,} classes.",
        f"Estimated error rate: {values['estimated_error_rate']:.1%}",
    ]
    if result.n_features:
        lines.append(model_line(result))
    if len(counts.cells):
        rates = 1 - counts.diagonal / np.maximum(counts.given_sizes, 1)
        classes = (f"{name(index)} ({rates[index]:.1%})" for index in counts.noisiest_classes[:3])
        pairs = (
            f"{name(counts.labels[cell])} -> {name(counts.columns[cell])} ({counts.cells[cell]:,})"
            for cell in counts.largest_cells[:3]
        )
        lines += [f"Noisiest classes: {', '.join(classes)}", f"Commonest errors, given -> true: {', '.join(pairs)}"]
    if result.n_issues:
        rows = (_printable(example.get("id", example["row"])) for example in result.flags.highlights.examples[:5])
        lines.append(
            f"Check first: {'ids' if 'id' in result.flags.highlights.examples[0] else 'rows'} {', '.join(rows)}"
        )
    if result.columns:
        lines.append(f"Columns: {columns_read(result)}")
    return "\n".join(lines + [f"Note: {note}" for note in cautions(result)])

"""Checks that the members of an ensemble belong together, and describes them as one."""

from collections.abc import Callable
from dataclasses import replace

from .._ensemble import Ensemble
from .._errors import InputError, listed
from .._options import InputOptions, TaskOptions
from .._read.description import Description
from .._read.ensembles import mean_column
from . import id_columns
from .arguments import Opened, open_argument
from .members import require_aligned
from .single_label import Checks

Describer = Callable[[object, object, InputOptions], Description]


def describe_ensemble(
    labels: object,
    pred_probs: object,
    options: InputOptions,
    describe_member: Describer,
    checks: Checks,
) -> Description:
    """The ensemble is `pred_probs`; or `labels`, if each member holds them too; or `probs_col`, of one table."""
    if options.top_classes is not None or options.top_classes_col is not None:
        raise InputError("An Ensemble needs every class of a row, and not top-k input.")
    if isinstance(labels, Ensemble) and pred_probs is None:
        labels, pred_probs = None, labels
    opened: list[Opened] = []
    if isinstance(pred_probs, Ensemble) and not isinstance(options.probs_col, Ensemble):
        ensemble = pred_probs
        if not isinstance(options, TaskOptions):  # each task has its own way to open them
            opened = [open_argument(member, f"member {index}") for index, member in enumerate(ensemble.members)]
        arguments: list[tuple[object, InputOptions]] = [(member, options) for member in opened or ensemble.members]
    elif isinstance(options.probs_col, Ensemble) and not isinstance(pred_probs, Ensemble):
        ensemble = options.probs_col
        arguments = [(pred_probs, replace(options, probs_col=columns)) for columns in ensemble.members]
    else:
        raise InputError("Pass the labels first, and one Ensemble: as pred_probs, or as probs_col.")

    members = [describe_member(labels, probs, each) for probs, each in arguments]
    names = next((member.names for member in members if member.names), None)
    for index, (probs, each) in enumerate(arguments):
        _require_agreement(members[0], members[index], names)
        if names and not members[index].names and names != sorted(names, key=str):
            raise InputError(
                f"{members[index].probs.name} does not name its classes, and another member has them in the order "
                f"{listed(names, 5)}. Pass class_names in the order of the columns that have no names."
            )
        if members[index].names != names:  # its columns are in another order, or have no names
            members[index] = describe_member(labels, probs, replace(each, class_names=names))

    first, counted = members[0], [member for member, weight in zip(members, ensemble.weights, strict=True) if weight]
    if checks.check_alignment and checks.check_sample and len(first.span):
        require_aligned(counted)
    same = [pair for member in members for pair in member.same_ids]
    same += id_columns.shared_ids(opened, first.ids, options, checks.check_alignment)
    if isinstance(pred_probs, Ensemble) and labels is None:
        same += [(first.labels, member.labels) for member in members[1:]]
    width = 2 if first.n_tags else first.n_classes
    mean = mean_column([member.probs for member in members], ensemble.weights, width, options.logits)
    return replace(first, probs=mean, logits=False, same_ids=same)


def _require_agreement(first: Description, member: Description, names: object) -> None:
    if (len(member.span), member.n_classes) != (len(first.span), first.n_classes):
        raise InputError(
            f"The members of the Ensemble differ: {first.probs.name} has shape {first.probs.shape}, and "
            f"{member.probs.name} has {member.probs.shape}."
        )
    if member.names and isinstance(names, list) and (others := set(member.names) - set(names)):
        raise InputError(
            f"The members of the Ensemble differ: only {member.probs.name} has the classes {listed(sorted(others))}."
        )

"""Several models' probabilities, which are checked to belong together and are read as their weighted mean."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from .._ensemble import Ensemble
from .._errors import InputError, Option, listed
from .._options import ClassNames, InputOptions, Inputs, Label
from .._read.description import Description
from .._read.ensembles import mean_column
from .._read.schema import Schema
from . import row_ids
from .arguments import Opened, open_argument
from .inferred import Inferred, open_values
from .named_arrays import with_named_arrays

if TYPE_CHECKING:
    from .._tasks.base import Task


class _Members(NamedTuple):
    """The arguments for each member, as if it were audited alone."""

    inputs: list[Inputs]
    are_apart: bool = False  # as opposed to being columns of one table
    have_own_labels: bool = False


def is_ensemble(inputs: Inputs, options: InputOptions) -> bool:
    return any(isinstance(each, Ensemble) for each in (inputs.labels, inputs.values, options.values_col))


def _ensemble_in(inputs: Inputs) -> Ensemble | None:
    """Return the ensemble that is passed as the values or, if each member holds the labels too, as the labels."""
    values = inputs.labels if inputs.values is None else inputs.values
    return values if isinstance(values, Ensemble) else None


def _members_of(task: Task, inputs: Inputs, n_members: int) -> _Members:
    """Return the arguments of each member. Members that are columns of one table all have the same."""
    if isinstance(inputs.values, _Members):
        return inputs.values
    ensemble = _ensemble_in(inputs)
    if ensemble is None:
        return _Members([inputs] * n_members)
    labels = None if inputs.values is None else inputs.labels
    values = ensemble.members
    if not task.group:  # sentences and images are opened in their own ways
        values = [open_argument(member, f"member {index}") for index, member in enumerate(values)]
    members = [replace(inputs, labels=labels, values=member) for member in values]
    return _Members(members, are_apart=True, have_own_labels=labels is None)


def _row_tables(members: _Members, schema: Schema) -> list[Opened]:
    """Return the members' values, if they may be tables of their own with an id in each row."""
    if schema.task.group or not members.are_apart:
        return []
    return [open_values(member, schema) for member in members.inputs]


def _require_same_classes(member: Inferred, names: list[Label]) -> None:
    """Refuse a member whose columns cannot be put in the order of `names`."""
    own_names = member.schema.class_names
    name = open_values(member.inputs, member.schema).name
    if own_names and (others := set(own_names) - set(names)):
        raise InputError(f"The members of the Ensemble differ: only {name} has the classes {listed(sorted(others))}.")
    if not own_names and names != sorted(names, key=str):
        raise InputError(
            t"{name} does not name its classes, and another member has them in the order {listed(names, 5)}. Pass "
            t"{Option('class_names')} in the order of the columns that have no names."
        )


def infer(task: Task, inputs: Inputs, options: InputOptions) -> Inferred:
    """Infer a schema for each member, with the classes in one order. The ensemble's own is that of the first."""
    if inputs.top_classes is not None or options.top_classes_col is not None:
        raise InputError("An Ensemble needs every class of a row, and not top-k input.")
    ensemble = _ensemble_in(inputs)
    if ensemble is not None and not isinstance(options.values_col, Ensemble):
        member_options = [options] * len(ensemble.members)
    elif ensemble is None and isinstance(options.values_col, Ensemble):
        ensemble = options.values_col
        member_options = [replace(options, values_col=columns) for columns in ensemble.members]
    else:
        raise InputError(t"Pass the labels first, and one Ensemble: as pred_probs, or as {Option('probs_col')}.")
    given = _members_of(task, inputs, len(ensemble.members))

    def infer_member(index: int, class_names: ClassNames | None) -> Inferred:
        named = replace(member_options[index], class_names=class_names)
        return task.infer(*with_named_arrays(given.inputs[index], named))

    members = [infer_member(index, options.class_names) for index in range(len(given.inputs))]
    if names := next((member.schema.class_names for member in members if member.schema.class_names), None):
        for index, member in enumerate(members):
            if member.schema.class_names != names:  # its columns are in another order, or have no names
                _require_same_classes(member, names)
                members[index] = infer_member(index, names)

    opened = given._replace(inputs=[member.inputs for member in members])
    first = members[0].schema
    shared_ids = None
    if options.check_alignment and (tables := _row_tables(opened, first)):
        ids = task.open(*members[0]).info.ids
        shared_ids = row_ids.guess_shared_ids(ids, inputs.ids is not None, tables)
    schema = replace(
        first,
        of_rows=replace(first.of_rows, shared_ids=shared_ids),
        members=tuple(member.schema for member in members),
        weights=tuple(ensemble.weights),
    )
    return Inferred(Inputs(values=opened), schema)


def _open_member(inputs: Inputs, schema: Schema) -> Description:
    member = schema.task.open(inputs, schema)
    # Kernels check no bounds, so a task that left a row outside its groups would make them crash.
    assert member.groups is None or len(member.groups.rows) == len(member.span), "the groups must cover all rows"
    return member


def open_members(inputs: Inputs, schema: Schema) -> list[Description]:
    """Open each member as its schema says. Input that is no ensemble is its own one member."""
    if not schema.members:
        return [_open_member(inputs, schema)]
    members = list(
        map(_open_member, _members_of(schema.task, inputs, len(schema.members)).inputs, schema.members, strict=True)
    )
    first = members[0].values.column
    for member in members:
        if (len(member.span), member.n_classes) != (len(members[0].span), members[0].n_classes):
            column = member.values.column
            raise InputError(
                f"The members of the Ensemble differ: {first.name} has shape {first.shape}, and {column.name} has "
                f"{column.shape}."
            )
    return members


def mean_of(members: list[Description], inputs: Inputs, schema: Schema) -> Description:
    """Return the rows of the first member with the weighted mean of all, and with every pair of ids to compare."""
    first = members[0]
    if not schema.members:
        return first
    given = _members_of(schema.task, inputs, len(members))
    same_ids = [pair for member in members for pair in member.info.same_ids]
    has_own_ids = given.inputs[0].ids is not None
    same_ids += row_ids.equal_ids(first.info.ids, has_own_ids, schema.of_rows.shared_ids, _row_tables(given, schema))
    if given.have_own_labels:
        same_ids += [(first.labels, member.labels) for member in members[1:]]
    columns = [member.values.column for member in members]
    mean = mean_column(columns, schema.weights, first.values.n_outcomes, schema.are_logits)
    values = replace(first.values, column=mean, are_logits=False)
    return replace(first, schema=schema, values=values, info=replace(first.info, same_ids=same_ids))

"""The kinds of labels that can be audited. A task is a file with a subclass of `Task`, and a line in TASKS."""

from .._errors import InputError, Option, require_choice
from .._options import InputOptions, Inputs, TaskName
from .base import Task
from .classification import Classification
from .multilabel import Multilabel
from .segmentation import Segmentation
from .tokens import Tokens

TASKS: dict[TaskName, Task] = {
    "classification": Classification(),
    "multilabel": Multilabel(),
    "tokens": Tokens(),
    "segmentation": Segmentation(),
}


def checked_task(name: TaskName, inputs: Inputs, options: InputOptions) -> Task:
    """Return the task of this name. Refuse arguments that it has no use for."""
    require_choice("task", name, TASKS)
    task = TASKS[name]
    arguments = vars(inputs) | vars(options)
    for other in TASKS.values():
        for option in other.own_options:
            if arguments[option] is not None and option not in task.own_options:
                raise InputError(t"{Option(option)} is for {other.subject}. Pass {other.option}.")
    task.require_supported(inputs, options)
    return task

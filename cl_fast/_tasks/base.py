"""The kinds of labels that can be audited.

Each is audited as flat rows with one label: a token, a pixel, or a pair of a row and a tag. The sentence, the image
or the user's own row that some of these make up is a *group*.
"""

from typing import NamedTuple

from .._options import MethodName, TaskName


class Task(NamedTuple):
    unit: str  # what users call a flat row
    group: str = ""
    method: MethodName = "prune_by_noise_rate"  # the default


TASKS: dict[TaskName, Task] = {
    "classification": Task("row"),
    "multilabel": Task("pair", "row"),
    "tokens": Task("token", "sentence"),
    "segmentation": Task("pixel", "image", "prune_by_count"),
}

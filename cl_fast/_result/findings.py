"""What an audit found, as the summary and the report take it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .._options import Label, TaskName
from .._output.base import Output
from .._reduce.counts import Counts
from .._review.state import Review


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    settings: dict[str, object]
    class_names: list[Label] | None
    thresholds: np.ndarray
    n_rows: int  # tokens or pixels, for those tasks
    n_unlabelled: int
    n_skipped: int
    n_disagreeing: int | None  # rows whose argmax is not their label; format 1 did not keep it
    n_features: int  # if the probabilities came from a model of features; otherwise 0
    columns: dict[str, list[str]]  # the table columns that were read, by role
    forms: dict[str, str]  # what was guessed of the files' layout, likewise
    counts: Counts  # the calibrated joint
    output: Output
    task: TaskName
    n_groups: int
    group_shape: tuple[int, ...]  # of the labels of a group, if all have the same
    ranked_groups: pa.Table | None  # sentences or images
    review: Review
    input_notes: list[str]  # cautions that only the audit could see, such as features that it clipped
    save_id: str | None = None  # of the saved result that it was loaded from

    @property
    def n_classes(self) -> int:
        return len(self.thresholds)

    @property
    def n_issues(self) -> int:
        return self.output.n_issues

    @property
    def has_ids(self) -> bool:
        """Whether the rows that the result holds have ids."""
        sample = self.review.spot_check
        return (
            "ids" in self.columns
            or any("id" in example for example in self.output.highlights.examples)
            or (sample is not None and "id" in sample.rows.column_names)
            or any(match.row.id for match in self.review.matches if match.row)
        )

    def name_of(self, index: int | np.integer) -> Label:
        """The label of a class or tag, from its column."""
        return int(index) if self.class_names is None else self.class_names[index]

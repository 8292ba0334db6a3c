"""What tasks share in which each of the user's rows is a sequence with a label at each position."""

from typing import TYPE_CHECKING

import numpy as np

from .._describe.grouped import sentences
from .._describe.inferred import Inferred
from .._digest.digest import OpenBlock
from .._map.examples import Example, place_in
from .._options import InputOptions, Inputs
from .._read.description import Description
from .._read.overview import Overview
from .._read.schema import Schema
from .._reduce.group_scores import BlockGroups, LowestLabelProbs
from .base import ReportCells, Task

if TYPE_CHECKING:
    import pyarrow as pa

    from .._output.tables import LabelNames
    from .._result.result import Result


class Sequences(Task):
    """Each position is a flat row, and each sequence a group, whose score is its lowest label probability.

    The input is a list for each sequence, or arrays that are padded with -100. The issues say where they are in two
    columns: one that is named as the `group` is, and `position`.
    """

    expected_labels = "a list for each sequence, or N x T"
    expected_values = "N x T x K, or an array for each sequence"

    def __init__(self) -> None:
        self.row_column = self.group
        self.place_names = (self.group, "position")
        self.own_columns = (*self.own_columns, *self.place_names)

    def infer(self, inputs: Inputs, options: InputOptions) -> Inferred:
        return sentences.infer(self, inputs, options)

    def open(self, inputs: Inputs, schema: Schema) -> Description:
        return sentences.open_as(inputs, schema)

    def group_scores(self, overview: Overview) -> LowestLabelProbs:
        return LowestLabelProbs(overview.n_groups)

    def place_columns(self, block: OpenBlock, rows: np.ndarray) -> dict[str, np.ndarray]:
        groups = BlockGroups.of(block)
        places = groups.at(rows)
        return {self.group: groups.numbers.start + places, "position": rows - groups.starts[places]}

    def report_cells(self, result: Result, example: Example) -> ReportCells:
        places = {name.capitalize(): place_in(example, name) for name in self.place_names}
        return super().report_cells(result, example)._replace(places=places)

    def labels_to_check(self, issues: pa.Table, names: LabelNames) -> dict[str, np.ndarray | pa.Array]:
        return super().labels_to_check(issues, names) | {"position": issues["position"]}

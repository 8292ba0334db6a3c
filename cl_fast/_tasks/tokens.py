"""Sentences, in which each token has one class."""

from typing import TYPE_CHECKING

import numpy as np

from .._describe.grouped import sentences
from .._describe.inferred import Inferred
from .._digest.close_rows import CloseRows
from .._digest.digest import OpenBlock
from .._map.examples import Example
from .._options import InputOptions, Inputs
from .._read.description import Description
from .._read.overview import Overview
from .._read.schema import Schema
from .._reduce.alignment.chance import check_all_rows
from .._reduce.alignment.columns import check_columns
from .._reduce.alignment.runs import RunSample
from .._reduce.alignment.schemes import check_scheme
from .._reduce.alignment.stretches import check_shift, check_stretches
from .._reduce.base import Reducer, SharedPass
from .._reduce.group_scores import BlockGroups, LowestLabelProbs
from .._reduce.joint import Joint
from .base import AlignmentChecks, ReportCells, Task

if TYPE_CHECKING:
    import pyarrow as pa

    from .._output.tables import LabelNames
    from .._result.result import Result

# A share of the way from chance to perfect agreement. Tokens have far less noise than rows can have.
NEAR_CHANCE = 0.35


class TokenChecks:
    """The checks of alignment for tokens."""

    def __init__(self, overview: Overview, close_rows: CloseRows) -> None:
        self._runs = RunSample(close_rows, overview.n_rows)
        self.samples = (self._runs,)

    def run(self, engine: Reducer, joint: Joint, found: SharedPass, has_mean_thresholds: bool) -> list[str]:
        overview = engine.overview
        runs = found[self._runs]
        check_columns(joint, overview.names)
        check_shift(runs, overview)
        check_scheme(runs, overview)
        check_stretches(joint, runs, overview, can_be_sorted=False)
        check_all_rows(joint.counted, runs, overview, NEAR_CHANCE)
        return []


class Tokens(Task):
    """Each token is a row, and each sentence a group, whose score is its lowest label probability."""

    name = "tokens"
    unit = "token"
    group = "sentence"
    subject = "sentences"
    expected_labels = "a list for each sentence, N x T, or a flat array with lengths"
    expected_values = "N x T x K, or an array for each sentence"
    own_options = ("lengths", "words", "words_col")
    own_columns = ("given_label", "suggested_label", "sentence", "position", "word")
    place_names = ("sentence", "position")
    row_column = "sentence"

    def infer(self, inputs: Inputs, options: InputOptions) -> Inferred:
        return sentences.infer(self, inputs, options)

    def open(self, inputs: Inputs, schema: Schema) -> Description:
        return sentences.open_as(inputs, schema)

    def alignment_checks(self, overview: Overview, close_rows: CloseRows) -> AlignmentChecks:
        return TokenChecks(overview, close_rows)

    def group_scores(self, overview: Overview) -> LowestLabelProbs:
        return LowestLabelProbs(overview.n_groups)

    def place_columns(self, block: OpenBlock, rows: np.ndarray) -> dict[str, np.ndarray]:
        groups = BlockGroups.of(block)
        places = groups.at(rows)
        return {"sentence": groups.numbers.start + places, "position": rows - groups.starts[places]}

    def report_cells(self, result: Result, example: Example) -> ReportCells:
        places = {"Sentence": example["sentence"], "Position": example["position"]}
        return super().report_cells(result, example)._replace(places=places)

    def labels_to_check(self, issues: pa.Table, names: LabelNames) -> dict[str, np.ndarray | pa.Array]:
        return super().labels_to_check(issues, names) | {"position": issues["position"]}

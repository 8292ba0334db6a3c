"""Sentences, in which each token has one class."""

from .._digest.close_rows import CloseRows
from .._read.overview import Overview
from .._reduce.alignment.chance import check_all_rows
from .._reduce.alignment.columns import check_columns
from .._reduce.alignment.runs import RunSample
from .._reduce.alignment.schemes import check_scheme
from .._reduce.alignment.stretches import check_shift, check_stretches
from .._reduce.base import Reducer, SharedPass
from .._reduce.joint import Joint
from .base import AlignmentChecks
from .sequences import Sequences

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


class Tokens(Sequences):
    """Sequences that can have words, and can be passed flat with their lengths."""

    name = "tokens"
    unit = "token"
    group = "sentence"
    subject = "sentences"
    expected_labels = "a list for each sentence, N x T, or a flat array with lengths"
    expected_values = "N x T x K, or an array for each sentence"
    own_options = ("lengths", "words", "words_col")
    own_columns = (*Sequences.own_columns, "word")

    def alignment_checks(self, overview: Overview, close_rows: CloseRows) -> AlignmentChecks:
        return TokenChecks(overview, close_rows)

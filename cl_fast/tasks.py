"""What Dask and Spark share: a pass as a task, the merge of tasks, and the audit that drives them.

States travel pickled, so a task that is run twice starts from the same bytes. Refusals travel as values, so that an
engine neither retries them nor wraps them in errors of its own.
"""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from . import pipeline
from .api import result_of
from .errors import InputError
from .kernels import prepare
from .passes.flagging import Flagger
from .passes.tally import Tally
from .results.flags import Flags, examples_of
from .results.result import Result
from .sources.blocks import BadRows, Block

FAN_IN = 8
FINGERPRINTS = 1 << 40  # they are summed modulo this


class Outcome(NamedTuple):
    state: Any  # a pass, or the error that stopped it
    n_rows: int


def changed_error() -> InputError:
    return InputError(
        "The input's partitions differed between two passes. Persist or checkpoint it, or write it to Parquet first."
    )


def fingerprint(block: Block) -> int:
    return int(prepare.fingerprint(block.whole.rows, block.numbering)) % FINGERPRINTS


def run(blank: bytes, blocks: Iterable[Block]) -> bytes:
    state, n_rows = pickle.loads(blank), 0
    try:
        for block in blocks:
            state.add(block)
            n_rows += block.n_rows
    except (InputError, BadRows) as error:
        state = error
    return pickle.dumps(Outcome(state, n_rows))


def merge(outcomes: Iterable[bytes]) -> bytes:
    state, n_rows = None, 0
    for outcome in map(pickle.loads, outcomes):
        if isinstance(outcome.state, Exception):
            return pickle.dumps(outcome)
        state, n_rows = outcome.state if state is None else state.merge(outcome.state), n_rows + outcome.n_rows
    return pickle.dumps(Outcome(state, n_rows))


class Cluster(pipeline.Executor):
    n_rows: int

    def outcome(self, blank: bytes) -> bytes:
        """Runs a task for each partition, and merges them as a tree."""
        raise NotImplementedError

    def flags(self, flagger: Flagger, tally: Tally) -> Flags:
        raise NotImplementedError

    def run(self, state: pipeline.P) -> pipeline.P:
        outcome = pickle.loads(self.outcome(pickle.dumps(state)))
        if isinstance(outcome.state, Exception):
            raise outcome.state
        if outcome.n_rows != self.n_rows:
            raise changed_error()
        return outcome.state

    def audit(self, settings: pipeline.Settings) -> Result:
        joint, flagger = pipeline.audit(self, settings)
        with self.explaining():
            tally = self.run(Tally(flagger, joint.calibrated))
        return result_of(self, settings, joint, self.flags(flagger, tally))


class ClusterFlags(Flags):
    """Flags that stay with the workers, who derive them again from the flagger when they are asked for."""

    def __init__(self, cluster: Any, flagger: Flagger, tally: Tally) -> None:
        self._cluster, self._flagger = cluster, pickle.dumps(flagger)
        self._splits_ties = flagger.splits_ties
        self.class_issues, self.n_issues = tally.class_issues, int(tally.class_issues.sum())
        self.examples = examples_of(tally.issues, tally.ids)


def groups(items: list[Any]) -> Iterator[list[Any]]:
    return (items[start : start + FAN_IN] for start in range(0, len(items), FAN_IN))

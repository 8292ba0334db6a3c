"""What Dask and Spark share: a pass as tasks, the merge of those, and the output that stays with the workers.

Reductions travel pickled, so a task that is run twice starts from the same bytes. Refusals travel as values, so that an
engine neither retries them nor wraps them in errors of its own.
"""

import pickle
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._digest.digest import BlockDigest, InputNeeded, OpenBlock
from .._errors import InputError
from .._kernels import prepare
from .._map.examples import Highlights
from .._output.base import Flagging, Output
from .._output.details import find_highlights
from .._read.blocks import BadRows
from .._reduce.base import Reducer, Reduction, feed

FAN_IN = 8
FINGERPRINTS = 1 << 40  # they are summed modulo this


def changed_error() -> InputError:
    """Return the error for a collection that gives other rows each time that it is computed."""
    return InputError(
        "The input's partitions differed between two passes. Persist or checkpoint it, or write it to Parquet first."
    )


def fingerprint(block: OpenBlock) -> int:
    """Return a hash of a block's rows and their numbers, by which a second reading is told to be the same."""
    rows = block.input.rows_to_fingerprint()
    if rows is None:
        rows = block.with_label_probs().rows
    first_row = block.numbering.first_row // block.input.description.values.rows_together
    return int(prepare.fingerprint(rows, block.numbering._replace(first_row=first_row))) % FINGERPRINTS


class Partial(NamedTuple):
    """The reductions after some tasks of a pass, or the error that one of those met."""

    reductions: list[Reduction[object]]
    n_rows: int
    error: Exception | None = None


class WorkerPass:
    """One worker's share of a pass."""

    def __init__(self, blanks: bytes) -> None:
        self._found = Partial(list(pickle.loads(blanks)), 0)

    def feed(self, blocks: Iterable[OpenBlock]) -> tuple[BlockDigest, ...]:
        """Add some blocks to the reductions, and return their new digest. Once there has been an error, it is empty."""
        if self._found.error:
            return ()
        try:
            digests = feed(blocks, self._found.reductions)
        except (InputError, BadRows, InputNeeded) as error:
            self.fail(error)
            return ()
        self._found = self._found._replace(n_rows=self._found.n_rows + sum(len(block.span) for block in digests))
        return digests

    def fail(self, error: Exception) -> None:
        """Record an error in place of the reductions. The first one stays, as later ones follow from it."""
        self._found = Partial([], 0, self._found.error or error)

    def pickled(self) -> bytes:
        return pickle.dumps(self._found)


def _merged(partials: Iterable[bytes]) -> Partial:
    """Merge some pickled partial results. The first error, if there is one, stands for all."""
    remaining: Iterator[Partial] = map(pickle.loads, partials)
    merged = next(remaining)
    for partial in remaining:
        if merged.error or partial.error:
            return merged if merged.error else partial
        for mine, theirs in zip(merged.reductions, partial.reductions, strict=True):
            mine.merge(theirs)
        merged = merged._replace(n_rows=merged.n_rows + partial.n_rows)
    return merged


def merge(partials: Iterable[bytes]) -> bytes:
    """Merge some pickled partial results into one."""
    return pickle.dumps(_merged(partials))


def finish(partials: Iterable[bytes], n_rows: int) -> list:
    """Return what each reduction of a pass over `n_rows` rows finishes with, or raise the first error of its tasks."""
    merged = _merged(partials)
    if merged.error:
        raise merged.error
    if merged.n_rows != n_rows:
        raise changed_error()
    return [reduction.finish() for reduction in merged.reductions]


class ClusterOutput(Output):
    """An output that stays with the workers, which derive it again from the flagger whenever it is asked for."""

    def __init__(self, engine: Reducer, flagging: Flagging) -> None:
        self.flagger = flagging.flagger
        self.has_scores = flagging.has_scores
        self.gathered = flagging.gathered
        if self.gathered:
            self._highlights = self.gathered.highlights
        else:
            self._highlights = find_highlights(engine, self.flagger, flagging.joint.calibrated)
        self.n_issues = int(self._highlights.class_issues.sum())

    @property
    def highlights(self) -> Highlights:
        return self._highlights

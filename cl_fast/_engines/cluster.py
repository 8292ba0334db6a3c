"""What Dask and Spark share: a pass as tasks, the merge of those, and the flags that stay with the workers.

Reductions travel pickled, so a task that is run twice starts from the same bytes. Refusals travel as values, so that an
engine neither retries them nor wraps them in errors of its own.
"""

import pickle
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._digest.digest import BlockDigest, InputNeeded, OpenBlock
from .._errors import InputError
from .._kernels import prepare
from .._map.examples import Highlights
from .._output.base import Output
from .._output.details import find_highlights
from .._pipeline import Outcome, Settings
from .._read.blocks import BadRows
from .._read.matrices import frozen, relabelled
from .._reduce.base import Reducer, Reduction, feed
from .._reduce.diagnosis import explaining_bad_rows

FAN_IN = 8
FINGERPRINTS = 1 << 40  # they are summed modulo this


def changed_error() -> InputError:
    return InputError(
        "The input's partitions differed between two passes. Persist or checkpoint it, or write it to Parquet first."
    )


def fingerprint(block: OpenBlock) -> int:
    described, numbering = block.input.reader.description, block.numbering
    if n_tags := described.n_tags:  # one tag of each row will do
        numbers = np.arange(block.n_rows // n_tags) + numbering.first_row // n_tags
        chosen = (numbers - numbers[0]) * n_tags + numbers % n_tags
        rows = block.input.pairs_as_rows(frozen(chosen.astype(np.int32))).rows
        numbering = numbering._replace(first_row=int(numbers[0]))
    elif described.holds_features:  # the labels are not columns, so the first feature is hashed
        rows = relabelled(block.whole().rows, np.zeros(block.n_rows, np.uint8))
    else:
        rows = block.with_label_probs().rows
    return int(prepare.fingerprint(rows, numbering)) % FINGERPRINTS


class Partial(NamedTuple):
    """What some tasks have found."""

    reductions: list[Reduction[object]]
    n_rows: int
    error: Exception | None = None


class WorkerPass:
    """One worker's share of a pass."""

    def __init__(self, blanks: bytes) -> None:
        self._found = Partial(list(pickle.loads(blanks)), 0)

    def feed(self, blocks: Iterable[OpenBlock]) -> tuple[BlockDigest, ...]:
        """Returns the blocks of the new digest: none, once there has been an error."""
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
        """The first error stays, as later ones follow from it."""
        self._found = Partial([], 0, self._found.error or error)

    def pickled(self) -> bytes:
        return pickle.dumps(self._found)


def _merged(partials: Iterable[bytes]) -> Partial:
    """The first error, if there is one, stands for all."""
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
    return pickle.dumps(_merged(partials))


def finish(partials: Iterable[bytes], n_rows: int) -> list:
    """What each reduction of a pass over `n_rows` rows finishes with."""
    merged = _merged(partials)
    if merged.error:
        raise merged.error
    if merged.n_rows != n_rows:
        raise changed_error()
    return [reduction.finish() for reduction in merged.reductions]


class ClusterOutput(Output):
    """The workers derive the rows again from the flagger whenever they are asked for."""

    def __init__(self, engine: Reducer, settings: Settings, outcome: Outcome) -> None:
        self.flagger, self.has_scores, self.pixel_issues = outcome.flagger, settings.scores, outcome.pixel_issues
        if self.pixel_issues:
            self._highlights = self.pixel_issues.highlights
        else:
            with explaining_bad_rows(engine):
                self._highlights = find_highlights(engine, outcome.flagger, outcome.joint.calibrated)
        self.n_issues = int(self._highlights.class_issues.sum())

    @property
    def highlights(self) -> Highlights:
        return self._highlights

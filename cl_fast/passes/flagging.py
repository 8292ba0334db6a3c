"""The small object that flags the rows of any block."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..kernels import flags
from ..kernels.cuts import HIGHEST, Grouping
from ..kernels.entries import BEST, ENTRY
from ..kernels.flags import ISSUE
from ..sources.blocks import BadRows, Block
from ..sources.matrices import frozen
from .base import explain, open_batch
from .gathering import Gatherer, LabelRows
from .joint import Joint

_BYTE = np.dtype(np.uint8)


class Rule(NamedTuple):
    """A row passes when one of its entries is at or below the cut of its group."""

    gatherer: Gatherer
    grouping: Grouping
    cuts: np.ndarray


class Flagger:
    """Flags rows by cuts that were found on the whole data set."""

    def __init__(self, joint: Joint) -> None:
        self.n_classes, self.n_rows, self.close_rows = len(joint.thresholds), joint.n_rows, joint.close_rows
        self.limits: list[np.ndarray] = []  # the last (key, row) to keep, of all issues or of each class's

    def _issues(self, block: Block) -> np.ndarray:
        raise NotImplementedError

    def scored(self, block: Block) -> np.ndarray:
        """Every labelled row of the block, as `issues` would describe it."""
        raise NotImplementedError

    @property
    def cuts(self) -> list[np.ndarray]:
        return self.limits

    @property
    def splits_ties(self) -> bool:
        """Whether the flag of any row depends on its number."""
        return any((cuts[:, 1] != HIGHEST).any() for cuts in self.cuts)

    def issues(self, block: Block) -> np.ndarray:
        """The block's flagged rows in row order, with `row` counted from the block's start."""
        issues = self._issues(block)
        for limit in self.limits:
            kept = np.empty_like(issues)
            issues = kept[: flags.keep_within(frozen(issues), block.numbering, limit, kept)]
        return issues

    def mark(self, block: Block, mask: np.ndarray) -> None:
        """Sets the block's flags in a mask that is all False."""
        mask[self.issues(block)["row"]] = True

    def flag(self, labels: Any, pred_probs: Any = None, *, first_row: int | None = None, **options: Any) -> np.ndarray:
        """The mask of a batch, in any form that `audit` takes. `first_row` is its place in the whole data set."""
        source = open_batch(labels, pred_probs, self.n_classes, first_row or 0, options)
        if first_row is None and len(source.span) != self.n_rows:
            raise InputError("To flag a part of the data set, pass its first_row: ties go to the lower row.")
        mask = np.zeros(len(source.span), np.bool_)
        try:
            for block in source.blocks():
                for _ in self.close_rows.batches(block):  # checks the values
                    pass
                self.mark(block, mask[block.start : block.stop])
        except BadRows:
            raise explain(source) from None
        return mask


class CutFlagger(Flagger):
    """Flags the candidates that have all `marks`, and pass a rule in each list of `rules`."""

    def __init__(self, joint: Joint, candidates: Gatherer, marks: int, rules: list[list[Rule]], score: int) -> None:
        super().__init__(joint)
        self.candidates, self.marks, self.rules, self.score = candidates, marks | BEST, rules, score

    @property
    def cuts(self) -> list[np.ndarray]:
        return [*self.limits, *(rule.cuts for rules in self.rules for rule in rules)]

    def _elect(self, block: Block, mask: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        votes = block.scratch.buffer(1, block.n_rows, _BYTE)[0]
        votes[: block.n_rows] = 0
        for index, rules in enumerate(self.rules):
            for gatherer, grouping, cuts in rules:
                for entries in gatherer.batches(block):
                    flags.vote.across(block.lanes, entries, grouping, block.numbering, cuts, 1 << index, votes)
        for entries in self.candidates.batches(block):
            counts = np.empty(block.lanes, np.int64)
            flags.elect.across(block.lanes, entries, self.marks, votes, (1 << len(self.rules)) - 1, mask, counts)
            yield entries, counts

    def mark(self, block: Block, mask: np.ndarray) -> None:
        if self.limits:
            return super().mark(block, mask)
        for _ in self._elect(block, mask):
            pass

    def _issues(self, block: Block) -> np.ndarray:
        mask, found = np.full(block.n_rows, False), []
        for entries, counts in self._elect(block, mask):
            found.append(np.empty(counts.sum(), ISSUE[entries.dtype["own"].itemsize]))
            flags.describe.across(block.lanes, entries, mask, counts, self.score, found[-1])
        return in_row_order(found)

    def scored(self, block: Block) -> np.ndarray:
        everyone = copy.copy(self)
        everyone.candidates = LabelRows.up_to(2.0, self.n_classes, rivals=True, keep=False)
        everyone.marks, everyone.rules = BEST, []
        return everyone._issues(block)


def in_row_order(batches: list[np.ndarray]) -> np.ndarray:
    """Lanes that were interrupted leave their rows interleaved."""
    if len(batches) == 1:
        return batches[0]
    issues = np.concatenate(batches)
    return issues.take(issues["row"].argsort(kind="stable"))


class FlaggedRows(Gatherer):
    """A flagger's issues as entries, with the score as the own probability."""

    def __init__(self, flagger: Flagger) -> None:
        super().__init__()
        self.flagger = flagger

    def _gather(self, block: Block) -> Iterator[np.ndarray]:
        issues = self.flagger.issues(block)
        entries = np.empty(len(issues), ENTRY[8])
        flags.as_entries.across(block.lanes, frozen(issues), entries)
        yield frozen(entries)

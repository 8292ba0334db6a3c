"""The small, frozen object that flags the rows of any block."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from .._digest.digest import Extract, OpenBlock
from .._kernels import rules
from .._kernels.cuts import MAX_KEY, ROW, Grouping
from .._kernels.entries import BEST, ENTRY
from .._kernels.kinds import Score
from .._read.lookup import KeySet
from .._read.matrices import frozen
from .scorer import Scorer

_BYTE = np.dtype(np.uint8)


class Criterion(Protocol):
    """Finds a method's issues in a block."""

    def issues(self, block: OpenBlock) -> np.ndarray:
        """Return ISSUE records in row order, with `row` counted from the block's start."""
        ...

    def mark(self, block: OpenBlock, mask: np.ndarray) -> None:
        """Set the rows of the issues in a mask that is all False."""
        mask[self.issues(block)["row"]] = True

    def cuts(self) -> list[np.ndarray]:
        """Return every array of (key, row) cuts on which the issues depend."""
        return []


class Rule(NamedTuple):
    """A row passes when one of its entries in the extract is at or below the cut of its group."""

    extract: Extract
    grouping: Grouping
    cuts: np.ndarray


@dataclass(frozen=True, eq=False)
class RuleCriterion(Criterion):
    """Finds the candidates that have all of the `marks`, and pass at least one rule of each list."""

    candidates: Extract
    marks: int
    score: Score
    rule_lists: tuple[list[Rule], ...] = ()

    def _flag(self, block: OpenBlock, mask: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Fill the mask. Yield each batch of candidates, and how many of them each thread flagged."""
        passed = block.workspace.buffer(1, block.n_rows, _BYTE)[0]  # each row has a bit for each list of rules
        passed[: block.n_rows] = 0
        for index, rule_list in enumerate(self.rule_lists):
            for rule in rule_list:
                for entries in block.batches(rule.extract):
                    rules.mark_passing_rows.across(
                        block.n_threads, entries, rule.grouping, block.numbering, rule.cuts, 1 << index, passed
                    )
        all_bits = (1 << len(self.rule_lists)) - 1
        for entries in block.batches(self.candidates):
            counts = np.empty(block.n_threads, np.int64)
            rules.flag_rows.across(block.n_threads, entries, self.marks | BEST, passed, all_bits, mask, counts)
            yield entries, counts

    def mark(self, block: OpenBlock, mask: np.ndarray) -> None:
        for _ in self._flag(block, mask):
            pass

    def issues(self, block: OpenBlock) -> np.ndarray:
        mask = np.full(block.n_rows, False)
        batches = []
        for entries, counts in self._flag(block, mask):
            issues = np.empty(counts.sum(), rules.ISSUE[entries.dtype["label_prob"].itemsize])
            rules.write_issues.across(block.n_threads, entries, mask, counts, self.score.value, issues)
            batches.append(issues)
        return in_row_order(batches)

    def cuts(self) -> list[np.ndarray]:
        return [rule.cuts for rule_list in self.rule_lists for rule in rule_list]


@dataclass(frozen=True, eq=False)
class ScoreCriterion(Criterion):
    """Finds every row whose score is at most the cut."""

    scorer: Scorer
    max_score: float

    def issues(self, block: OpenBlock) -> np.ndarray:
        return self.scorer.issues_at(block, np.flatnonzero(self.scorer.scores(block) <= self.max_score))


def in_row_order(batches: list[np.ndarray]) -> np.ndarray:
    """Return batches of issues as one array in row order. Threads that fill their buffers interleave the rows."""
    if len(batches) == 1:
        return batches[0]
    issues = np.concatenate(batches)
    return issues.take(issues["row"].argsort(kind="stable"))


@dataclass(frozen=True, eq=False)
class Flagger:
    """Flags the rows of any block. A method returns one, with cuts that were found on all rows, and no rows itself."""

    criterion: Criterion
    scorer: Scorer  # gives every row the score that it would have as an issue
    limits: tuple[np.ndarray, ...] = ()  # each is the last (key, row) to keep: of all issues, or of each class's

    def limited(self, limit: np.ndarray) -> Flagger:
        """Return a flagger that also drops the issues past this (key, row) cut."""
        return replace(self, limits=(*self.limits, limit))

    @property
    def splits_ties(self) -> bool:
        """Whether the flag of any row depends on its number."""
        return any((cuts[:, ROW] != MAX_KEY).any() for cuts in self.cuts())

    def cuts(self) -> list[np.ndarray]:
        """Return every array of (key, row) cuts on which the flags depend, the limits too."""
        return [*self.criterion.cuts(), *self.limits]

    def issues(self, block: OpenBlock) -> np.ndarray:
        """Return the block's flagged rows in row order, with `row` counted from the block's start."""
        issues = self.criterion.issues(block)
        for limit in self.limits:
            kept = np.empty_like(issues)
            n_kept = rules.keep_within(frozen(issues), block.numbering, limit, kept)
            issues = kept[:n_kept]
        return issues

    def mark(self, block: OpenBlock, mask: np.ndarray) -> None:
        """Set the block's flags in a mask that is all False."""
        if self.limits:
            mask[self.issues(block)["row"]] = True
        else:
            self.criterion.mark(block, mask)

    def mask(self, block: OpenBlock) -> np.ndarray:
        """Return whether each row of the block is flagged."""
        mask = np.full(block.n_rows, False)
        self.mark(block, mask)
        return mask


@dataclass(frozen=True, eq=False)
class Unreviewed(Criterion):
    """Finds a flagger's issues, except in the rows whose numbers are among the reviewed."""

    flagger: Flagger
    reviewed: KeySet

    def issues(self, block: OpenBlock) -> np.ndarray:
        issues = self.flagger.issues(block)
        return issues[~self.reviewed.contains(block.numbers_of(issues["row"]))]

    def cuts(self) -> list[np.ndarray]:
        return self.flagger.cuts()


class FlaggedRows(NamedTuple):
    """An extract of a flagger's issues as entries, with the score in place of the label probability."""

    flagger: Flagger

    @property
    def name(self) -> str:
        return f"rows of a {type(self.flagger.criterion).__name__} within {len(self.flagger.limits)} limits"

    def gather(self, block: OpenBlock) -> Iterator[np.ndarray]:
        issues = self.flagger.issues(block)
        entries = np.empty(len(issues), ENTRY[8])
        rules.as_entries.across(block.n_threads, frozen(issues), entries)
        yield frozen(entries)

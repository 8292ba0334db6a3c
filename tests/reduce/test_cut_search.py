"""The cut search on its own, against a sort."""

import pickle
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cl_fast import InputError
from cl_fast._digest.digest import BlockDigest, OpenBlock, Workspace
from cl_fast._kernels.cuts import KEY, MAX_KEY, ROW, Numbering
from cl_fast._kernels.entries import BEST, ENTRY, ROW_SHIFT
from cl_fast._read.matrices import frozen
from cl_fast._read.overview import Overview
from cl_fast._read.schema import Schema
from cl_fast._reduce import cut_search
from cl_fast._reduce.cut_search import CutSearch, by_class, find_cuts, key_of
from cl_fast._tasks.classification import Classification


class Scores(NamedTuple):
    """An extract with one entry for each row."""

    groups: np.ndarray
    scores: np.ndarray
    name: str = "scores"

    def gather(self, block):
        span, entries = block.digest.span, np.zeros(block.n_rows, ENTRY[8])
        entries["marked_row"] = np.arange(len(span)) << ROW_SHIFT | BEST
        entries["label"], entries["label_prob"] = self.groups[span], self.scores[span]
        yield frozen(entries)


class Shares:
    """An engine that gives each block to a copy of its own, and merges them last to first."""

    def __init__(self, numbers, n_blocks):
        self.overview, self.n_passes = Overview(Schema(Classification()), len(numbers), 2), 0
        spans = (range(rows[0], rows[-1] + 1) for rows in np.array_split(range(len(numbers)), n_blocks) if len(rows))
        digests = (BlockDigest(span, Numbering(0, frozen(numbers[span]))) for span in spans)
        self.blocks = [OpenBlock(digest, Workspace(None, 1), None) for digest in digests]

    def reduce(self, *blanks):
        self.n_passes += 1
        copies = [pickle.loads(pickle.dumps(blanks)) for _ in self.blocks]
        for block, states in zip(self.blocks, copies, strict=True):
            for state in states:
                state.add(block)
        for states in reversed(copies):
            for blank, state in zip(blanks, states, strict=True):
                blank.merge(state)
        return [blank.finish() for blank in blanks]


def taken(search, groups, scores, numbers):
    cuts, keys = search.cuts[groups], np.array([key_of(score + 0.0) for score in scores])
    return (keys < cuts[:, KEY]) | ((keys == cuts[:, KEY]) & (numbers <= cuts[:, ROW]))


def search_for(groups, scores, quotas, high=1.0):
    return CutSearch.start(Scores(groups, scores), by_class(len(quotas)), quotas, 0.0, high)


SPREADS = {
    "even": lambda rng, size: rng.random(size),
    "tied": lambda rng, size: rng.integers(3, size=size) / 4,
    "equal": lambda rng, size: np.full(size, 0.5),
    "tiny": lambda rng, size: 10.0 ** rng.uniform(-300, 0, size),
    "a few bits apart": lambda rng, size: 0.5 + rng.integers(50, size=size) * 2.0**-53,
    "below the hint": lambda rng, size: rng.choice([-0.9, -0.0, 0.0, 0.3], size),
}


@given(
    seed=st.integers(0, 1000),
    spread=st.sampled_from(list(SPREADS)),
    size=st.integers(1, 3000),
    shares=st.lists(st.floats(0, 1.2), min_size=1, max_size=5),
    high=st.sampled_from([0.4, 1.0]),
    n_blocks=st.integers(1, 4),
    sortable=st.sampled_from([4, 2048]),
)
def test_each_group_takes_its_lowest_entries(seed, spread, size, shares, high, n_blocks, sortable):
    rng = np.random.default_rng(seed)
    groups, scores = rng.integers(len(shares), size=size), SPREADS[spread](rng, size)
    numbers = rng.permutation(size) * 2**33 - 2**40 if seed % 2 else np.arange(size)
    quotas = (np.bincount(groups, minlength=len(shares)) * shares).astype(int)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cut_search, "FIRST_SORT", sortable)
        patch.setattr(cut_search, "LATER_SORT", sortable)
        [search] = find_cuts(Shares(numbers, n_blocks), search_for(groups, scores, quotas, high))
    found = taken(search, groups, scores, numbers)
    for group, quota in enumerate(quotas):
        rows = np.flatnonzero((groups == group) & (scores <= high))
        lowest = rows[np.lexsort((numbers[rows], scores[rows]))][:quota]
        assert np.flatnonzero(found & (groups == group)).tolist() == sorted(lowest)
        assert search.shortfalls[group] == quota - len(lowest)


@pytest.mark.parametrize(("spread", "most"), [("even", 2), ("tied", 3), ("equal", 3), ("tiny", 3)])
def test_few_rounds_suffice(spread, most):
    groups, scores = np.zeros(200_000, int), SPREADS[spread](np.random.default_rng(0), 200_000)
    engine = Shares(np.arange(200_000), 2)
    find_cuts(engine, search_for(groups, scores, [90_000]))
    assert engine.n_passes <= most


def test_searches_share_their_passes():
    groups, scores = np.zeros(20_000, int), np.random.default_rng(0).random(20_000)
    engine = Shares(np.arange(20_000), 2)
    searches = find_cuts(engine, *(search_for(groups, scores, [quota]) for quota in (0, 10, 9000)))
    assert [taken(search, groups, scores, np.arange(20_000)).sum() for search in searches] == [0, 10, 9000]
    assert engine.n_passes == 2


def test_only_a_cut_within_a_tie_depends_on_the_row():
    groups, scores = np.zeros(4, int), np.array([0.1, 0.2, 0.2, 0.3])
    searches = find_cuts(Shares(np.arange(4), 1), *(search_for(groups, scores, [quota]) for quota in (2, 3)))
    assert [search.cuts[0, ROW] for search in searches] == [1, MAX_KEY]


@pytest.mark.parametrize("size", [10, 10_000])
def test_a_tie_between_rows_of_one_number_is_refused(size):
    with pytest.raises(InputError, match="same number"):
        find_cuts(Shares(np.zeros(size, int), 2), search_for(np.zeros(size, int), np.full(size, 0.5), [size // 2]))

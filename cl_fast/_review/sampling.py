"""Draws the spot check: a sample that is stratified by flag and score, and the same on every engine."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from .._digest.digest import OpenBlock
from .._kernels import prepare
from .._kernels.hashing import splitmix
from .._map.flagger import Flagger
from .._output.details import details_at
from .._output.tables import LabelNames, issue_table, wrap
from .._read.overview import Overview
from .._reduce.base import Reducer, Reduction
from .measurement import Stratum
from .spot_check import SpotCheck

FEWEST_ROWS = 20
MOST_ROWS = 20_000
FLAGGED_STRATA = 3
MOST_UNFLAGGED_STRATA = 6
FEWEST_ROWS_PER_STRATUM = 2
BIN_SHIFT = 17  # scores are binned by the leading bits of their odds, which gives 64 bins to each doubling
# The flagged rows have the first N_BINS bins, and the other rows as many after those.
N_BINS = 1 << (31 - BIN_SHIFT)
UNSCORED_BIN = 2 * N_BINS  # the last one, for rows without a score


def _bins(flagger: Flagger, block: OpenBlock) -> np.ndarray:
    """Return the bin of each row, by its flag and its score."""
    scores = np.clip(flagger.scorer.scores(block), 1e-30, 1 - 1e-9)
    bins = (scores / (1 - scores)).astype(np.float32).view(np.int32) >> BIN_SHIFT
    bins += ~flagger.mask(block) * np.int32(N_BINS)
    bins[np.isnan(scores)] = UNSCORED_BIN
    return np.asarray(bins)


def random_keys(numbers: np.ndarray, seed: int) -> np.ndarray:
    """Return a number in [0, 1) for each row, by SplitMix64."""
    offset = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return (splitmix(numbers, offset) >> 11) * 2.0**-53  # the leading 53 bits, which a float holds exactly


class Census(NamedTuple):
    """What the draw needs to know of all rows."""

    bin_sizes: np.ndarray
    fingerprint: int  # a hash of all rows' numbers and labels


class TakeCensus(Reduction[Census]):
    """Counts the rows in each bin, and hashes their labels."""

    title = "Spot check"

    def __init__(self, flagger: Flagger) -> None:
        self._flagger = flagger
        self._counts = np.zeros(UNSCORED_BIN + 1, np.int64)
        self._fingerprint = 0

    def add(self, block: OpenBlock) -> OpenBlock:
        self._counts = self._counts + np.bincount(_bins(self._flagger, block), minlength=len(self._counts))
        self._fingerprint += int(prepare.label_fingerprint(block.with_label_probs().rows, block.numbering))
        return block

    def merge(self, other: Self) -> None:
        self._counts = self._counts + other._counts
        self._fingerprint += other._fingerprint

    def finish(self) -> Census:
        return Census(self._counts[:UNSCORED_BIN], self._fingerprint % 2**64)


class Design(NamedTuple):
    """The strata of a sample, and how many rows are to be drawn from each."""

    strata: list[Stratum]
    last_bins: np.ndarray  # the last bin of each stratum
    quotas: np.ndarray


def _quotas(sizes: np.ndarray, n_rows: int) -> np.ndarray:
    """Share out the rows by the square root of the strata's sizes, as the small ones are those with many errors."""
    quotas = np.minimum(sizes, FEWEST_ROWS_PER_STRATUM)
    for _ in range(min(n_rows, sizes.sum()) - quotas.sum()):
        priorities = np.where(quotas < sizes, np.sqrt(sizes) / (quotas + 0.5), 0)  # the Sainte-Laguë method
        quotas[priorities.argmax()] += 1
    return np.asarray(quotas)


def _design_of(bin_sizes: np.ndarray, n_rows: int) -> Design:
    """Divide the bins into strata, for a sample of `n_rows`.

    The flagged rows are in equal strata. Those of the others double in size with the score, as errors thin out.
    """
    ends = bin_sizes.cumsum()
    n_flagged = int(ends[N_BINS - 1])
    n_others = int(ends[-1]) - n_flagged
    halves = n_others / 2.0 ** np.arange(MOST_UNFLAGGED_STRATA)
    ranks = [n_flagged * part / FLAGGED_STRATA for part in range(1, FLAGGED_STRATA + 1)]
    ranks += [n_flagged + rank for rank in halves if rank == n_others or rank >= n_flagged / FLAGGED_STRATA]
    last_bins = np.unique(ends.searchsorted([rank for rank in ranks if rank > 0]))
    sizes = np.diff(ends[last_bins], prepend=0)
    is_flagged = last_bins < N_BINS
    strata = list(map(Stratum, sizes.tolist(), is_flagged.tolist(), strict=True))
    return Design(strata, last_bins, _quotas(sizes, n_rows))


class DrawRows(Reduction[SpotCheck]):
    """Samples each stratum by the smallest random keys. Until the end, it keeps every row that could be drawn."""

    title = "Spot check"

    def __init__(self, flagger: Flagger, overview: Overview, design: Design, seed: int) -> None:
        self._flagger = flagger
        self._overview = overview
        self._design = design
        self._seed = seed
        # A row is kept if its key is below its stratum's limit, which lets six standard deviations too many pass.
        n_to_keep = design.quotas + 6 * np.sqrt(design.quotas) + 20
        sizes = [stratum.size for stratum in design.strata]
        limits = np.append(n_to_keep / sizes, 0)  # no row is drawn from the bins after the last stratum
        self._strata_of_bins = design.last_bins.searchsorted(np.arange(UNSCORED_BIN + 1))
        self._limits_of_bins = limits[self._strata_of_bins]
        self._tables: list[pa.Table] = []
        self._strata: list[np.ndarray] = []

    def add(self, block: OpenBlock) -> OpenBlock:
        bins = _bins(self._flagger, block)
        numbers = block.numbers_of(np.arange(block.n_rows))
        places = np.flatnonzero(random_keys(numbers, self._seed) < self._limits_of_bins[bins])
        if not len(places):
            return block
        issues = self._flagger.scorer.issues_at(block, places)
        issues["row"] = numbers[places]
        details = details_at(self._overview, block, places)
        columns = {name: details[name].combine_chunks() for name in details.column_names} if details else {}
        names = LabelNames(self._overview.names)
        self._tables.append(
            issue_table(issues, np.arange(len(places)), names, columns, overview=self._overview, n_threads=1)
        )
        self._strata.append(self._strata_of_bins[bins[places]])
        return block

    def merge(self, other: Self) -> None:
        self._tables += other._tables
        self._strata += other._strata

    def finish(self) -> SpotCheck:
        table = pa.concat_tables(self._tables, promote_options="permissive")
        strata = np.concatenate(self._strata)
        numbers = np.array(table["row"].to_pylist())
        by_key = random_keys(numbers, self._seed).argsort()
        samples = [by_key[strata[by_key] == index][:quota] for index, quota in enumerate(self._design.quotas)]
        # Each stratum's rows are spread evenly over the order, so a reviewer can stop anywhere. A random step back
        # keeps a row's place from telling its stratum.
        steps_back = random_keys(numbers, self._seed + 1)
        turns = [(np.arange(len(sample)) - steps_back[sample]) / len(sample) for sample in samples]
        drawn = np.concatenate(samples)[np.concatenate(turns).argsort()]
        return SpotCheck(table.take(wrap(drawn)).combine_chunks(), self._design.strata, strata[drawn])


def draw(engine: Reducer, flagger: Flagger, n_rows: int, seed: int) -> SpotCheck:
    """Draw the spot check. Other labels or other rows give another one, whatever the seed.

    Otherwise the audit of cleaned data would draw the very rows that have just been corrected.
    """
    [census] = engine.reduce(TakeCensus(flagger))
    design = _design_of(census.bin_sizes, n_rows)
    seed_of_data = int(seed) << 64 | census.fingerprint
    [spot_check] = engine.reduce(DrawRows(flagger, engine.overview, design, seed_of_data))
    return spot_check

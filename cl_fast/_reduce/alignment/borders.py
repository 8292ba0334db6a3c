"""Refuses a shift in data that is sorted by class.

Most of its rows still agree with their labels. But at each border between two classes, the predictions change class
before the labels do, or after.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ..._digest.close_rows import CloseRows
from ..._digest.digest import OpenBlock
from ..._kernels.sampling import SAMPLED_ROW
from ..._read.matrices import classes_of
from ..._read.overview import Overview
from ..base import Reduction
from .evidence import best_stretch, refusal
from .runs import RunSample, copy_runs, predictions_of

SIDE = 3  # so many rows on each side of a border must have that side's label, and so many probes too
PROBES_PER_CLASS = 8  # a probe is a label that is read in the search for borders
WIDEST_SPACING = 1 << 14  # rows between probes, so that a block has many
MOST_CLASSES = 200  # the borders of no more classes are looked at
SORTED = 0.05  # sorted rows have at most so many changes of label for each row
SURE = 3  # a prediction is sure if it is so many times as likely as the label
MOST_BORDERS_PER_CLASS = 4  # with more, the rows are not sorted

# Log-likelihood ratios of one border. Even without a shift, a class can be confused with its neighbour.
LONG_SHIFT = 3.0
SHIFTED = 1.5
SHIFTED_BUT_FOR_THE_LAST = 0.5
IN_STEP = -2.5
UNCLEAR = -1.0
SHIFT_EVIDENCE = 6.5  # what a series of borders must add up to


def _clean_changes(classes: np.ndarray) -> np.ndarray:
    """Return the places at which the class changes, with `SIDE` of one class before and as many of another after."""
    changes = np.flatnonzero(classes[1:] != classes[:-1]) + 1
    is_long = np.diff(np.concatenate([[0], changes, [len(classes)]])) >= SIDE
    return changes[is_long[:-1] & is_long[1:]]


def _find_borders(classes: np.ndarray, first_probe: int, spacing: int, class_step: int) -> np.ndarray:
    """Return the first row of every `class_step`-th class, if it follows another. Only a few labels are read."""
    highs = first_probe + _clean_changes(classes[first_probe::spacing]) * spacing
    if class_step > 1:
        highs = highs[classes[highs].astype(np.int64) % class_step == 0]
    if not len(highs):
        return highs
    lows = highs - spacing
    old_classes = classes[lows]
    for _ in range(spacing.bit_length()):  # bisect between the probes on both sides of each border
        middles = (lows + highs) // 2
        is_before = classes[middles] == old_classes
        lows = np.where(is_before, middles, lows)
        highs = np.where(is_before, highs, middles)
    offsets = np.arange(SIDE)[:, None]
    is_clean = (classes[lows - offsets] == old_classes) & (classes[highs + offsets] == classes[highs])
    return highs[is_clean.all(axis=0)]


class Borders(NamedTuple):
    """Places at which the labels change from one class to another, with the rows around them."""

    places: np.ndarray  # the number of the first row after each border
    runs: np.ndarray  # for each border, `SIDE` sampled rows before it and as many after

    def first_of_each_class(self) -> Borders:
        """Return in order the first border after each class. A class with many is not sorted, but noisy."""
        order = self.places.argsort()
        order = order[self.runs["labelled"][order].all(axis=1)]
        _, firsts = np.unique(self.runs["label"][order, 0], return_index=True)
        order = order[np.sort(firsts)]
        return Borders(self.places[order], self.runs[order])


class BorderSample(Reduction["BorderSample"]):
    """The rows around each border between two classes. A border at the very edge of a block is missed."""

    def __init__(self, close_rows: CloseRows, overview: Overview) -> None:
        self._close_rows = close_rows
        self._most_borders = MOST_BORDERS_PER_CLASS * overview.n_classes
        self._class_step = math.ceil(overview.n_classes / MOST_CLASSES)
        rows_per_probe = overview.n_rows // (PROBES_PER_CLASS * overview.n_classes)
        self._spacing = min(max(rows_per_probe, 1), WIDEST_SPACING)
        self.pieces: list[Borders] = []
        self._n_borders = 0

    def add(self, block: OpenBlock) -> OpenBlock:
        if self._n_borders > self._most_borders:
            return block
        first_row = block.numbering.first_row
        classes = classes_of(block.with_label_probs().rows)
        first_probe = -first_row % self._spacing
        places = _find_borders(classes, first_probe, self._spacing, self._class_step)
        if len(places):
            runs = np.zeros((len(places), 2 * SIDE), SAMPLED_ROW)
            copy_runs(block, self._close_rows, places - SIDE, runs)
            self.pieces.append(Borders(first_row + places, runs))
            self._n_borders += len(places)
        return block

    def merge(self, other: Self) -> None:
        self.pieces += other.pieces
        self._n_borders += other._n_borders

    def finish(self) -> Self:
        if self._n_borders > self._most_borders:
            self.pieces = []
        return self

    def joined(self) -> Borders:
        """Return the borders of all blocks together. There must be some."""
        places = np.concatenate([piece.places for piece in self.pieces])
        runs = np.concatenate([piece.runs for piece in self.pieces])
        return Borders(places, runs)


def _majorities(classes: np.ndarray) -> np.ndarray:
    """Return the class that more than half of each run has, or else -1."""
    run_length = classes.shape[1]
    medians = np.sort(classes, axis=1)[:, run_length // 2]
    counts = np.count_nonzero(classes == medians[:, None], axis=1)
    return np.where(2 * counts > run_length, medians, -1)


def _borders_between_runs(sample: RunSample) -> Borders:
    """Return the borders among the sampled runs, with each run taken for one row.

    That shows only a long shift, but shows it through wrong labels, and more surely.
    """
    rows = np.zeros(len(sample.rows), SAMPLED_ROW)
    rows["label"] = _majorities(sample.labels)
    rows["rival"] = _majorities(sample.predictions)
    rows["suspect"] = rows["rival"] != rows["label"]
    rows["labelled"] = True
    for field in ("label_prob", "rival_prob"):
        rows[field] = np.einsum("ij->i", sample.rows[field])  # the sum over each run
    kept = np.flatnonzero(rows["label"] >= 0)
    places = _clean_changes(rows["label"][kept])
    around = kept[places[:, None] + np.arange(-SIDE, SIDE)]
    return Borders(places=kept[places] * sample.spacing, runs=rows[around])


def _evidence_of_early_change(runs: np.ndarray, are_runs: bool) -> np.ndarray:
    """Return for each border the evidence that the predictions change class before the labels do."""
    old_class = runs["label"][:, 0]
    new_class = runs["label"][:, -1]
    predictions = predictions_of(runs)
    # Where the classes are steps on a scale, a model can draw a border a little off. But it is then unsure.
    is_sure = runs["rival_prob"] > SURE * runs["label_prob"]
    has_changed = ((predictions == new_class[:, None]) & is_sure)[:, :SIDE]
    # Sorting by the prediction within each class puts wrong rows on both sides of a border. A shift does not.
    is_in_step = (predictions[:, SIDE - 1] == old_class) | (predictions[:, SIDE] == old_class)
    has_no_third_class = ((predictions == old_class[:, None]) | (predictions == new_class[:, None])).all(axis=1)
    # A change that is one whole run early is a long shift already.
    is_long = has_changed[:, -1] if are_runs else has_changed.all(axis=1)
    return np.select(
        [is_in_step, is_long & has_no_third_class, has_changed[:, -1], has_changed[:, :-1].all(axis=1)],
        [IN_STEP, LONG_SHIFT, SHIFTED, SHIFTED_BUT_FOR_THE_LAST],
        UNCLEAR,
    )


def _require_in_step(borders: Borders, are_runs: bool) -> None:
    """Refuse borders that show a shift. With `are_runs`, each row around a border stands for a run of rows."""
    if len(borders.places) * LONG_SHIFT <= SHIFT_EVIDENCE:
        return
    places, runs = borders.first_of_each_class()
    for when, oriented in (("before", runs), ("after", runs[:, ::-1])):
        gains = _evidence_of_early_change(oriented, are_runs)
        stretch = best_stretch(gains)
        if gains[stretch].sum() > SHIFT_EVIDENCE + math.log(max(len(places), 1)):
            raise refusal(
                f"The rows are sorted by class, and from about row {places[stretch.start]:,} to "
                f"{places[stretch.stop - 1]:,} the predictions change class {when} the labels do. The rows look "
                "misaligned: shifted, as by rows that only one of the inputs has."
            )


def check_borders(borders: BorderSample, runs: RunSample, n_classes: int) -> None:
    """Refuse a series of borders at which the predictions are all early, or all late."""
    if borders.pieces:
        _require_in_step(borders.joined(), are_runs=False)
    if len(runs.rows) >= SIDE * n_classes:  # or a class does not span enough runs
        _require_in_step(_borders_between_runs(runs), are_runs=True)


def could_hide_a_shift(borders: BorderSample, runs: RunSample) -> bool:
    """Return whether the rows are sorted by label, and most borders fail to show that the predictions are in step."""
    if not borders.pieces or runs.n_changes > SORTED * runs.labels.size:
        return False
    rows = borders.joined().runs[:, SIDE - 1 : SIDE + 1]  # the last before each border, and the first after
    is_in_step = ~rows["suspect"].any(axis=1)
    return bool(np.count_nonzero(is_in_step) <= len(rows) / 3)

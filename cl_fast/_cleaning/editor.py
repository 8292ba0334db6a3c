"""Carries out a plan on consecutive batches of rows, and checks on the way that they are those that were audited."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._output.tables import FLAG, SCORE, SUGGESTION, WEIGHT, LabelNames, wrap
from .._read.arrow.ids import ids_at
from .._read.arrow.values import plain
from .._read.parts import ColumnReader
from .._review.verdicts import NO_CLASS
from .checks import Tally, require_same_rows
from .job import Batch, Job
from .plan_file import BatchEntries, PlanReader
from .spelling import Spellings


class Edits(NamedTuple):
    """What becomes of a batch of rows."""

    keep: np.ndarray
    relabelled: np.ndarray  # ascending places
    new_classes: np.ndarray
    added: dict[str, pa.Array]  # the columns of "annotate"; those with few values are dictionaries


class Scores:
    """Hands out every row's score in order, or NaN if the result has none."""

    def __init__(self, pieces: Iterator[np.ndarray] | None) -> None:
        self._pieces = pieces
        self._rest = np.empty(0)

    def take(self, count: int) -> np.ndarray:
        """Return the scores of the next `count` rows."""
        scores = np.full(count, np.nan)
        filled = 0
        while self._pieces and filled < count:
            piece = self._rest if len(self._rest) else next(self._pieces)
            taken = piece[: count - filled]
            self._rest = piece[len(taken) :]
            scores[filled : filled + len(taken)] = taken
            filled += len(taken)
        return scores


def with_ids(batch: Batch, first_row: int, reader: ColumnReader | None) -> Batch:
    """Add the ids that were passed apart from the data, if any were."""
    count = len(batch.labels)
    if reader is None or not count:
        return batch
    return batch._replace(ids=plain(ids_at(reader, range(first_row, first_row + count), np.arange(count))["id"]))


def _rows_where(column: str, found: BatchEntries, count: int) -> np.ndarray:
    """Return a mask of the rows that have an entry in which this column is true."""
    mask = np.zeros(count, bool)
    mask[found.places[found.entries[column].to_numpy(zero_copy_only=False)]] = True
    return mask


class Editor:
    """Takes the batches in order, from `first_row` on."""

    def __init__(
        self,
        job: Job,
        plan: PlanReader,
        spellings: Spellings,
        scores: Scores,
        first_row: int = 0,
        ids: ColumnReader | None = None,
    ) -> None:
        self.job = job
        self.spellings = spellings
        self.tally = Tally(np.zeros(job.n_classes, np.int64))
        self._plan = plan
        self._scores = scores
        self._first_row = first_row
        self._ids = ids

    def edit(self, batch: Batch) -> Edits:
        """Check the next batch against the plan, count it, and return what becomes of its rows."""
        job = self.job
        count = len(batch.labels)
        start = self._first_row + self.tally.n_rows
        batch = with_ids(batch, start, self._ids)
        if job.rows_are_ids:
            found = self._plan.among(job.numbers_of(batch, start))
        else:
            found = self._plan.within(range(start, start + count))
        classes = job.classes_of(batch.labels)
        compared = require_same_rows(job, batch.take(found.places), classes[found.places], found.entries)

        is_flagged = _rows_where("is_flagged", found, count)
        new_classes = found.entries["new_class"].to_numpy()
        is_new = new_classes != NO_CLASS
        edits = Edits(~_rows_where("is_dropped", found, count), found.places[is_new], new_classes[is_new], {})
        self.tally += Tally(
            class_sizes=np.bincount(classes + 1, minlength=job.n_classes + 1)[1:],
            n_rows=count,
            n_entries=len(found.places),
            n_flagged=int(np.count_nonzero(is_flagged)),
            n_reviewed=found.entries["is_reviewed"].true_count,
            n_dropped=count - int(np.count_nonzero(edits.keep)),
            n_relabelled=len(edits.relabelled),
            compared=compared,
        )
        if job.action == "annotate":
            classes[edits.relabelled] = edits.new_classes
            edits.added.update(self._annotations(found, classes, is_flagged, edits.keep))
        return edits

    def _annotations(
        self, found: BatchEntries, classes: np.ndarray, is_flagged: np.ndarray, keep: np.ndarray
    ) -> dict[str, pa.Array]:
        """Return the columns that "annotate" adds to a batch."""
        job = self.job
        scores = self._scores.take(len(classes))
        np.fmin.at(scores, found.places, found.entries["score"].to_numpy())  # a sentence can have several issues
        added = {FLAG: pa.array(is_flagged), SCORE: pa.array(scores, from_pandas=True)}
        if not job.task.has_one_label_a_row:
            return added

        is_issue = found.entries["is_flagged"].to_numpy(zero_copy_only=False)
        suggested = np.zeros(len(classes), np.int32)
        suggested[found.places[is_issue]] = found.entries["suggested"].to_numpy()[is_issue]
        names = LabelNames(job.class_names).labels(np.arange(job.n_classes))
        added[SUGGESTION] = pa.DictionaryArray.from_arrays(pa.array(suggested, mask=~is_flagged), names, safe=False)

        weights = wrap(np.append(0.0, job.class_weights))  # the first is for rows that are not to be trained on
        weight_places = (classes + 1).astype(np.int32) * (keep & ~is_flagged)
        added[WEIGHT] = pa.DictionaryArray.from_arrays(wrap(weight_places), weights, safe=False)
        return added

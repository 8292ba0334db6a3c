"""What runs in Python on the executors. Only the columns that are checked cross to it."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from ..._errors import InputError
from ..._review.finding import Wanted
from ..._review.verdicts import AuditedRow
from ..checks import Tally, require_same_rows
from ..job import Batch, Job

Batches = Iterator[pa.RecordBatch]


def _answers(function: Callable[[pa.RecordBatch], object], batches: Batches) -> Batches:
    """Yield the pickled answer for each batch that has one. A refusal is an answer too, and the last."""
    is_refused = False
    for batch in filter(len, batches):  # Spark wants its input read to the end
        try:
            answer = None if is_refused else function(batch)
        except InputError as error:
            answer = error
            is_refused = True
        if answer:
            yield pa.record_batch({"answer": pa.array([pickle.dumps(answer)], pa.binary())})


def run[Answer](function: Callable[[pa.RecordBatch], Answer], df: DataFrame) -> list[Answer]:
    """Call a function on the executors for each batch of rows, and collect the answers that are not empty."""
    rows = df.mapInArrow(partial(_answers, function), "answer binary").collect()
    answers = [pickle.loads(row.answer) for row in rows]
    for answer in answers:
        if isinstance(answer, InputError):
            raise answer
    return answers


def _batch_of(job: Job, rows: pa.RecordBatch) -> Batch:
    """Take the job's columns, which come first."""
    return job.batch_of(pa.record_batch(rows.columns[: len(job.columns)], job.columns))


def find(wanted: Wanted, job: Job, rows: pa.RecordBatch) -> list[AuditedRow]:
    """Return the wanted ones among rows whose `key` is their number."""
    return job.rows_among(wanted, _batch_of(job, rows), rows["key"].to_numpy())


def check(job: Job, rows: pa.RecordBatch) -> Tally:
    """Check rows that are joined with their entries in the plan."""
    batch = _batch_of(job, rows)
    compared = require_same_rows(job, batch, job.classes_of(batch.labels), rows)
    return Tally(np.zeros(job.n_classes, np.int64), n_entries=len(rows), compared=compared)

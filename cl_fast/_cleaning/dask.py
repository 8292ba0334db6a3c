"""Cleans a Dask DataFrame on its workers. Each partition becomes a Parquet file."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial, reduce
from itertools import accumulate
from operator import add
from typing import TYPE_CHECKING, NamedTuple

import dask
import numpy as np
import pyarrow as pa
from dask.delayed import delayed

from .._engines.dask.engine import opaque
from .._errors import InputError
from .._read.arrow.frames import FrameTable
from .._read.arrow.tables import PEEK_ROWS
from .._read.arrow.values import dictionary_of, item_type, plain, reading
from .._read.locations import Location, chunks_of, is_url
from .._result.result import Result
from .._review.finding import Wanted
from .._review.verdicts import AuditedRow
from .._storage.saving import unshared_error
from .checks import Tally, require_row_count
from .destination import SCRATCH, drafted
from .editor import Editor, Scores
from .job import Job
from .pandas_index import needs_index_column
from .parquet import ParquetCopy
from .paths import require_outside_paths
from .plan_file import PlanFile, PlanReader
from .source import Source
from .spelling import Spellings

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd

NAME = "the DataFrame"


class _Partition(NamedTuple):
    """The number of one of the frame's partitions, and its rows in the whole."""

    number: int
    rows: range


class _Shared(NamedTuple):
    """What each worker needs to write its partitions."""

    job: Job
    schema: pa.Schema
    keeps_index: bool
    plan: PlanFile
    scores: Location | None  # a file of every row's, as float64
    labels: list[pa.Array]  # the distinct ones of each partition
    folder: Location


def _as_table(frame: "pd.DataFrame", preserve_index: bool | None = None) -> pa.Table:
    with reading(NAME):
        return pa.Table.from_pandas(frame, preserve_index=preserve_index, nthreads=1)


def _survey(frame: "pd.DataFrame", _: None) -> tuple[pa.Schema, int]:
    return _as_table(frame).schema, len(frame)


def _first_rows(frame: "pd.DataFrame") -> pa.Table:
    return _as_table(frame.head(PEEK_ROWS))


def _schema_and_labels(job: Job, keeps_index: bool, frame: "pd.DataFrame", _: _Partition) -> tuple[pa.Schema, pa.Array]:
    table = _as_table(frame, keeps_index)
    labels = plain(table[job.label_col])
    return table.schema, pa.array([] if item_type(labels.type) else dictionary_of(labels)[0])


def _find(wanted: Wanted, job: Job, frame: "pd.DataFrame", partition: _Partition) -> list[AuditedRow]:
    batch = job.batch_of(_as_table(frame))
    return job.rows_among(wanted, batch, job.numbers_of(batch, partition.rows.start))


def _score_pieces(file: Location, first_row: int) -> Iterator[np.ndarray]:
    with file.filesystem.open_input_file(file.path) as stream:
        stream.seek(8 * first_row)
        yield from map(np.frombuffer, chunks_of(stream))


def _name_of(partition: _Partition) -> str:
    return f"part-{partition.number:05}.parquet"


def _paths_read_by(frame: "dd.DataFrame") -> list[Location]:
    """Return the paths on this machine that `read_parquet` was given for a frame."""
    readers = [step for step in frame.expr.walk() if type(step).__name__.startswith("ReadParquet")]
    paths = [path for step in readers for path in (step.path if isinstance(step.path, list) else [step.path])]
    return [Location.of(path) for path in paths if not is_url(str(path))]


def _write(shared: _Shared, frame: "pd.DataFrame", partition: _Partition) -> tuple[Tally, int]:
    """Write a partition's copy. Return its counts, and how many rows the file has."""
    if not shared.plan.file.exists():
        raise unshared_error(shared.folder)
    job = shared.job
    with reading(NAME):
        table = _as_table(frame, shared.keeps_index).cast(shared.schema)
    scores = Scores(_score_pieces(shared.scores, partition.rows.start) if shared.scores else None)
    copy = ParquetCopy(FrameTable(table, NAME), job, index=None, constants={})
    with closing(PlanReader(shared.plan)) as plan:
        editor = Editor(job, plan, Spellings(job, shared.labels), scores, partition.rows.start)
        n_written = copy.write(editor, shared.folder / _name_of(partition))
    return editor.tally, n_written


def _answer_or_refusal[Answer](function: Callable[..., Answer], *arguments: object) -> Answer | InputError:
    """Return a refusal as a value, so that Dask does not retry it, and no task is still writing when it is raised."""
    try:
        return function(*arguments)
    except InputError as error:
        return error


def _run[Answer](function: Callable[..., Answer], frames: list[object], partitions: list) -> list[Answer]:
    """Call a function on each frame and its partition, on the workers. Raise the first refusal."""
    shared = opaque(function)
    tasks = [
        delayed(_answer_or_refusal)(shared, frame, opaque(each)) for frame, each in zip(frames, partitions, strict=True)
    ]
    answers = dask.compute(*tasks)
    for answer in answers:
        if isinstance(answer, InputError):
            raise answer
    return list(answers)


class DaskSource(Source):
    """A Dask DataFrame, each partition of which a worker streams through an `Editor`."""

    def __init__(self, frame: "dd.DataFrame", result: Result) -> None:
        self._paths = _paths_read_by(frame)
        frames = frame.to_delayed()
        shards = _run(_survey, frames, [None] * len(frames))
        sizes = [n_rows for _, n_rows in shards]
        require_row_count(sum(sizes), result)
        starts = list(accumulate(sizes, initial=0))
        filled = [index for index, size in enumerate(sizes) if size]
        self._frames = [frames[index] for index in filled]
        self._partitions = [_Partition(index, range(starts[index], starts[index + 1])) for index in filled]
        self._keeps_index = needs_index_column([shards[index] for index in filled])
        self.tables = [FrameTable(delayed(_first_rows)(self._frames[0]).compute(), NAME)]

    def _each[Answer](self, function: Callable[..., Answer]) -> list[Answer]:
        return _run(function, self._frames, self._partitions)

    def find(self, wanted: Wanted, job: Job) -> list[AuditedRow]:
        return [row for rows in self._each(partial(_find, wanted, job)) for row in rows]

    def copy(self, result: Result, plan: Iterator[pa.Table], job: Job, out: Location) -> Tally:
        """Put the plan where the workers can read it, and have each write its partitions."""
        require_outside_paths(out, [_name_of(self._partitions[0])], self._paths)
        schemas, labels = zip(*self._each(partial(_schema_and_labels, job, self._keeps_index)), strict=True)
        with reading(NAME):  # a partition in which a column has only nulls does not tell its type
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        job.added_fields(schema.names)  # refuses names that are taken
        with drafted(out) as draft:
            scratch = draft / SCRATCH
            scratch.make_folder()
            plan_file = PlanFile(plan, scratch / "plan.arrow", job.rows_are_ids)
            scores = None
            if pieces := job.score_pieces(result):
                scores = scratch / "scores"
                with scores.create() as stream:
                    stream.writelines(piece.tobytes() for piece in pieces)
            shared = _Shared(job, schema, self._keeps_index, plan_file, scores, list(labels), draft)
            tallies, counts = zip(*self._each(partial(_write, shared)), strict=True)
            tally: Tally = reduce(add, tallies)
            tally.require_whole(result, plan_file.n_entries)
            tally.require_written(sum(counts), out)
            scratch.remove()
        return tally

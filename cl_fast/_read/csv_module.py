"""Reads records with Python's `csv` module, which, unlike Arrow, takes any number of fields and tells their lines."""

import csv
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

_LOCK = threading.Lock()
_LONGEST_FIELD = 2**31 - 1  # the most that the module takes on every system


class Record(NamedTuple):
    """The fields of a row, which can have several lines."""

    start: int  # how many lines lie above it
    stop: int  # those and its own
    fields: list[str]


@contextmanager
def csv_records(
    lines: Iterable[str], delimiter: str, *, skip_spaces: bool, strict: bool = False
) -> Iterator[Iterator[Record]]:
    """Yield the records of some lines, with fields of any length. With `strict`, a stray quote raises `csv.Error`."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=skip_spaces, strict=strict)

    def records() -> Iterator[Record]:
        start = 0
        for fields in reader:
            yield Record(start, reader.line_num, fields)
            start = reader.line_num

    # The module has one limit for all readers of the process, so it is raised and then put back.
    with _LOCK:
        limit = csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
        try:
            yield records()
        finally:
            csv.field_size_limit(limit)

"""Lets Python's `csv` module read long fields, without changing it for the rest of the process."""

import csv
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOCK = threading.Lock()


@contextmanager
def long_fields() -> Iterator[None]:
    """The module has one limit for all of its readers, so it is raised and then put back."""
    with _LOCK:
        limit = csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
        try:
            yield
        finally:
            csv.field_size_limit(limit)

"""The extracts that hold entries: the (row, rival) pairs that could decide a flag. Each has a file of its own."""

from .batches import BUFFER_ENTRIES, PADDING, in_batches, threads_for_state
from .close_rows import TABLE_CLASSES, ClosePairs, CloseRows
from .label_rows import LabelRows
from .weak_rivals import Pruning, WeakRivals

__all__ = [
    "BUFFER_ENTRIES",
    "PADDING",
    "TABLE_CLASSES",
    "ClosePairs",
    "CloseRows",
    "LabelRows",
    "Pruning",
    "WeakRivals",
    "in_batches",
    "threads_for_state",
]

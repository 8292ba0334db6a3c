"""Runs a kernel that writes records into a buffer for each thread, and bounds the memory that the threads take."""

from collections.abc import Callable, Iterator

import numpy as np

from .._kernels import entries
from .._kernels.entries import CURSOR
from .._read.matrices import frozen
from .digest import OpenBlock

BUFFER_ENTRIES = 1 << 21  # over all threads
RECORDS_PER_ITEM = 4  # that the buffers of a small block have room for
THREAD_STATE_BYTES = 64 << 20  # for every eight threads, of a table that each thread has a copy of
PADDING = 16  # unused counters, so that no two threads write to one cache line


def threads_for_state(block: OpenBlock, state_bytes: int) -> int:
    """Return how many threads can each have a table of this size. A large one gets fewer than the block has."""
    budget = THREAD_STATE_BYTES * max(block.n_threads // 8, 1)
    n_copies = budget // max(state_bytes, 1)
    return max(min(block.n_threads, n_copies), 1)


def in_batches(
    block: OpenBlock,
    n_threads: int,
    dtype: np.dtype,
    count: int,
    least_room: int,
    run: Callable[[np.ndarray, np.ndarray], None],
) -> Iterator[np.ndarray]:
    """Call `run(cursor, buffers)` until it is through `count` items, and yield the records of each call.

    `least_room` is how many records a thread must have room for to make any progress.
    """
    shares = [(count * thread // n_threads, count * (thread + 1) // n_threads, 0) for thread in range(n_threads)]
    cursor = np.array(shares, CURSOR)
    room = min(RECORDS_PER_ITEM * count, BUFFER_ENTRIES) // n_threads + least_room
    buffers = block.workspace.buffer(n_threads, room, dtype)
    while True:
        run(cursor, buffers)
        progress = cursor.tolist()
        packed = np.empty(sum(filled for _, _, filled in progress), dtype)
        entries.pack.across(n_threads, cursor, buffers, packed)
        yield frozen(packed)
        if all(at >= stop for at, stop, _ in progress):
            return

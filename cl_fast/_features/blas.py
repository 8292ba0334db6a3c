"""Limits the threads of BLAS, which must not compete with an engine's."""

from contextlib import AbstractContextManager


def blas_threads(count: int) -> AbstractContextManager[object]:
    """Return a context in which BLAS uses this many threads at most."""
    from threadpoolctl import threadpool_limits  # slow to import, and only features need it

    return threadpool_limits(count, "blas")

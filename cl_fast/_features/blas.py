"""BLAS has threads of its own, which must not compete with an engine's."""

from contextlib import AbstractContextManager


def blas_threads(count: int) -> AbstractContextManager[object]:
    from threadpoolctl import threadpool_limits  # slow to import, and only features need it

    return threadpool_limits(count, "blas")

"""How kernels are compiled, cached and spread over threads.

A kernel is a serial `nogil` loop over one *lane*, its share of a block. `Kernel.across` runs the lanes under a
`parallel=True` driver, or one after another where entering Numba's thread pool would kill the process.
"""

import functools
import os
import pickle
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic

# Without reference counts, threads do not fight over the counter of an array that they share.
OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

LANE_WORK = 1 << 19  # values that make a thread worth waking

# Numba's cache notices neither edits to a callee's file nor bounds checking, so entries are named after both.
_SOURCES = sorted((file for file in resources.files(__package__).iterdir() if file.name.endswith(".py")), key=str)
_REVISION = zlib.crc32(b"".join(file.read_bytes() for file in _SOURCES), numba.config.BOUNDSCHECK or 0)


def _pool_started() -> bool:
    with suppress(ValueError):
        return bool(numba.threading_layer())
    return False


def _forked_without_exec() -> bool:
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & 0x40)  # PF_FORKNOEXEC
    return False


class _Pool:
    """GNU OpenMP kills a child that inherited its pool, and workqueue aborts when two threads enter at once."""

    inherited = _pool_started() and _forked_without_exec()
    entry = threading.Lock()

    @classmethod
    def after_fork(cls) -> None:
        cls.inherited = _pool_started()
        cls.entry = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Pool.after_fork)


@functools.cache
def _usable_cores() -> int:
    """Numba counts the host's cores, also in a container that has a quota of a few."""
    import loky

    return int(loky.cpu_count())


def default_threads() -> int:
    if _Pool.inherited:
        return 1
    threads = int(numba.get_num_threads() if _pool_started() else numba.config.NUMBA_NUM_THREADS)
    return threads if "NUMBA_NUM_THREADS" in os.environ else min(threads, _usable_cores())


def lanes_for_work(values: int, threads: int | None = None) -> int:
    return 1 if values < 2 * LANE_WORK else min(threads or default_threads(), values // LANE_WORK)


@intrinsic
def _stash(_: Any, value: Any) -> Any:
    """The address of a copy on the stack. `prange` cannot carry nested tuples into its body; an integer it can."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, args[0]), cgutils.intp_t)

    return types.intp(value), emit


@intrinsic
def _unstash(_: Any, address: Any, kind: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(builder.inttoptr(args[0], context.get_value_type(kind.instance_type).as_pointer()))
        return impl_ret_borrowed(context, builder, kind.instance_type, value)

    return kind.instance_type(address, kind), emit


@intrinsic
def _type_of(_: Any, value: Any) -> Any:
    return types.TypeRef(value)(value), lambda context, *_: context.get_dummy_value()


body: Any = None  # each driver is a copy of `_drive` with its own `body`


def _drive(lanes: int, args: tuple) -> None:
    address, kind = _stash(args), _type_of(args)
    for lane in numba.prange(lanes):
        body(numba.int64(lane), lanes, *_unstash(address, kind))


def _compile(function: Any, name: str, cache: bool, namespace: dict[str, Any], **options: Any) -> Any:
    copy = FunctionType(function.__code__, namespace, function.__name__)
    copy.__qualname__ = f"{name}_{_REVISION:08x}"
    if cache:
        with suppress(RuntimeError):  # no cache folder is writable
            return numba.njit(cache=True, **OPTIONS | options)(copy)
    return numba.njit(**OPTIONS | options)(copy)


class Kernel:
    """Decorates a loop that Python calls. It allocates nothing: the caller passes every array."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function: Any = function
        self._build(cache=True)

    def _build(self, cache: bool) -> None:
        name = self._function.__name__
        self.serial = _compile(self._function, name, cache, self._function.__globals__)
        namespace = globals() | {"body": self.serial}
        self.driver = _compile(_drive, f"drive_{name}", cache, namespace, parallel=True, _nrt=True)

    def _call(self, build: str, *args: Any) -> Any:
        try:
            return getattr(self, build)(*args)
        except OSError:  # the cache, on a full disk or in a zip; the loop itself has not started
            self._build(cache=False)
        except (EOFError, pickle.UnpicklingError, UnicodeError):  # a cache file that a crash left empty or cut short
            self._clear_cache()
        return getattr(self, build)(*args)

    def _clear_cache(self) -> None:
        self._build(cache=True)
        try:
            self.serial.recompile()  # with nothing compiled yet, this only empties the index
            self.driver.recompile()
        except OSError:
            self._build(cache=False)

    def __call__(self, *args: Any) -> Any:
        return self._call("serial", *args)

    def across(self, lanes: int, *args: Any) -> None:
        """Run `kernel(lane, lanes, *args)` for every lane."""
        if lanes == 1 or _Pool.inherited or not _Pool.entry.acquire(blocking=False):
            for lane in range(lanes):
                self._call("serial", lane, lanes, *args)
            return
        try:
            before, wanted = numba.get_num_threads(), min(lanes, numba.config.NUMBA_NUM_THREADS)
            if before == wanted:
                return self._call("driver", lanes, args)
            numba.set_num_threads(wanted)
            try:
                self._call("driver", lanes, args)
            finally:
                numba.set_num_threads(before)
        finally:
            _Pool.entry.release()


def inline(function: Callable[..., Any]) -> Any:
    """Decorates a helper that only kernels call."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function)


def apart(function: Callable[..., Any]) -> Any:
    """Decorates a helper with a hot loop, which keeps more in registers as a function of its own."""
    return numba.njit(no_cpython_wrapper=True, **OPTIONS)(function)


@inline
def share(lane: int, lanes: int, count: int) -> tuple[int, int]:
    """The range of `count` items that falls to a lane."""
    return count * lane // lanes, count * (lane + 1) // lanes

"""How kernels are compiled, cached and spread over threads.

A kernel is a serial `nogil` loop over one thread's share of a block. `Kernel.across` runs the shares under a
`parallel=True` driver, or one after another where entering Numba's thread pool would kill the process.
"""

import functools
import os
import pickle
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from types import FunctionType

import numba
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.core.base import BaseContext
from numba.core.dispatcher import Dispatcher
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing import Signature
from numba.extending import intrinsic

Typed = tuple[Signature, Callable[..., ir.Value]]  # what an intrinsic returns: its type, and what emits its code

# Without reference counts, threads do not fight over the counter of an array that they share.
OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

THREAD_WORK = 1 << 20  # values that make a thread worth waking, and its driver worth compiling


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=str):
        if entry.name.endswith(".py"):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)


# Numba's cache notices neither edits to a callee's file nor bounds checking, so entries are named after both.
_KERNELS = resources.files(__name__.rsplit(".", 2)[0])
_REVISION = zlib.crc32(b"".join(_sources(_KERNELS)), numba.config.BOUNDSCHECK or 0)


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


def threads_for_work(values: int, threads: int | None = None) -> int:
    return 1 if values < 2 * THREAD_WORK else min(threads or default_threads(), values // THREAD_WORK)


@intrinsic
def _stash(_: object, value: types.Type) -> Typed:
    """The address of a copy on the stack. `prange` cannot carry nested tuples into its body; an integer it can."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]) -> ir.Value:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, args[0]), cgutils.intp_t)

    return types.intp(value), emit


@intrinsic
def _unstash(_: object, address: types.Integer, kind: types.TypeRef) -> Typed:
    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]) -> ir.Value:
        value = builder.load(builder.inttoptr(args[0], context.get_value_type(kind.instance_type).as_pointer()))
        return impl_ret_borrowed(context, builder, kind.instance_type, value)

    return kind.instance_type(address, kind), emit


@intrinsic
def _type_of(_: object, value: types.Type) -> Typed:
    return types.TypeRef(value)(value), lambda context, *_: context.get_dummy_value()


body: Dispatcher = None  # each driver is a copy of `_drive` with its own `body`


def _drive(n_threads: int, args: tuple) -> None:
    address, kind = _stash(args), _type_of(args)
    for thread in numba.prange(n_threads):
        body(numba.int64(thread), n_threads, *_unstash(address, kind))


def _compile(
    function: Callable[..., object], name: str, cache: bool, namespace: dict[str, object], **options: bool
) -> Dispatcher:
    copy = FunctionType(function.__code__, namespace, function.__name__)
    copy.__qualname__ = f"{name}_{_REVISION:08x}"
    if cache:
        with suppress(RuntimeError):  # no cache folder is writable
            return numba.njit(cache=True, **OPTIONS | options)(copy)
    return numba.njit(**OPTIONS | options)(copy)


class Kernel:
    """Decorates a loop that Python calls. It allocates nothing: the caller passes every array."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._build(cache=True)

    def _build(self, cache: bool) -> None:
        name = self._function.__name__
        self.serial = _compile(self._function, name, cache, self._function.__globals__)
        namespace = globals() | {"body": self.serial}
        self.driver = _compile(_drive, f"drive_{name}", cache, namespace, parallel=True, _nrt=True)

    def _call(self, parallel: bool, *args: object) -> int:
        try:
            return (self.driver if parallel else self.serial)(*args)
        except OSError:  # the cache, on a full disk or in a zip; the loop itself has not started
            self._build(cache=False)
        except EOFError, pickle.UnpicklingError, UnicodeError:  # a cache file that a crash left empty or cut short
            self._clear_cache()
        return (self.driver if parallel else self.serial)(*args)

    def _clear_cache(self) -> None:
        self._build(cache=True)
        try:
            self.serial.recompile()  # with nothing compiled yet, this only empties the index
            self.driver.recompile()
        except OSError:
            self._build(cache=False)

    def __call__(self, *args: object) -> int:
        return self._call(False, *args)

    def across(self, n_threads: int, *args: object) -> None:
        """Runs `kernel(thread, n_threads, *args)` for every thread."""
        if n_threads == 1 or _Pool.inherited or not _Pool.entry.acquire(blocking=False):
            for thread in range(n_threads):
                self._call(False, thread, n_threads, *args)
            return
        try:
            before, wanted = numba.get_num_threads(), min(n_threads, numba.config.NUMBA_NUM_THREADS)
            if before == wanted:
                self._call(True, n_threads, args)
                return
            numba.set_num_threads(wanted)
            try:
                self._call(True, n_threads, args)
            finally:
                numba.set_num_threads(before)
        finally:
            _Pool.entry.release()


def inline[Function: Callable[..., object]](function: Function) -> Function:
    """Decorates a helper that only kernels call."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function)


def not_inlined[Function: Callable[..., object]](function: Function) -> Function:
    """Decorates a helper with a hot loop, which keeps more in registers as a function of its own."""
    return numba.njit(no_cpython_wrapper=True, **OPTIONS)(function)


@inline
def share(thread: int, n_threads: int, count: int) -> tuple[int, int]:
    """The range of `count` items that falls to a thread."""
    return count * thread // n_threads, count * (thread + 1) // n_threads


@contextmanager
def on_compiling(notify: Callable[[], None]) -> Iterator[None]:
    """Calls `notify` whenever Numba starts to compile something."""

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            notify()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield

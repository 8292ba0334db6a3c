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
_PF_FORKNOEXEC = 0x40  # among Linux's flags of a process


def _sources(folder: Traversable) -> Iterator[bytes]:
    """Yield the name and the bytes of each Python file under a folder, in a fixed order."""
    for entry in sorted(folder.iterdir(), key=str):
        if entry.name.endswith(".py"):
            yield entry.name.encode()  # a cached kernel imports its module by name
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)


# Numba's cache notices neither edits to a callee's file nor bounds checking, so entries are named after both.
_KERNELS = resources.files(__name__.rsplit(".", 2)[0])
_REVISION = zlib.crc32(b"".join(_sources(_KERNELS)), numba.config.BOUNDSCHECK or 0)


def _pool_started() -> bool:
    """Return whether Numba has started its threads, in this process or in one that it was forked from."""
    with suppress(ValueError):
        return bool(numba.threading_layer())
    return False


def _forked_without_exec() -> bool:
    """Return whether Linux says that this process is a fork that still runs its parent's program."""
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _PF_FORKNOEXEC)
    return False


class _Pool:
    """Whether it is safe to enter Numba's thread pool.

    GNU OpenMP kills a child that inherited its pool, and workqueue aborts when two threads enter at once.
    """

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
    """Return how many cores this process may use. Numba counts the host's, also in a container with a quota."""
    import loky

    return int(loky.cpu_count())


def default_threads() -> int:
    """Return how many threads to use when the user has not said."""
    if _Pool.inherited:
        return 1
    threads = int(numba.get_num_threads() if _pool_started() else numba.config.NUMBA_NUM_THREADS)
    if "NUMBA_NUM_THREADS" in os.environ:
        return threads
    return min(threads, _usable_cores())


def threads_for_work(values: int, threads: int | None = None) -> int:
    """Return how many threads are worth using on this many values, up to `threads` or else the default."""
    if values < 2 * THREAD_WORK:
        return 1
    return min(threads or default_threads(), values // THREAD_WORK)


@intrinsic
def _stash(_: object, value: types.Type) -> Typed:
    """Copy a value to the stack, and return its address. `prange` cannot carry nested tuples into its body."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]) -> ir.Value:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, args[0]), cgutils.intp_t)

    return types.intp(value), emit


@intrinsic
def _unstash(_: object, address: types.Integer, kind: types.TypeRef) -> Typed:
    """Return the value of type `kind` that `_stash` put at an address."""

    def emit(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: list[ir.Value]) -> ir.Value:
        value = builder.load(builder.inttoptr(args[0], context.get_value_type(kind.instance_type).as_pointer()))
        return impl_ret_borrowed(context, builder, kind.instance_type, value)

    return kind.instance_type(address, kind), emit


@intrinsic
def _type_of(_: object, value: types.Type) -> Typed:
    """Return a value's type, in the form that `_unstash` takes."""
    return types.TypeRef(value)(value), lambda context, *_: context.get_dummy_value()


body: Dispatcher = None  # each driver is a copy of `_drive` with its own `body`


def _drive(n_threads: int, args: tuple) -> None:
    """Call `body` for every thread, in parallel."""
    address = _stash(args)
    kind = _type_of(args)
    for thread in numba.prange(n_threads):
        body(numba.int64(thread), n_threads, *_unstash(address, kind))


def _compile(
    function: Callable[..., object], name: str, cache: bool, namespace: dict[str, object], **options: bool
) -> Dispatcher:
    """Return a copy of a function that has `namespace` for its globals, and is compiled on first use."""
    copy = FunctionType(function.__code__, namespace, function.__name__)
    copy.__qualname__ = f"{name}_{_REVISION:08x}"
    if cache:
        with suppress(RuntimeError):  # no cache folder is writable
            return numba.njit(cache=True, **OPTIONS | options)(copy)
    return numba.njit(**OPTIONS | options)(copy)


class Kernel:
    """A decorator for a loop that Python calls. The loop allocates nothing: the caller passes every array."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._build(cache=True)

    def _build(self, cache: bool) -> None:
        """Make the serial loop and its parallel driver afresh, with nothing compiled yet."""
        name = self._function.__name__
        self._serial = _compile(self._function, name, cache, self._function.__globals__)
        namespace = globals() | {"body": self._serial}
        self._driver = _compile(_drive, f"drive_{name}", cache, namespace, parallel=True, _nrt=True)

    def _call(self, parallel: bool, *args: object) -> int:
        """Run the driver or the serial loop. If the cache is at fault, do without it or empty it, and try again."""
        try:
            return (self._driver if parallel else self._serial)(*args)
        except OSError:  # the cache, on a full disk or in a zip; the loop itself has not started
            self._build(cache=False)
        except EOFError, pickle.UnpicklingError, UnicodeError:  # a cache file that a crash left empty or cut short
            self._clear_cache()
        return (self._driver if parallel else self._serial)(*args)

    def _clear_cache(self) -> None:
        self._build(cache=True)
        try:
            self._serial.recompile()  # with nothing compiled yet, this only empties the index
            self._driver.recompile()
        except OSError:
            self._build(cache=False)

    def __call__(self, *args: object) -> int:
        return self._call(False, *args)

    def across(self, n_threads: int, *args: object) -> None:
        """Run `kernel(thread, n_threads, *args)` for every thread."""
        if n_threads == 1 or _Pool.inherited or not _Pool.entry.acquire(blocking=False):
            for thread in range(n_threads):
                self._call(False, thread, n_threads, *args)
            return
        try:
            self._call_in_pool(n_threads, args)
        finally:
            _Pool.entry.release()

    def _call_in_pool(self, n_threads: int, args: tuple[object, ...]) -> None:
        """Run the driver on this many threads, and leave Numba's own setting as it was."""
        before = numba.get_num_threads()
        wanted = min(n_threads, numba.config.NUMBA_NUM_THREADS)
        if before == wanted:
            self._call(True, n_threads, args)
            return
        numba.set_num_threads(wanted)
        try:
            self._call(True, n_threads, args)
        finally:
            numba.set_num_threads(before)


def inline[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a helper that only kernels call, into each of its callers."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(function)


def not_inlined[Function: Callable[..., object]](function: Function) -> Function:
    """Compile a helper with a hot loop, which keeps more in registers as a function of its own."""
    return numba.njit(no_cpython_wrapper=True, **OPTIONS)(function)


@inline
def share(thread: int, n_threads: int, count: int) -> tuple[int, int]:
    """Return the start and the stop of a thread's share of `count` items."""
    return count * thread // n_threads, count * (thread + 1) // n_threads


@contextmanager
def on_compiling(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever Numba starts to compile something."""

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            notify()

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield

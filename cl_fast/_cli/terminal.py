"""What the command line shows while it works."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from .._kernels.compiler.jit import on_compiling
from .._options import Progress
from .exit_status import INTERRUPTED

_CLEAR_LINE = "\r\x1b[K"


@cache  # so that it is said once
def _say_compiling() -> None:
    start = _CLEAR_LINE if sys.stderr.isatty() else ""
    print(f"{start}Compiling for this machine and kind of input. Later runs skip this.", file=sys.stderr)


def _exit_if_interrupted(unraisable: "sys.UnraisableHookArgs") -> None:
    """Exit on a Ctrl-C that lands in one of the compiler's callbacks, where Python would drop it."""
    if unraisable.exc_type is KeyboardInterrupt:
        os._exit(INTERRUPTED)
    sys.__unraisablehook__(unraisable)


@contextmanager
def working() -> Iterator[Progress | None]:
    """Yield the callback of a progress bar, or None if there is no terminal. Meanwhile, say so if kernels compile."""
    sys.unraisablehook = _exit_if_interrupted
    with on_compiling(_say_compiling):
        if not sys.stderr.isatty():
            yield None
            return
        from tqdm import tqdm

        with tqdm(unit=" rows", unit_scale=True, leave=False, miniters=1) as bar:

            def show(step: str, done: int, total: int) -> None:
                if done == 0:
                    bar.set_description(step, refresh=False)
                    bar.reset(total)
                bar.update(done - bar.n)

            yield show

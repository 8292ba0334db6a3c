"""Clocks, memory gauges and the plain reads that everything is compared with."""

import json
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numba
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cl_fast._synthetic import planted

_PEAK = """
import json, pathlib, resource, sys
usage, status = resource.getrusage(resource.RUSAGE_SELF), pathlib.Path("/proc/self/status")
# On Linux, ru_maxrss starts at the parent's peak.
peak = 1024 * int(status.read_text().split("VmHWM:")[1].split()[0]) if status.exists() else usage.ru_maxrss
print("\\n" + json.dumps({"peak": peak, "read": 512 * usage.ru_inblock, "written": 512 * usage.ru_oublock}))
"""


def machine():
    name = platform.processor()
    with suppress(OSError, TypeError):
        name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    return f"{name}, {numba.get_num_threads()} threads, {psutil.virtual_memory().total / 2**30:.0f} GB"


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def rounds_for(function):
    """Warms the function up."""
    function()
    return int(np.clip(1 / seconds(function), 3, 300))


def best(function, compiles=True):
    """Seconds: the best of several runs. A long run of a function that compiles nothing is not repeated."""
    first = seconds(function)
    if first > 2 and not compiles:
        return first
    return min(first, *(seconds(function) for _ in range(int(np.clip(1 / first, 3, 300)))))


def figure(value):
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def against(value, least=None, most=None):
    """A figure with its target."""
    missed = value < least if most is None else value > most
    return f"{figure(value)} ({'MISSED ' * bool(missed)}{f'≥ {least}' if most is None else f'≤ {most}'})"


def shape(n_rows, n_classes):
    size, unit = next(step for step in ((10**6, "M"), (1000, "k"), (1, "")) if n_rows >= step[0])
    return f"{n_rows / size:.4g}{unit} x {n_classes:,}"


@lru_cache(1)
def data(n_rows, n_classes, dtype=np.float32):
    return planted(n_rows, n_classes, dtype)[:2]


@numba.njit(parallel=True)
def _sum(words):
    total = np.uint64(0)
    for at in numba.prange(len(words)):
        total += words[at]
    return total


def read_time(*arrays):
    """Seconds for all threads to read the arrays once."""
    raws = [array.ravel("K").view(np.uint8) for array in arrays]
    return best(lambda: [_sum(raw[: len(raw) & ~7].view(np.uint64)) for raw in raws])


def evict(paths):
    """Drops files from the system's cache, where it can."""
    for path in paths if hasattr(os, "posix_fadvise") else ():
        with open(path, "rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cold_read_time(paths):
    def read():
        buffer = bytearray(8 << 20)
        for path in paths:
            with open(path, "rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass

    evict(paths)
    return seconds(read)


def write_parquet_parts(folder, labels, probs):
    """Ten files, with row groups of at most 64 MB."""
    table = pa.table({"label": labels, "probs": pa.FixedSizeListArray.from_arrays(probs.ravel(), probs.shape[1])})
    parts = [str(folder / f"{index}.parquet") for index in range(10)]
    for index, part in enumerate(parts):
        pq.write_table(table[index * len(table) // 10 : (index + 1) * len(table) // 10], part, 2**24 // probs.shape[1])
    return parts


@contextmanager
def local_cluster():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        os.cpu_count(), threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster):
        yield


def in_process(code, *arguments, **environment):
    """Runs Python code on its own. Returns its seconds, output, and bytes resident at the peak, read and written."""
    start = time.perf_counter()
    command = [sys.executable, "-c", code + _PEAK, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    output, _, usage = done.stdout.rstrip().rpartition("\n")
    return json.loads(usage) | {"seconds": time.perf_counter() - start, "output": output, "errors": done.stderr}


def in_cli(*arguments, **environment):
    return in_process("from cl_fast._cli.commands import main; main(standalone_mode=False)", *arguments, **environment)


def peak_against_bound(run):
    """Of a run of the command line with --json."""
    summary = json.loads(run["output"])
    return against(run["peak"] / 1e6, most=round(500 + (summary["n_rows"] + 48 * summary["n_issues"]) / 1e6))

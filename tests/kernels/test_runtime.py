"""Threads, forks, caches and CPUs. Each case needs a process of its own."""

import shutil
import sys
from pathlib import Path

import pytest
from support import python

import cl_fast

pytestmark = pytest.mark.slow
PACKAGE = Path(cl_fast.__file__).parent
CHECK = """
import numpy as np, oracle, cl_fast
from cl_fast._synthetic import planted
def check(dtype=np.float32, n_rows=2000):
    labels, probs, _ = planted(n_rows, 10, dtype)
    assert np.array_equal(cl_fast.filter.find_label_issues(labels, probs), oracle.audit(labels, probs)[2])
"""
CONCURRENT = """
import numba, os
from concurrent.futures import ThreadPoolExecutor
from cl_fast._kernels.compiler import jit
jit.THREAD_WORK = 64
threads = numba.get_num_threads()
check()
assert numba.get_num_threads() == threads == 3
with ThreadPoolExecutor(8) as pool:
    list(pool.map(lambda _: check(), range(48)))
if hasattr(os, "fork"):
    if (child := os.fork()) == 0:
        check()
        cl_fast.filter.find_label_issues(*planted(2000, 10)[:2], n_jobs=2)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
print(numba.threading_layer())
"""


@pytest.mark.parametrize("layer", ["omp", "workqueue"])
def test_threads_and_fork(layer):
    if layer == "omp":
        pytest.importorskip("numba.np.ufunc.omppool", reason="needs an OpenMP library", exc_type=ImportError)
    assert python("-c", CHECK + CONCURRENT, NUMBA_THREADING_LAYER=layer, NUMBA_NUM_THREADS="3").strip() == layer


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP kills forked children")
def test_first_import_in_a_child_of_a_numba_user():
    child = CHECK + "from cl_fast._kernels.compiler import jit; jit.THREAD_WORK = 64; check()"
    code = f"""
import numba, os
numba.get_num_threads()
if (child := os.fork()) == 0:
    exec({child!r})
    os._exit(0)
print(os.waitpid(child, 0)[1])
"""
    assert python("-c", code).strip() == "0"


def test_generic_cpu_reads_float16():
    assert python("-c", CHECK + "check(np.float16); print('ok')", NUMBA_CPU_NAME="generic") == "ok\n"


@pytest.mark.parametrize("zipped", [False, True])
def test_no_writable_cache(zipped, tmp_path):
    """Files stand where the cache folders would be, as permissions do not stop root."""
    site, blocked = tmp_path / "site", tmp_path / "blocked"
    shutil.copytree(PACKAGE, site / "cl_fast", ignore=shutil.ignore_patterns("__pycache__"))
    blocked.touch()
    if zipped:
        site = shutil.make_archive(tmp_path / "package", "zip", site)
    else:
        (site / "cl_fast" / "_kernels" / "__pycache__").touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    printed = python("-c", CHECK + "check(); print(cl_fast.__file__)", cwd=tmp_path, PYTHONPATH=str(site), **homes)
    assert printed.startswith(str(site))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_kernels_stay_in_bounds(dtype):
    """An index error in a parallel driver would be lost, so the threads' shares run in turn."""
    code = f"""
import oracle_checks as tests, support, cl_fast, numpy as np
from cl_fast._digest import batches, thinning
from cl_fast._kernels.compiler import jit
jit.THREAD_WORK, jit._Pool.inherited, batches.BUFFER_ENTRIES = 64, True, 64
widths = set()
for seed in range(150):
    labels, probs = support.awkward(seed)
    probs, threads = probs.astype(np.{dtype}), 1 + seed % 3
    if not probs.any(axis=1).all():
        continue
    widths.add(probs.shape[1])
    thinning.is_worth_thinning = lambda _: seed % 2
    for method in support.PAPER_METHODS:
        tests.check_against_oracle(labels, probs, method, tests.drawn_settings(seed), threads=threads)
    classes = np.argsort(-probs, axis=1)[:, :3]
    sparse = dict(top_classes=classes, n_classes=probs.shape[1], threads=threads)
    tests.run(labels, np.take_along_axis(probs, classes, 1), **sparse)
    tests.run(labels, probs * 9 - 3, logits=True, threads=threads, scores=True)
    tests.run(labels, probs, method="posterior", threads=threads)
    cl_fast.rank.get_label_quality_scores(labels, probs, method="normalized_margin", adjust_pred_probs=True)
labels, probs, _ = support.planted(7001, 5, np.{dtype})
cl_fast.audit(labels, probs, threads=3)
print(sorted(widths))
"""
    assert python("-c", code, NUMBA_BOUNDSCHECK="1") == "[2, 3, 7, 8, 9, 16, 17, 40, 70, 300]\n"


def test_heavy_libraries_are_imported_on_use():
    code = "import sys, cl_fast; print([name for name in ('numba', 'pyarrow', 'pandas') if name in sys.modules])"
    assert python("-c", code) == "[]\n"


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_empty_cache_files_are_compiled_again(pattern, tmp_path):
    code = CHECK + "print(cl_fast.count.get_confident_thresholds(*planted(2000, 10)[:2]))"
    expected = python("-c", code, NUMBA_CACHE_DIR=str(tmp_path))
    files = list(tmp_path.rglob(pattern))
    for file in files:
        file.write_bytes(b"")
    assert python("-c", code, NUMBA_CACHE_DIR=str(tmp_path)) == expected
    assert any(file.stat().st_size for file in files)


def test_a_cpu_quota_limits_the_threads(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    code = "from cl_fast._kernels.compiler import jit; print(jit.default_threads())"
    assert python("-c", code, LOKY_MAX_CPU_COUNT="1") == "1\n"  # loky takes the least of this and the cgroup's quota

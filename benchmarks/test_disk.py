"""The command line on cold files, results saved; and start-up."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
from measure import against, best, cold_read_time, evict, in_cli, in_process, peak_against_bound, seconds, shape

import cl_fast
from cl_fast._digest.thinning import cache_bytes
from cl_fast._synthetic import planted

SETS = {
    "ImageNet": (1_281_167, 1000, np.float32),
    "WebVision": (2_400_000, 1000, np.float16),
    "ImageNet-21k": (100_000, 21_841, np.float16),
    "tall": (160_000_000, 12, np.float32),
    "narrow, larger than RAM": (80_000_000, 40, np.float64),
    "four fifths of QuickDraw": (40_000_000, 345, np.float16),
}
MAPPED = """
import sys, numpy, cl_fast
cl_fast.audit(*(numpy.load(path, mmap_mode="r") for path in sys.argv[1:3])).save(sys.argv[3])
"""
CLEANLAB = """
import sys, numpy, cleanlab.filter
cleanlab.filter.find_label_issues(*map(numpy.load, sys.argv[1:3]), n_jobs=1)
"""


def audit(paths, *more, **environment):
    return in_cli("audit", "--labels", paths[0], "--probs", paths[1], "--json", *more, **environment)


@pytest.mark.parametrize("name", SETS)
def test_from_disk(name, rows, files, folder, timed, record):
    n_rows, n_classes, dtype = SETS[name]
    paths, runs = files(rows(n_rows, 100), n_classes, dtype), []
    mapped = in_process(MAPPED, *paths, folder / "out")
    if mapped["seconds"] < 30:  # it may have been compiling
        mapped = in_process(MAPPED, *paths, folder / "out")
    save = partial(audit, paths, "--out", folder / "out")
    read, cached = min(cold_read_time(paths) for _ in range(2)), min(seconds(save) for _ in range(2))
    time = timed(lambda: runs.append(save()), rounds=2, setup=lambda: evict(paths))
    n_rows, size = json.loads(runs[0]["output"])["n_rows"], sum(path.stat().st_size for path in paths)
    longer = max(read, cached) if size < cache_bytes() else read
    row = {"set": f"{name}, {shape(n_rows, n_classes)}, {np.dtype(dtype)}", "GB": size / 1e9, "cold s": time}
    row |= {"again s": cached, "read s": read, "over the longer": against(time / longer, most=1.2)}
    row |= {"GB read": runs[0]["read"] / 1e9, "GB written": runs[0]["written"] / 1e9}
    row |= {"peak MB": peak_against_bound(runs[0]), "with mmap_mode": f"{mapped['peak'] / 1e6:.0f}"}
    record("From disk", row | {"report s": in_cli("report", folder / "out")["seconds"]})


def test_saving(rows, files, folder, timed, record):
    paths = files(rows(160_000_000, 100), 12)
    in_memory = best(partial(cl_fast.filter.find_label_issues, *map(np.load, paths)))
    time = timed(lambda: audit(paths, "--out", folder / "out"))
    row = {"input": shape(rows(160_000_000, 100), 12), "s": time}
    record("The command line with --out", row | {"over the mask in memory": against(time / in_memory, most=2.5)})


def test_past_two_to_the_31_rows(full, folder, timed, record):
    """The file repeats one block, so the right answer follows from that block's."""
    labels, probs, _ = planted(1 << 22, 2, np.float16, noise=0.002, accuracy=0.9995)
    repeats, paths = 520 if full else 3, (folder / "labels.npy", folder / "probs.npy")
    if shutil.disk_usage(folder).free < 7 * repeats << 22:
        pytest.skip("needs 15 GB free")
    for path, block in zip(paths, (labels.astype(np.int8), probs), strict=True):
        whole = np.lib.format.open_memmap(path, "w+", block.dtype, (repeats << 22, *block.shape[1:]))
        whole.reshape(repeats, *block.shape)[:] = block
        del whole
    time = timed(lambda: audit(paths, "--out", folder / "out"), rounds=1)
    result, counted = (
        cl_fast.load(folder / "out"),
        cl_fast.count.compute_confident_joint(labels, probs, calibrate=False),
    )
    assert np.array_equal(cl_fast.count.compute_confident_joint(*paths, calibrate=False), counted * repeats)
    flagged = []
    for label in (0, 1):
        rows = np.flatnonzero((labels == label) & (probs[:, 1 - label] > probs[:, label]))
        margins = np.tile(probs[rows, label].astype(float) - probs[rows, 1 - label], repeats)
        rows = (rows + (np.arange(repeats)[:, None] << 22)).ravel()
        flagged.append(rows[margins.argsort(kind="stable")[: result.confident_joint[label, 1 - label]]])
    expected = np.sort(np.concatenate(flagged))
    assert np.array_equal(np.sort(result.issues["row"]), expected)
    assert np.array_equal(np.flatnonzero(result.mask), expected)
    record("Row numbers, checked", {"rows": f"{result.n_rows:,}", "last flagged row": f"{expected[-1]:,}", "s": time})


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_start_up(dtype, files, folder, timed, record):
    paths, cache = files(50_000, 10, dtype), {"NUMBA_CACHE_DIR": str(folder / "cache")}
    theirs = best(lambda: in_process(CLEANLAB, *paths))
    first = seconds(lambda: audit(paths, "--out", folder / "out", **cache))
    row = {
        "input": f"50k x 10, {dtype}",
        "first run s": first,
        "over a cleanlab script": against(first / theirs, most=3),
    }
    later = timed(lambda: audit(paths, "--out", folder / "out", **cache))
    importing = best(lambda: in_process("import cl_fast")) / best(lambda: in_process("import numba"))
    record(
        "Start-up",
        row | {"later runs s": against(later, most=1.2), "import, over numba's": against(importing, most=1.5)},
    )

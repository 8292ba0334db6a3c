"""The command line on cold files, results saved; and start-up."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from measure import against, best, cold_read_time, evict, in_cli, in_process, seconds, shape

import cl_fast
from cl_fast._synthetic import planted

SETS = {
    "ImageNet": (1_281_167, 1000, np.float32),
    "WebVision": (2_400_000, 1000, np.float16),
    "ImageNet-21k": (100_000, 21_841, np.float16),
    "a tenth of tall": (30_000_000, 10, np.float32),
    "tall": (300_000_000, 10, np.float32),
    "QuickDraw": (50_000_000, 345, np.float16),
}
MAPPED = """
import sys, numpy, cl_fast
cl_fast.audit(*(numpy.load(path, mmap_mode="r") for path in sys.argv[1:3])).save(sys.argv[3])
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
    read = min(cold_read_time(paths) for _ in range(2))
    evict(paths)
    time = timed(lambda: runs.append(audit(paths, "--out", folder / "out")), rounds=1)
    summary, size = json.loads(runs[0]["output"]), sum(path.stat().st_size for path in paths)
    bound = round(500 + (summary["n_rows"] + 48 * summary["n_issues"]) / 1e6)
    row = {"set": f"{name}, {shape(summary['n_rows'], n_classes)}, {np.dtype(dtype)}", "GB": size / 1e9, "s": time}
    row |= {"over a cold read": against(time / read, most=2.5) if name == "QuickDraw" else time / read}
    row |= {"GB read": runs[0]["read"] / 1e9, "GB written": runs[0]["written"] / 1e9}
    row |= {"peak MB": against(runs[0]["peak"] / 1e6, most=bound), "with mmap_mode": f"{mapped['peak'] / 1e6:.0f}"}
    record("From disk", row | {"report s": in_cli("report", folder / "out")["seconds"]})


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


def test_start_up(files, folder, timed, record):
    def importing(code):
        return best(lambda: subprocess.run([sys.executable, "-c", code], check=True))

    paths, cache = files(10_000, 10), {"NUMBA_CACHE_DIR": str(folder / "cache")}
    first = seconds(lambda: audit(paths, "--out", folder / "out", **cache))
    numba = importing("import numba")
    row = {"import cl_fast, over numba": against(importing("import cl_fast") / numba, most=1.5)}
    row |= {
        "with audit loaded": importing("from cl_fast import audit") / numba,
        "first CLI run s": against(first, most=10),
    }
    record(
        "Start-up",
        row | {"later runs s": against(timed(lambda: audit(paths, "--out", folder / "out", **cache)), most=1.2)},
    )

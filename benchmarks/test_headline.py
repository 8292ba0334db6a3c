"""The default `find_label_issues` beside cleanlab, plain NumPy and one read of the input."""

import numpy as np
import plain_numpy
import pytest
from cleanlab.experimental.label_issues_batched import find_label_issues_batched
from cleanlab.filter import find_label_issues as reference
from measure import against, best, in_process, read_time, shape

from cl_fast.count import compute_confident_joint
from cl_fast.filter import find_label_issues

TARGETS = {(10_000, 10): 30, (20_000_000, 2): 150, (10_000_000, 10): 100, (2_000_000, 100): 70, (400_000, 1000): 60}
READS = {2: 9, 10: 4, 100: 2.7, 1000: 1.5}  # the most that a large input may take, by its classes
CALLS = {
    "cl_fast": "from cl_fast.filter import find_label_issues as find",
    "cleanlab": "from cleanlab.filter import find_label_issues as f; find = lambda *data: f(*data, n_jobs=1)",
    "batched": "from cleanlab.experimental.label_issues_batched import find_label_issues_batched as find",
    "NumPy": "from plain_numpy import find_label_issues as find",
}


def check_agreement(labels, probs):
    """cleanlab breaks ties as its CPU happens to; tests/compat/test_parity.py shows that nothing else differs."""
    mask = find_label_issues(labels, probs)
    theirs = reference(labels, probs, confident_joint=compute_confident_joint(labels, probs), n_jobs=1)
    differing = [int((mask != other).sum()) for other in (theirs, plain_numpy.find_label_issues(labels, probs))]
    assert max(differing) <= 0.02 * mask.sum() + 2, differing
    return f"{differing[0]} of {mask.sum():,}"


def compare(paths, target, timed, record):
    labels, probs = np.load(paths[0]).astype(np.int64), np.load(paths[1])
    differing, ours = check_agreement(labels, probs), timed(lambda: find_label_issues(labels, probs))
    theirs = min(best(lambda jobs=jobs: reference(labels, probs, n_jobs=jobs), False) for jobs in (1, None)) / ours
    reads = ours / read_time(labels, probs)
    record(
        "Time in memory: the others' as multiples of cl_fast's",
        {
            "input": shape(*probs.shape),
            "cl_fast ms": ours * 1000,
            "cleanlab": against(theirs, target) if target else theirs,
            "batched": best(lambda: find_label_issues_batched(labels, probs, verbose=False), False) / ours,
            "NumPy": best(lambda: plain_numpy.find_label_issues(labels, probs), False) / ours,
            "one read": 1 / reads,
            "reads": against(reads, most=READS[probs.shape[1]]) if target and len(labels) > 10_000 else reads,
            "flags unlike cleanlab's": differing,
        },
    )
    call = "; import sys, numpy; find(*(numpy.load(path, mmap_mode='r') for path in sys.argv[1:]))"
    home = plain_numpy.__file__.removesuffix("plain_numpy.py")
    in_process(CALLS["cl_fast"] + call, *paths)  # the compiler has a peak of its own
    peaks = {name: in_process(code + call, *paths, PYTHONPATH=home)["peak"] for name, code in CALLS.items()}
    ours = peaks.pop("cl_fast")
    ratios = {name: peak / ours for name, peak in (peaks | {"the input": probs.nbytes}).items()}
    record(
        "Peak memory on memory maps: the others' as multiples of cl_fast's",
        {"input": shape(*probs.shape), "cl_fast MB": ours / 1e6} | ratios,
    )


@pytest.mark.parametrize(("n_rows", "n_classes"), TARGETS)
def test_generated(n_rows, n_classes, rows, full, files, timed, record):
    compare(files(rows(n_rows), n_classes), TARGETS[n_rows, n_classes] if full else None, timed, record)


def test_own_files(request, timed, record):
    compare([request.config.getoption(name) for name in ("labels", "probs")], None, timed, record)

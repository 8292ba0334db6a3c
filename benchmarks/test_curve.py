"""No cliffs: other widths, dtypes, methods and awkward data, beside the default on the usual data."""

from functools import partial

import numba
import numpy as np
import pytest
from measure import against, best, data, read_time, shape

import cl_fast
from cl_fast._methods import METHODS
from cl_fast._synthetic import planted
from cl_fast.filter import find_label_issues

SHAPES = [(10_000_000, 2), (5_000_000, 10), (1_000_000, 100), (200_000, 1000)]


@pytest.mark.parametrize("n_classes", [2, 3, 7, 10, 17, 40, 100, 345, 1000])
def test_widths_and_dtypes(n_classes, rows, timed, record):
    labels, probs = data(rows(100_000_000 // (n_classes + 10)), n_classes)
    single = timed(lambda: find_label_issues(labels, probs))
    half, double = (best(partial(find_label_issues, labels, probs.astype(kind))) for kind in (np.float16, np.float64))
    row = {"input": shape(*probs.shape), "float32 ns/row": single / len(labels) * 1e9}
    row |= {"over one read": single / read_time(labels, probs)}
    record(
        "Widths, and dtypes over float32", row | {"float16": against(half / single, most=1), "float64": double / single}
    )


@pytest.mark.parametrize(("n_rows", "n_classes"), SHAPES)
def test_methods(n_rows, n_classes, rows, timed, record):
    labels, probs = data(rows(n_rows), n_classes)
    usual, row = timed(lambda: find_label_issues(labels, probs)), {"input": shape(*probs.shape)}
    times = {
        name: best(lambda name=name: find_label_issues(labels, probs, filter_by=name)) for name in list(METHODS)[1:]
    }
    posterior = against(times.pop("posterior") / usual, most=2)
    record(
        "Methods, over the default",
        row | {name: time / usual for name, time in times.items()} | {"posterior": posterior},
    )
    audit = best(lambda: cl_fast.audit(labels, probs))
    row["audit, ranked"] = against(best(lambda: cl_fast.audit(labels, probs).issues) / usual, most=3)
    row["percentile over mean"] = best(lambda: cl_fast.audit(labels, probs, threshold=90)) / audit
    row["top=1000 over all"] = best(lambda: cl_fast.audit(labels, probs, top=1000)) / audit
    if numba.get_num_threads() > 1:
        one, two = (best(lambda jobs=jobs: find_label_issues(labels, probs, n_jobs=jobs)) for jobs in (1, 2))
        row["one thread over two"] = against(one / two, 1.7)
    record("Options and threads", row)


@pytest.mark.parametrize(("n_rows", "n_classes"), SHAPES)
def test_awkward_data(n_rows, n_classes, rows, timed, record):
    labels, probs = data(rows(n_rows), n_classes)
    usual, order = timed(lambda: find_label_issues(labels, probs)), labels.argsort(kind="stable")
    cases = {
        "sorted labels": lambda: (labels[order], probs[order]),
        "one class 90%": lambda: planted(*probs.shape, prior=[0.9, *[0.1 / (n_classes - 1)] * (n_classes - 1)])[:2],
        "70% noise": lambda: planted(*probs.shape, noise=0.7)[:2],
        "weak model": lambda: planted(*probs.shape, accuracy=0.6)[:2],
        "one-hot rows": lambda: (labels, (probs == probs.max(axis=1, keepdims=True)).astype(np.float32)),
        "identical rows": lambda: (labels, np.tile(probs[0], (len(labels), 1))),
        "uniform rows": lambda: (labels, np.full_like(probs, 1 / n_classes)),
    }
    row = {"input": shape(*probs.shape)}
    for name, make in cases.items():
        case = make()
        row[name] = against(best(lambda case=case: find_label_issues(*case)) / usual, most=3)
    record("Awkward data, over the usual", row)

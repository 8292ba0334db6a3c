"""Parity with cleanlab, as docs/method.md defines it, and with the paper's results."""

from functools import partial

import numpy as np
import pytest
from support import DATA, PAPER_METHODS, f1, load_real, tied

import cl_fast
from cl_fast._synthetic import planted

cleanlab = pytest.importorskip("cleanlab", reason="needs the extra 'test'")


def check_parity(labels, probs, monkeypatch, **settings):
    monkeypatch.setattr(np, "argsort", partial(np.argsort, kind="stable"))
    wide, labels = probs.astype(np.float64), labels.astype(np.int64)
    counted = cleanlab.count.compute_confident_joint(labels, wide, calibrate=False)
    assert np.array_equal(cl_fast.count.compute_confident_joint(labels, probs, calibrate=False), counted)

    joint = cl_fast.count.compute_confident_joint(labels, probs)
    difference = joint - cleanlab.count.calibrate_confident_joint(counted, labels)
    remainders = counted * np.bincount(labels, minlength=len(joint))[:, None] % counted.sum(axis=1, keepdims=True)
    assert abs(difference).max() <= 1
    for row in np.flatnonzero(difference.any(axis=1)):
        assert len(set(remainders[row, difference[row] != 0])) == 1

    for method in PAPER_METHODS:
        pruning = method in PAPER_METHODS[:3]
        options = {"filter_by": method, **(settings if pruning else {})}
        theirs = cleanlab.filter.find_label_issues(
            labels, wide, confident_joint=joint if pruning else None, n_jobs=1, **options
        )
        assert np.array_equal(cl_fast.filter.find_label_issues(labels, probs, **options), theirs), method


@pytest.mark.slow
def test_real_sets(real_set, monkeypatch):
    _, labels, probs = real_set
    check_parity(labels, np.minimum(probs, 1), monkeypatch)  # cleanlab refuses the 1.00001 in imdb-test


@pytest.mark.parametrize("shape", [(20_000, 2), (20_000, 17), (20_000, 100), (20_000, 1000)])
@pytest.mark.slow
def test_generated_sets(shape, monkeypatch):
    check_parity(*planted(*shape)[:2], monkeypatch)


@pytest.mark.parametrize(("fraction", "keep"), [(1.0, 1), (0.5, 1), (0.3, 20), (1.0, 150)])
def test_ties_and_settings(fraction, keep, monkeypatch):
    check_parity(*tied(3000, 17), monkeypatch, frac_noise=fraction, min_examples_per_class=keep)


@pytest.mark.parametrize(
    "name", [f"cifar10-noise{noise}-sparsity{sparsity}" for noise in (20, 40) for sparsity in (0, 60)]
)
def test_the_papers_f1(name):
    labels, probs, truth = load_real(name, ("labels", "pred_probs", "true_labels"))
    with np.load(DATA / name / "paper_masks.npz") as paper:
        for key, method in (("pbc", "prune_by_class"), ("pbnr", "prune_by_noise_rate"), ("both", "both")):
            ours = cl_fast.audit(labels, probs, method=method).mask
            assert f1(ours, labels != truth) == pytest.approx(f1(paper[key], labels != truth), abs=0.2)

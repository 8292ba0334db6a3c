"""The method `posterior`: its formula, its rule, and how well it finds wrong labels."""

import numpy as np
import oracle
import pytest
from support import awkward, f1, load_real

import cl_fast
from cl_fast._synthetic import planted

metrics = pytest.importorskip("sklearn.metrics", reason="needs the extra 'sklearn'")
noisy_sets = pytest.importorskip("noisy_sets")


def run(labels, probs, **options):
    return cl_fast.audit(labels, probs, check_alignment=False, **options)


@pytest.mark.parametrize("seed", range(25))
def test_scores_follow_the_formula(seed):
    labels, probs = awkward(seed)
    result = run(labels, probs, method="posterior")
    scores, suggested = oracle.posterior(labels, probs)
    rows = result.issues["row"].to_numpy()
    ours = cl_fast.rank.get_label_quality_scores(labels, probs, method="posterior")
    np.testing.assert_allclose(ours, scores, rtol=1e-4)
    assert np.array_equal(result.issues["score"], ours[rows])
    assert np.array_equal(result.issues["suggested_label"], suggested[rows])
    assert np.array_equal(result.issues["suggested_prob"], probs[rows, suggested[rows]])


@pytest.mark.parametrize("seed", range(30))
def test_flags_follow_the_rule(seed):
    n_classes = (2, 5, 300)[seed % 3]
    labels, probs = awkward(seed) if seed >= 6 else planted(3000, n_classes, seed=seed)[:2]
    options = {"frac_noise": (1.0, 0.6)[seed % 2], "min_examples_per_class": (1, 0, 8)[seed % 3]}
    result = run(labels, probs, method="posterior", **options)
    scores = cl_fast.rank.get_label_quality_scores(labels, probs, method="posterior")
    assert np.array_equal(result.mask, oracle.posterior_mask(labels, probs, scores, result.confident_joint, **options))


@pytest.mark.parametrize(("names", "least"), [("TEN", 62.5), ("EIGHT", 83)])
@pytest.mark.slow
def test_it_beats_the_default_on_the_real_sets(names, least):
    scores, gains = [], []
    for name in getattr(noisy_sets, names):
        labels, probs, truth = noisy_sets.real(name)
        wrong = labels != truth
        scores.append(f1(run(labels, probs, method="posterior").mask, wrong))
        assert scores[-1] >= f1(run(labels, probs).mask, wrong) - 3  # sms loses 2.7, which is one row
        ours, plain = (
            cl_fast.rank.get_label_quality_scores(labels, probs, method=m) for m in ("posterior", "self_confidence")
        )
        gains.append(metrics.average_precision_score(wrong, -ours) - metrics.average_precision_score(wrong, -plain))
    assert np.mean(scores) >= least
    assert np.mean(gains) > 0


@pytest.mark.parametrize("name", ["cifar10-noise0-sparsity0", "cifar10-test", "mnist-test", "imdb-test"])
@pytest.mark.slow
def test_clean_real_labels_get_no_more_flags_than_the_joint_counts(name):
    result = run(*load_real(name), method="posterior")
    assert result.n_issues <= result.confident_joint.sum() - result.confident_joint.trace()


MOSTLY_WRONG = pytest.mark.xfail(
    reason="a model that is wrong on most rows gets more flags than rows that it disagrees on: see docs/quality.md",
    raises=AssertionError,
    strict=True,
)


@pytest.mark.parametrize(
    ("n_classes", "spread"),
    [(2, 0.3), (2, 0.5), (2, 1.0), pytest.param(10, 0.3, marks=MOSTLY_WRONG), (10, 0.5), (10, 1.0)],
)
def test_clean_labels_and_a_weak_model(n_classes, spread):
    labels, probs, _ = noisy_sets.trained(
        lambda: noisy_sets.blobs(4000, n_classes, spread), "discriminant", "uniform", 0
    )
    assert run(labels, probs, method="posterior").n_issues <= (probs.argmax(axis=1) != labels).sum()


@pytest.mark.parametrize("fraction", [0.25, 0.5])
def test_frac_noise_keeps_that_share_of_the_worst(fraction):
    labels, probs, _ = planted(3000, 4)
    whole, part = (run(labels, probs, method="posterior", frac_noise=each) for each in (1.0, fraction))
    assert part.issues.equals(whole.issues[: int(whole.n_issues * fraction)])

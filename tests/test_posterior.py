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
    scores, suggested = oracle.posterior(labels, probs, result.confident_joint)
    rows = result.issues["row"].to_numpy()
    ours = cl_fast.rank.get_label_quality_scores(labels, probs, method="posterior")
    np.testing.assert_allclose(ours, scores, rtol=1e-4)
    assert np.array_equal(result.issues["score"], ours[rows])
    assert np.array_equal(result.issues["suggested_label"], suggested[rows])
    assert np.array_equal(result.issues["suggested_prob"], probs[rows, suggested[rows]])


@pytest.mark.slow
def test_it_beats_both_rules_on_the_real_sets():
    scores = []
    for name in noisy_sets.REAL:
        labels, probs, truth = load_real(name, ("labels", "pred_probs", "true_labels"))
        wrong = labels != truth
        scores.append(f1(run(labels, probs, method="posterior").mask, wrong))
        assert scores[-1] >= max(f1(run(labels, probs).mask, wrong), f1(probs.argmax(axis=1) != labels, wrong))
        ours, plain = (
            cl_fast.rank.get_label_quality_scores(labels, probs, method=m) for m in ("posterior", "self_confidence")
        )
        assert metrics.average_precision_score(wrong, -ours) >= metrics.average_precision_score(wrong, -plain)
    assert np.mean(scores) >= 83


@pytest.mark.parametrize("name", ["cifar10-noise0-sparsity0", "cifar10-test", "mnist-test", "imdb-test"])
@pytest.mark.slow
def test_clean_real_labels(name):
    labels, probs = load_real(name)
    assert run(labels, probs, method="posterior").n_issues <= (probs.argmax(axis=1) != labels).sum()


@pytest.mark.parametrize("spread", [0.3, 0.5, 1.0])
@pytest.mark.parametrize("n_classes", [2, 10])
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

"""Simulated reviews of 300 rows, with the true labels as the reviewer."""

import noisy_sets
import numpy as np
from scipy.stats import binomtest

import cl_fast

N_REVIEWED = 300
SHARES = "error rate", "precision", "recall"


def f1(mask, wrong):
    return 200 * (mask & wrong).sum() / (mask.sum() + wrong.sum())


def counts(mask, wrong):
    """The part and the whole of each share."""
    found = int((mask & wrong).sum())
    return (int(wrong.sum()), len(wrong)), (found, int(mask.sum())), (found, int(wrong.sum()))


def uniform_width(part, whole):
    """Of Wilson's interval."""
    return np.diff(binomtest(part, whole).proportion_ci(method="wilson"))[0] if whole else 1.0


def review(labels, probs, wrong, seed, folder, method):
    result = cl_fast.audit(
        labels, probs, method=method, spot_check=N_REVIEWED, seed=seed, scores=True, check_alignment=False
    )
    lines = (f"{row},{'drop' if wrong[row] else 'keep'}\n" for row in result.spot_check["row"].to_pylist())
    (folder / "decisions.csv").write_text("row,verdict\n" + "".join(lines))
    measured = result.measure(folder / "decisions.csv")
    uniform = np.random.default_rng(seed).choice(len(labels), N_REVIEWED, replace=False)
    run = {}
    for name, interval, (part, whole), sampled in zip(
        SHARES, measured, counts(result.mask, wrong), counts(result.mask[uniform], wrong[uniform]), strict=False
    ):
        run[f"{name}: covered"] = 100 * (interval.low <= part / whole <= interval.high)
        run[f"{name}: width"] = 100 * (1 if np.isnan(interval.low) else interval.high - interval.low)
        run[f"{name}: uniform"] = 100 * uniform_width(*sampled)
    at_cut = result.mask if measured.cut is None else result.scores <= measured.cut
    return run | {"F1": f1(result.mask, wrong), "F1 at the cut": f1(at_cut, wrong)}


def test_simulated_reviews(full, folder, record):
    for method in ("prune_by_noise_rate", "posterior"):
        means = {}
        for name in noisy_sets.TEN + noisy_sets.EIGHT:
            labels, probs, truth = noisy_sets.real(name)
            runs = [review(labels, probs, labels != truth, seed, folder, method) for seed in range(200 if full else 10)]
            means[name] = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
        means["mean"] = {key: np.mean([each[key] for each in means.values()]) for key in runs[0]}
        for name, values in means.items():
            record(
                f"Reviews after {method}, in percent",
                {"set": name} | {key: f"{value:.1f}" for key, value in values.items()},
            )

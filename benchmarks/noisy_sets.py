"""Data sets with known true labels: the real ones, and generated ones whose models were trained on the noisy labels."""

import os
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from cl_fast._synthetic import planted

DATA = Path(os.environ.get("CL_FAST_DATA", Path(__file__).parents[2] / "shared" / "data"))
EVAL = DATA.parent / "eval"
EIGHT = [f"cifar10-noise{noise}-sparsity{sparsity}" for noise in (20, 40, 70) for sparsity in (0, 60)]
EIGHT += ["cifar10n-aggregate", "cifar10n-worst"]
TEN = ["agnews", "banking77-instance15", "banking77-similar20", "banking77-uniform10", "cifar10-swin", "cifar10h"]
TEN += ["conll", "labelme", "sentiment", "sms"]
MODELS = {
    "logistic": LogisticRegression(max_iter=100),
    "forest": RandomForestClassifier(60, random_state=0),
    "boosting": HistGradientBoostingClassifier(max_iter=40, random_state=0),
    "network": MLPClassifier(64, max_iter=30, learning_rate_init=0.005, random_state=0),
    "naive Bayes": GaussianNB(var_smoothing=0.05),
    "neighbours": KNeighborsClassifier(20),
    "discriminant": LinearDiscriminantAnalysis(),
}


def real(name):
    folder = (DATA if name in EIGHT else EVAL) / name
    if not folder.is_dir():
        pytest.skip(f"needs the real data in {folder}")
    return tuple(np.load(folder / f"{part}.npy") for part in ("labels", "pred_probs", "true_labels"))


def camvid_pixels():
    labels, probs, truth = real("camvid")
    return labels.ravel(), np.moveaxis(probs, 1, -1).reshape(labels.size, -1), truth.ravel()


def nlupp_pairs():
    """Each pair of a row and a tag as a row of one binary problem."""
    labels, probs, truth = (each.ravel() for each in real("nlupp"))
    return labels.astype(int), np.stack([1 - probs, probs], axis=1), truth.astype(int)


def retrained(name, model):
    """A real set's labels, with another model of its embeddings."""
    labels, _, truth = real(name)
    features = np.load(EVAL / name.split("-")[0] / "embeddings.npy").astype(np.float32)
    return labels, out_of_sample(model, features, labels), truth


def held_out():
    """Name -> a function that makes (labels, probabilities, true labels). No method was designed on these."""
    sets = {"camvid, as rows": camvid_pixels, "nlupp, as rows": nlupp_pairs}
    for name in ("banking77-instance15", "banking77-uniform10", "labelme", "sentiment", "sms"):
        sets |= {f"{name}, {model}": partial(retrained, name, model) for model in ("neighbours", "network")}
    return sets


def out_of_sample(model, features, labels, seed=0):
    with warnings.catch_warnings(action="ignore"):
        folds = KFold(4, shuffle=True, random_state=seed)
        return cross_val_predict(MODELS[model], features, labels, cv=folds, method="predict_proba")


@cache
def digits():
    features, truth = load_digits(return_X_y=True)
    return features / 16, truth


def blobs(n_rows, n_classes, spread, skew=1.0, seed=0):
    """Gaussian classes in 20 dimensions; the largest is `skew` times the smallest."""
    rng = np.random.default_rng(seed)
    prior = np.geomspace(skew, 1, n_classes)
    truth = rng.choice(n_classes, n_rows, p=prior / prior.sum())
    return spread * rng.standard_normal((n_classes, 20))[truth] + rng.standard_normal((n_rows, 20)), truth


def corrupt(features, truth, kind, rate, rng):
    """Noise that is `uniform`, goes to the next two classes (`paired`), or takes the nearest other class (`hard`)."""
    n_classes = truth.max() + 1
    if kind == "hard":
        centres = np.stack([features[truth == label].mean(axis=0) for label in range(n_classes)])
        distances = (centres**2).sum(axis=1) - 2 * features @ centres.T
        own = distances[np.arange(len(truth)), truth].copy()
        distances[np.arange(len(truth)), truth] = np.inf
        ease = distances.min(axis=1) - own
        ease = ease + ease.std() * rng.standard_normal(len(truth))
        return np.where(ease < np.quantile(ease, rate), distances.argmin(axis=1), truth)
    reach = n_classes - 1 if kind == "uniform" else min(2, n_classes - 1)
    return (truth + (rng.random(len(truth)) < rate) * rng.integers(1, reach + 1, len(truth))) % n_classes


def trained(data, model, kind, rate, power=1.0, seed=0):
    """Out-of-sample probabilities; a `power` above 1 makes them over-confident."""
    features, truth = data()
    labels = corrupt(features, truth, kind, rate, np.random.default_rng([seed, 1]))
    probs = out_of_sample(model, features, labels, seed) ** power
    return labels, probs / probs.sum(axis=1, keepdims=True), truth


def generated(seed):
    """Name -> a function that makes (labels, probabilities, true labels)."""
    data = {
        "digits": digits,
        "2 classes": partial(blobs, 8000, 2, 0.55, seed=seed),
        "2 classes 9:1": partial(blobs, 8000, 2, 0.55, 9, seed=seed),
        "10 classes": partial(blobs, 8000, 10, 0.7, seed=seed),
        "10 classes 30:1": partial(blobs, 8000, 10, 0.8, 30, seed=seed),
        "100 classes": partial(blobs, 20_000, 100, 1.0, seed=seed),
        "1,000 classes": partial(blobs, 50_000, 1000, 1.3, seed=seed),
    }
    recipes = [
        *(("digits", model, kind, rate, 1) for model in ("logistic", "forest", "naive Bayes")
          for kind, rate in (("uniform", 0.2), ("paired", 0.4))),
        ("digits", "neighbours", "hard", 0.15, 1),
        ("digits", "forest", "uniform", 0.05, 1),
        ("2 classes", "logistic", "uniform", 0.1, 1),
        ("2 classes", "boosting", "uniform", 0.3, 1),
        ("2 classes", "network", "hard", 0.1, 1),
        ("2 classes 9:1", "boosting", "uniform", 0.15, 1),
        *(("10 classes", "network", "paired", 0.2, power) for power in (0.4, 1, 3)),
        ("10 classes", "forest", "uniform", 0.3, 1),
        ("10 classes", "logistic", "uniform", 0.03, 1),
        ("10 classes", "logistic", "hard", 0.2, 1),
        ("10 classes 30:1", "logistic", "uniform", 0.2, 1),
        ("10 classes 30:1", "network", "paired", 0.2, 1),
        ("100 classes", "logistic", "uniform", 0.2, 1),
        ("100 classes", "network", "paired", 0.3, 1),
        ("100 classes", "neighbours", "hard", 0.15, 1),
        ("1,000 classes", "discriminant", "paired", 0.2, 1),
        ("1,000 classes", "neighbours", "uniform", 0.1, 1),
        ("digits", "logistic", "uniform", 0, 1),
        ("100 classes", "logistic", "uniform", 0, 1),
    ]  # fmt: skip
    sets = {}
    for name, model, kind, rate, power in recipes:
        noise = f"{rate:.0%} {kind}" if rate else "clean"
        tempered = "" if power == 1 else ", over-confident" if power > 1 else ", under-confident"
        sets[f"{name}, {model}{tempered}, {noise}"] = partial(trained, data[name], model, kind, rate, power, seed)
    for n_classes in (2, 10, 1000):
        sets[f"{n_classes:,} classes, planted"] = partial(planted, 30_000, n_classes, seed=seed)
    return sets

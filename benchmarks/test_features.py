"""Audits from features: their speed, their memory, and their flags beside those of tuned logistic regression."""

import numpy as np
import pytest
from cleanlab.classification import CleanLearning
from measure import against, best, cold_read_time, in_cli, peak_against_bound, seconds
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import StandardScaler
from support import EVAL, f1, load_real, outside

import cl_fast
from cl_fast._synthetic import planted, planted_features

pytestmark = pytest.mark.filterwarnings("ignore")
REAL = ["banking77-instance15", "banking77-similar20", "sms", "banking77-uniform10", "labelme", "sentiment"]


def banking_like(n_rows, n_classes):
    """Real embeddings of one kind take logistic regression far more steps than round clouds do."""
    [labels] = load_real("banking77-uniform10", ["labels"])
    real, rng = np.load(outside(EVAL / "banking77") / "embeddings.npy").astype(np.float32), np.random.default_rng(0)
    rows, is_turned = rng.integers(len(real), size=n_rows), rng.random(n_rows) < 0.5
    features = real[rows] + rng.standard_normal((n_rows, 384), np.float32) / 50
    features[is_turned] = features[is_turned, ::-1]  # which makes 77 more classes
    return (labels[rows] + 77 * is_turned) % n_classes, features


def test_beside_cleanlab(rows, timed, record):
    labels, features = banking_like(rows(100_000), 150)
    ours = timed(lambda: cl_fast.audit(labels, features=features))
    theirs = seconds(lambda: CleanLearning(LogisticRegression(max_iter=1000)).find_label_issues(features, labels))
    row = {"input": f"{len(labels):,} x 384 x 150", "cl_fast s": ours, "cleanlab s": theirs}
    record("Features, beside CleanLearning", row | {"times faster": against(theirs / ours, least=50)})


@pytest.mark.parametrize("shape", [(1_000_000, 768, 1000), (2_000_000, 128, 2), (100_000, 4096, 100)], ids=str)
def test_beside_one_product(shape, rows, timed, record):
    labels, features, _ = planted_features(rows(shape[0]), *shape[1:])
    weights, step = np.ones(shape[1:], np.float32), 20_000
    product = best(lambda: [len(features[at : at + step] @ weights) for at in range(0, len(labels), step)], False)
    ours = timed(lambda: cl_fast.audit(labels, features=features), rounds=2)
    ratio = against(ours / product, most=4) if shape[2] == 1000 else ours / product
    record("Features, beside one product", {"input": (len(labels), *shape[1:]), "s": ours, "products": ratio})


def test_from_disk(rows, folder, record):
    for index in range(rows(100, 100)):
        labels, features, _ = planted_features(200_000, 384, 150, seed=index)
        np.save(folder / f"labels-{index}.npy", labels)
        np.save(folder / f"embeddings-{index}.npy", features.astype(np.float16))
    in_cli("audit", "--labels", folder / "labels-0.npy", "--features", folder / "embeddings-0.npy")  # compiles
    read = cold_read_time(list(folder.glob("*.npy")))
    inputs = "--labels", folder / "labels-*.npy", "--features", folder / "embeddings-*.npy"
    run = in_cli("audit", *inputs, "--out", folder / "out", "--json")
    row = {"input": f"{rows(100, 100) * 200_000:,} x 384 x 150, float16", "s": run["seconds"], "read s": read}
    record("Features from disk", row | {"GB written": run["written"] / 1e9, "peak MB": peak_against_bound(run)})


def test_ensemble(rows, timed, record):
    labels, probs, _ = planted(rows(5_000_000), 20)
    members = [probs, probs.copy(), probs.copy()]
    ours = timed(lambda: cl_fast.audit(labels, cl_fast.Ensemble(members)))
    in_numpy = best(lambda: cl_fast.audit(labels, np.mean(members, axis=0)))
    row = {"input": f"3 of {len(labels):,} x 20", "s": ours, "over NumPy's mean and an audit": ours / in_numpy}
    record("An ensemble", row | {"over one member": ours / best(lambda: cl_fast.audit(labels, probs))})


def compare(name, labels, features, truth, tuned, record):
    def scores(probs):
        result = cl_fast.audit(labels, probs, scores=True, check_alignment=False)
        return f1(result.mask, labels != truth), 100 * average_precision_score(labels != truth, -result.scores)

    ours = np.array([scores(cl_fast.out_of_sample_probs(labels, features, seed=seed)) for seed in range(3)])
    theirs, row = scores(tuned), {"set": name, "shape": f"{len(labels):,} x {features.shape[1]} x {tuned.shape[1]:,}"}
    row |= {"F1": ours[:, 0].mean(), "tuned F1": theirs[0], "worst gain": against(ours[:, 0].min() - theirs[0], -3)}
    record("Flags from features, over three seeds", row | {"AP": ours[:, 1].mean(), "tuned AP": theirs[1]})


@pytest.mark.parametrize("name", REAL)
def test_quality_on_real_sets(name, record):
    labels, tuned, truth = load_real(name, ("labels", "pred_probs", "true_labels"))
    compare(name, labels, np.load(EVAL / name.partition("-")[0] / "embeddings.npy"), truth, tuned, record)


def generated(n_rows, n_features, n_classes, **options):
    return datasets.make_classification(
        n_rows, n_features, n_classes=n_classes, n_clusters_per_class=1, flip_y=0, random_state=0, **options
    )


def with_tiny_classes():
    features, truth = datasets.load_digits(return_X_y=True)
    tiny = [np.flatnonzero(truth == digit)[:size] for digit, size in ((8, 1), (9, 2))]
    kept = np.concatenate([np.flatnonzero(truth < 8), *tiny])
    return features[kept], truth[kept]


def first_intents():
    [truth] = load_real("banking77-uniform10", ["true_labels"])
    return np.load(outside(EVAL / "banking77") / "embeddings.npy")[truth < 20].astype(np.float32), truth[truth < 20]


OTHERS = {
    "digits, with constant pixels": lambda: datasets.load_digits(return_X_y=True),
    "digits, with classes of 1 and 2 rows": with_tiny_classes,
    "breast cancer, unscaled": lambda: datasets.load_breast_cancer(return_X_y=True),
    "more features than rows": lambda: generated(600, 2000, 4, n_informative=20, n_redundant=1000, class_sep=2),
    "2 classes, 9:1": lambda: generated(20_000, 50, 2, n_informative=10, weights=[0.9], class_sep=1.5),
    "1,000 classes": lambda: generated(15_000, 64, 1000, n_informative=40, class_sep=3),
    "sorted by class": lambda: generated(30_000, 100, 20, n_informative=30, class_sep=2, shuffle=False),
    "wine, unscaled": lambda: datasets.load_wine(return_X_y=True),
    "Banking77's first 20 intents": first_intents,
    "5 classes, scales of 1 to 100": lambda: generated(8000, 40, 5, n_informative=12, class_sep=1.5, scale=None),
}


@pytest.mark.parametrize("name", OTHERS)
def test_quality_on_other_sets(name, record):
    """A tenth of the labels are drawn at random. Logistic regression gets scaled features, and the best of four C."""
    features, truth = OTHERS[name]()
    rng, scaled = np.random.default_rng(0), StandardScaler().fit_transform(features)
    labels = np.where(rng.random(len(truth)) < 0.1, rng.permutation(truth), truth)
    if "sorted" in name:
        labels, features, scaled, truth = (each[labels.argsort()] for each in (labels, features, scaled, truth))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    models = (LogisticRegression(C=strength) for strength in (0.001, 0.01, 0.1, 1))
    tried = (cross_val_predict(model, scaled, labels, cv=folds, method="predict_proba") for model in models)
    compare(name, labels, features, truth, min(tried, key=lambda probs: log_loss(labels, probs)), record)

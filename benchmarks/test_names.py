"""Each of cleanlab's functions beside ours."""

from functools import lru_cache, partial
from operator import attrgetter

import cleanlab
import cleanlab.experimental.label_issues_batched
import numpy as np
import pytest
from measure import best, data, read_time, shape
from sklearn.naive_bayes import GaussianNB

import cl_fast

SHAPES = [(10_000, 10), (10_000_000, 10), (400_000, 1000)]
BOTH, QUIET = ("labels", "probs"), {"verbose": False}
CALLS = [
    *(
        (f"count.{name}", BOTH, {})
        for name in ("get_confident_thresholds", "compute_confident_joint", "estimate_joint")
    ),
    ("count.calibrate_confident_joint", ("joint", "labels"), {}),
    ("count.estimate_latent", ("joint", "labels"), {}),
    ("count.num_label_issues", BOTH, {}),
    ("count.estimate_py_and_noise_matrices_from_probabilities", BOTH, {}),
    ("filter.find_label_issues", BOTH, {"return_indices_ranked_by": "normalized_margin"}),
    ("filter.find_predicted_neq_given", BOTH, {}),
    ("filter.find_label_issues_using_argmax_confusion_matrix", BOTH, {}),
    ("rank.get_label_quality_scores", BOTH, {}),
    ("rank.get_label_quality_scores", BOTH, {"method": "normalized_margin", "adjust_pred_probs": True}),
    *(
        (f"rank.get_{name}_for_each_label", BOTH, {})
        for name in ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
    ),
    ("rank.get_label_quality_ensemble_scores", ("labels", "models"), QUIET),
    ("rank.order_label_issues", ("mask", *BOTH), {}),
    ("rank.find_top_issues", ("scores",), {}),
    ("dataset.rank_classes_by_label_quality", BOTH, {}),
    ("dataset.find_overlapping_classes", BOTH, {}),
    ("dataset.overall_label_health_score", BOTH, QUIET),
    ("dataset.health_summary", BOTH, QUIET),
    ("experimental.label_issues_batched.find_label_issues_batched", BOTH, QUIET),
]
TABLE = "Times faster than cleanlab (and in brackets, time over one read of the input)"


@lru_cache(len(SHAPES))
def inputs(n_rows, n_classes):
    labels, probs = data(n_rows, n_classes)
    return {
        "labels": labels,
        "probs": probs,
        "models": [probs, probs],
        "joint": cl_fast.count.compute_confident_joint(labels, probs, calibrate=False),
        "mask": cl_fast.filter.find_label_issues(labels, probs),
        "scores": cl_fast.rank.get_label_quality_scores(labels, probs),
    }


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "arguments", "options"), CALLS, ids=[f"{index}-{call[0]}" for index, call in enumerate(CALLS)]
)
def test_function(name, arguments, options, rows, timed, record):
    row = {
        "function": name.rpartition(".")[2] + "".join(f", {key}" for key in options if key not in ("verbose", "method"))
    }
    for index, (n_rows, n_classes) in enumerate(SHAPES):
        values = [inputs(rows(n_rows), n_classes)[argument] for argument in arguments]
        ours, theirs = (partial(attrgetter(name)(package), *values, **options) for package in (cl_fast, cleanlab))
        time = (timed if index == 1 else best)(ours)
        gain = best(theirs, compiles=False) / time
        reads = time / read_time(
            *(array for value in values for array in (value if isinstance(value, list) else [value]))
        )
        met = gain >= 15 or reads <= 1.5 if index else gain >= 1
        row[shape(rows(n_rows), n_classes)] = f"{gain:.3g}{f' ({reads:.2g})' * bool(index)}{' MISSED' * (not met)}"
    record(TABLE, row)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    [
        "estimate_cv_predicted_probabilities",
        "estimate_confident_joint_and_cv_pred_proba",
        "estimate_py_noise_matrices_and_cv_pred_proba",
        "estimate_noise_matrices",
        "CleanLearning",
    ],
)
def test_with_a_model(name, rows, timed, record):
    """Both sides spend most of their time in the model, though this one is about the cheapest there is."""

    def call(package, features, labels):
        if name == "CleanLearning":
            return package.classification.CleanLearning(GaussianNB(), seed=0).fit(features, labels)
        return getattr(package.count, name)(features, labels, GaussianNB(), seed=0)

    row = {"function": name}
    for index, (n_rows, n_classes) in enumerate([SHAPES[0], (rows(1_000_000), 10), (rows(40_000, 2), 1000)]):
        labels, probs = data(n_rows, n_classes)
        features = np.stack([probs.argmax(axis=1), probs.max(axis=1)], axis=1)
        ours, theirs = (partial(call, package, features, labels) for package in (cl_fast, cleanlab))
        row[shape(n_rows, n_classes)] = best(theirs, compiles=False) / (best(ours) if index else timed(ours))
    record("Times faster than cleanlab, with naive Bayes on two features", row)

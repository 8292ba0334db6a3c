"""Each function against cleanlab's: values, dtypes, shapes and column names."""

import inspect
from functools import partial
from operator import attrgetter

import numpy as np
import pytest
from support import load_real

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted

cleanlab = pytest.importorskip("cleanlab", reason="needs the extra 'test'")
pd = pytest.importorskip("pandas")
batched = pytest.importorskip("cleanlab.experimental.label_issues_batched")
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module", params=["real", "binary", "wide", "float32"])
def data(request):
    if request.param == "real":
        labels, probs = load_real("cifar10-test")
        return labels.astype(int), probs
    shape = {"binary": (3000, 2, np.float64), "wide": (20_000, 40, np.float64), "float32": (3000, 7, np.float32)}
    return planted(*shape[request.param], seed=1)[:2]


@pytest.fixture(autouse=True)
def same_ties(monkeypatch):
    """Gives cleanlab our rules for ties; test_parity.py checks that calibration differs in nothing else."""
    monkeypatch.setattr(np, "argsort", partial(np.argsort, kind="stable"))
    monkeypatch.setattr(cleanlab.count, "calibrate_confident_joint", cl_fast.count.calibrate_confident_joint)


def assert_alike(ours, theirs, tolerance):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        ours, theirs = tuple(ours.values()), tuple(theirs.values())
    assert type(ours) is type(theirs)
    if isinstance(theirs, tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair, tolerance)
    elif isinstance(theirs, pd.DataFrame):
        np.testing.assert_allclose(ours.iloc[:, -1], theirs.iloc[:, -1], atol=1e-12)
        keys = [name for name in theirs if "Index" in name]
        pd.testing.assert_frame_equal(*(frame.sort_values(keys, ignore_index=True) for frame in (ours, theirs)))
    else:
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)


def compare(name, *arguments, **options):
    ours, theirs = (attrgetter(name)(package)(*arguments, **options) for package in (cl_fast, cleanlab))
    arrays = [each[0] if isinstance(each, list) else each for each in arguments]
    narrow = any(getattr(each, "dtype", None) == np.float32 for each in arrays)
    assert_alike(ours, theirs, 1e-5 if narrow else 1e-9)


SCORES = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")
CALLS = [
    ("count.get_confident_thresholds", {}),
    ("count.compute_confident_joint", {}),
    ("count.compute_confident_joint", {"calibrate": False, "return_indices_of_off_diagonals": True}),
    ("count.estimate_joint", {}),
    ("count.num_label_issues", {}),
    ("count.num_label_issues", {"estimation_method": "off_diagonal_calibrated"}),
    ("count.estimate_py_and_noise_matrices_from_probabilities", {}),
    (
        "count.estimate_py_and_noise_matrices_from_probabilities",
        {"converge_latent_estimates": False, "calibrate": False},
    ),
    ("filter.find_label_issues", {"n_jobs": 1}),
    *(("filter.find_label_issues", {"n_jobs": 1, "return_indices_ranked_by": score}) for score in SCORES),
    ("filter.find_predicted_neq_given", {}),
    ("filter.find_label_issues_using_argmax_confusion_matrix", {}),
    ("filter.find_label_issues_using_argmax_confusion_matrix", {"calibrate": False, "filter_by": "prune_by_class"}),
    *(("rank.get_label_quality_scores", {"method": score, "adjust_pred_probs": True}) for score in SCORES[:2]),
    *(("rank.get_label_quality_scores", {"method": score}) for score in SCORES[:2]),
    *((f"rank.get_{score}_for_each_label", {}) for score in SCORES[:2]),
    ("dataset.rank_classes_by_label_quality", {}),
    ("dataset.find_overlapping_classes", {}),
    ("dataset.find_overlapping_classes", {"asymmetric": True}),
    ("dataset.overall_label_health_score", {}),
    ("dataset.health_summary", {}),
]


@pytest.mark.parametrize(("name", "options"), CALLS, ids=str)
def test_from_labels_and_probabilities(name, options, data):
    compare(name, *data, **options)


def test_entropy_differs_only_for_certain_rows(data):
    labels, probs = data
    ours = cl_fast.rank.get_confidence_weighted_entropy_for_each_label(labels, probs)
    theirs = cleanlab.rank.get_confidence_weighted_entropy_for_each_label(labels, probs.astype(np.float64))
    certain = cleanlab.internal.label_quality_utils.get_normalized_entropy(probs.astype(np.float64)) < 1e-6
    np.testing.assert_allclose(ours[~certain], theirs[~certain], rtol=1e-6, strict=True)
    assert cl_fast.rank.get_label_quality_scores([0, 0], np.eye(2), method=SCORES[2]).tolist() == [1, 0]


def test_from_a_joint(data):
    labels, probs = data
    counted = cleanlab.count.compute_confident_joint(labels, probs, calibrate=False)
    names = [f"class {index}" for index in range(len(counted))]
    joint = cl_fast.count.calibrate_confident_joint(counted, labels)
    assert np.array_equal(joint, cl_fast.audit(labels, probs).confident_joint)
    compare("count.compute_confident_joint", labels, probs, thresholds=np.linspace(0.3, 0.9, len(joint)))
    compare("count.estimate_joint", labels, probs, confident_joint=counted)
    compare("count.num_label_issues", labels, probs, confident_joint=counted, estimation_method="off_diagonal_custom")
    compare("filter.find_label_issues", labels, probs, confident_joint=counted, n_jobs=1)
    for py_method in ("cnt", "eqn", "marginal", "marginal_ps"):
        for converge in (False, True):
            compare("count.estimate_latent", counted, labels, py_method=py_method, converge_latent_estimates=converge)
    compare("dataset.health_summary", labels, probs, class_names=names)
    compare("dataset.health_summary", labels, confident_joint=joint)
    compare("dataset.find_overlapping_classes", confident_joint=joint, class_names=names)
    compare("dataset.rank_classes_by_label_quality", joint=joint / joint.sum(), num_examples=len(labels))
    compare("dataset.overall_label_health_score", joint=joint / joint.sum(), num_examples=len(labels))


def test_a_given_joint_is_scaled_to_the_rows_that_take_part():
    labels, probs, _ = planted(3000, 3)
    joint = cl_fast.count.compute_confident_joint(labels[:1500], probs[:1500])
    errors, probs[1500:] = 1500 - joint.trace(), np.nan
    custom = {"confident_joint": joint, "estimation_method": "off_diagonal_custom"}
    assert cl_fast.count.num_label_issues(labels, probs, on_invalid="skip", **custom) == errors
    labels[1500:] = -1
    ranked = cl_fast.dataset.rank_classes_by_label_quality(labels, confident_joint=joint, ignore_label=-1)
    assert ranked["Label Issues"].sum() == errors


def test_absent_classes():
    labels, probs, _ = planted(3000, 7, np.float64)
    labels[labels == 3] = 4
    for name in (
        "count.get_confident_thresholds",
        "count.estimate_py_and_noise_matrices_from_probabilities",
        "dataset.health_summary",
    ):
        compare(name, labels, probs)


@pytest.mark.parametrize("weighting", ["uniform", "accuracy", "log_loss_search", "custom"])
def test_ensemble(weighting, data):
    labels, probs = data
    other = np.roll(probs, 1, axis=0) / 2 + probs / 2
    options = {
        "weight_ensemble_members_by": weighting,
        "custom_weights": np.array([0.3, 0.7]) if weighting == "custom" else None,
    }
    compare("rank.get_label_quality_ensemble_scores", labels, [probs, other], method=SCORES[1], **options)


def test_ordering(data):
    labels, probs = data
    mask, scores = probs.argmax(axis=1) != labels, np.random.default_rng(0).random(5000)
    compare("rank.order_label_issues", mask, labels, probs)
    compare(
        "rank.order_label_issues",
        mask,
        labels,
        probs.astype(float),
        rank_by=SCORES[1],
        rank_by_kwargs={"adjust_pred_probs": True},
    )
    for top in (10, 0, 3000, 9000, None):
        compare("rank.find_top_issues", scores, top=top)


@pytest.mark.parametrize("method", ["prune_by_noise_rate", "prune_by_class"])
def test_num_to_remove_per_class_is_exact(method):
    labels, probs, _ = planted(3000, 3)
    mask = cl_fast.filter.find_label_issues(labels, probs, filter_by=method, num_to_remove_per_class=[3, 0, 20])
    assert np.bincount(labels[mask]).tolist() == [3, 0, 20]


def test_batched_gives_the_default_methods_answer(data, tmp_path):
    labels, probs = data
    files = {"labels_file": str(tmp_path / "labels.npy"), "pred_probs_file": str(tmp_path / "probs.npy")}
    np.save(files["labels_file"], labels)
    np.save(files["pred_probs_file"], probs)
    ours = partial(cl_fast.experimental.label_issues_batched.find_label_issues_batched, **files)
    assert_alike(
        ours(), cleanlab.filter.find_label_issues(labels, probs, return_indices_ranked_by=SCORES[0], n_jobs=1), 0
    )
    assert_alike(ours(return_mask=True), cleanlab.filter.find_label_issues(labels, probs, n_jobs=1), 0)
    theirs = batched.find_label_issues_batched(**files, verbose=False)
    nearest = ours(filter_by="low_self_confidence")
    assert nearest.dtype == theirs.dtype
    assert np.isin(theirs, nearest).all()


@pytest.mark.parametrize(
    "name",
    [
        "estimate_cv_predicted_probabilities",
        "estimate_confident_joint_and_cv_pred_proba",
        "estimate_py_noise_matrices_and_cv_pred_proba",
        "estimate_noise_matrices",
    ],
)
def test_cross_validation(name):
    from sklearn.datasets import load_iris

    features, labels = load_iris(return_X_y=True)
    labels[::9], labels[4] = 1, 3  # errors, and a class of one row
    compare(f"count.{name}", features, labels, seed=0, cv_n_folds=3)


@pytest.mark.parametrize("module", ["count", "filter", "rank", "dataset", "experimental.label_issues_batched"])
def test_signatures(module):
    ours, theirs = (attrgetter(module)(package) for package in (cl_fast, cleanlab))
    for name, function in inspect.getmembers(theirs, inspect.isfunction):
        if function.__module__ == theirs.__name__ and not name.startswith("_") and name != "split_arr":
            mine = inspect.signature(getattr(ours, name)).parameters
            if "folds" in mine:
                mine = {**inspect.signature(ours.estimate_cv_predicted_probabilities).parameters, **mine}
            for parameter in inspect.signature(function).parameters.values():
                assert mine[parameter.name].kind == parameter.kind
                if isinstance(parameter.default, str | int | float) and parameter.name != "n_jobs":
                    assert mine[parameter.name].default == parameter.default


def test_functions_take_what_audit_takes():
    from scipy.sparse import csr_array

    labels, probs, _ = planted(2000, 30, np.float64)
    probs[probs < 0.02], names = 0, [f"c{index}" for index in range(30)]
    for name, options in [*CALLS, ("rank.get_label_quality_scores", {"method": SCORES[2]})]:
        if not name.startswith("dataset"):
            function = partial(attrgetter(name)(cl_fast), **options)
            assert_alike(
                function(np.array(names)[labels], csr_array(probs), class_names=names), function(labels, probs), 0
            )


@pytest.mark.parametrize(("name", "options"), CALLS, ids=str)
def test_bad_input_is_refused(name, options):
    labels, probs, _ = planted(200, 3)
    function = partial(attrgetter(name)(cl_fast), **options)
    with pytest.raises(InputError, match="several labels"):
        function([[0, 1], [2]], probs[:2])
    with pytest.raises(InputError, match="not among"):
        function(labels - 1, probs)
    probs[7] = np.nan
    with pytest.raises(InputError, match="NaN"):
        function(labels, probs)


def test_one_number_to_remove_from_every_class():
    labels, probs, _ = planted(600, 3)
    one, each = (cl_fast.filter.find_label_issues(labels, probs, num_to_remove_per_class=n) for n in (4, [4, 4, 4]))
    assert np.array_equal(one, each)
    assert 8 < one.sum() <= 12

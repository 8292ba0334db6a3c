"""cleanlab's names for tags, tokens and pixels, against cleanlab. The values have no ties."""

import inspect
from importlib import import_module

import numpy as np
import pytest
from support import lib

import cl_fast
from cl_fast._synthetic import planted, planted_images, planted_tags

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]  # they take the kernels of float64

TAGS, TAG_PROBS, _ = planted_tags(900, 6, dtype=np.float64, noise=0.2)
TAGGED = [np.flatnonzero(row).tolist() for row in TAGS], TAG_PROBS
ENDS = np.random.default_rng(0).integers(1, 20, 80).cumsum()
LABELS, PROBS, _ = planted(ENDS[-1], 4, np.float64)
SENTENCES = [each.tolist() for each in np.split(LABELS, ENDS[:-1])], np.split(PROBS, ENDS[:-1])
IMAGES = planted_images(5, 5, 16, 24, np.float64)[:2]
IMAGES[0][IMAGES[0] == 4] = 0  # a class without pixels
JOINTS = np.tile([[700, 19], [31, 150]], (6, 1, 1))


def both(name):
    lib("cleanlab")
    module, _, function = name.rpartition(".")
    return [getattr(import_module(f"{package}.{module}"), function) for package in ("cl_fast", "cleanlab")]


def assert_alike(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        assert_alike(list(ours.values()), list(theirs.values()))
    elif hasattr(theirs, "columns"):  # rows that tie may come in another order
        assert list(ours.columns) == list(theirs.columns)
        ours, theirs = (each.sort_values(list(each.columns[:3])).reset_index(drop=True) for each in (ours, theirs))
        lib("pandas").testing.assert_frame_equal(ours, theirs, check_dtype=False, atol=1e-9)
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    else:
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), atol=1e-9)


PRUNINGS = [{}, {"frac_noise": 0.5}, {"min_examples_per_class": 100}, {"confident_joint": JOINTS}]
PRUNINGS += [{"filter_by": name} for name in ("prune_by_class", "both", "confident_learning", "predicted_neq_given")]
PRUNINGS += [{"filter_by": name} for name in ("low_self_confidence", "low_normalized_margin")]
PRUNINGS += [{"return_indices_ranked_by": name} for name in ("self_confidence", "confidence_weighted_entropy")]
PRUNINGS += [{"return_indices_ranked_by": "normalized_margin", "rank_by_kwargs": {"adjust_pred_probs": True}}]
AGGREGATORS = [{"method": "softmin", "temperature": 0.3}, {"method": "exponential_moving_average"}, {"method": np.min}]
NAMED = {"class_names": list("abcdef")}
CALLS = {
    "multilabel_classification.filter.find_label_issues": (TAGGED, [{"n_jobs": 1, **each} for each in PRUNINGS]),
    "multilabel_classification.filter.find_multilabel_issues_per_class": (
        TAGGED,
        [{"n_jobs": 1, **each} for each in PRUNINGS],
    ),
    "multilabel_classification.rank.get_label_quality_scores": (
        TAGGED,
        [{}, {"adjust_pred_probs": True}, *({"aggregator_kwargs": each} for each in AGGREGATORS)],
    ),
    "multilabel_classification.rank.get_label_quality_scores_per_class": (
        TAGGED,
        [{}, {"method": "normalized_margin"}],
    ),
    "multilabel_classification.dataset.common_multilabel_issues": (TAGGED, [{}, NAMED]),
    "multilabel_classification.dataset.rank_classes_by_multilabel_quality": (TAGGED, [{}, NAMED]),
    "multilabel_classification.dataset.overall_multilabel_health_score": (TAGGED, [{}, {"confident_joint": JOINTS}]),
    "multilabel_classification.dataset.multilabel_health_summary": (TAGGED, [NAMED]),
    "filter.find_label_issues": (TAGGED, [{"multi_label": True, "n_jobs": 1}]),
    "filter.find_predicted_neq_given": (TAGGED, [{"multi_label": True}]),
    "count.get_confident_thresholds": (TAGGED, [{"multi_label": True}]),
    "count.num_label_issues": (TAGGED, [{"multi_label": True}]),
    "count.estimate_joint": (TAGGED, [{"multi_label": True}, {"multi_label": True, "confident_joint": JOINTS}]),
    "count.calibrate_confident_joint": ((JOINTS, TAGGED[0]), [{"multi_label": True}]),
    "count.compute_confident_joint": (
        TAGGED,
        [
            {"multi_label": True, **each}
            for each in ({}, {"calibrate": False, "return_indices_of_off_diagonals": True}, {"thresholds": [0.7, 0.6]})
        ],
    ),
    "token_classification.filter.find_label_issues": (
        SENTENCES,
        [
            {"n_jobs": 1, "filter_by": "confident_learning"},
            {"n_jobs": 1, "return_indices_ranked_by": "normalized_margin", "filter_by": "low_self_confidence"},
        ],
    ),
    "token_classification.rank.get_label_quality_scores": (
        SENTENCES,
        [
            {},
            {"token_score_method": "normalized_margin", "sentence_score_method": "softmin"},
            {"sentence_score_method": "softmin", "sentence_score_kwargs": {"temperature": np.inf}},
        ],
    ),
    "segmentation.filter.find_label_issues": (IMAGES, [{"n_jobs": 1, "verbose": False}]),
    "segmentation.rank.get_label_quality_scores": (
        IMAGES,
        [{"n_jobs": 1, "verbose": False, **each} for each in ({}, {"temperature": 1}, {"method": "num_pixel_issues"})],
    ),
}


@pytest.mark.parametrize(("name", "options"), [(name, each) for name, (_, calls) in CALLS.items() for each in calls])
def test_results_are_cleanlabs(name, options):
    assert_alike(*(function(*CALLS[name][0], **options) for function in both(name)))


@pytest.mark.parametrize(
    "name", [*CALLS, *(f"{task}.rank.issues_from_scores" for task in ("token_classification", "segmentation"))]
)
def test_signatures_start_as_cleanlabs(name):
    ours, theirs = (inspect.signature(function).parameters for function in both(name))
    named = [(each.name, each.kind) for each in theirs.values() if each.kind != each.VAR_KEYWORD]
    assert [(each.name, each.kind) for each in ours.values()][: len(named)] == named


def test_issues_from_scores():
    words = [[f"w{at}" for at in range(len(each))] for each in SENTENCES[0]]
    ours, theirs = (
        rank(*SENTENCES, tokens=words) for rank in both("token_classification.rank.get_label_quality_scores")
    )
    assert all(mine.equals(other) for mine, other in zip(ours[1], theirs[1], strict=True))
    for token_scores in (None, theirs[1]):
        finders = both("token_classification.rank.issues_from_scores")
        assert_alike(*(find(theirs[0], token_scores=token_scores) for find in finders))
    assert finders[0](ours[0], token_scores=ours[1]) == finders[1](theirs[0], token_scores=theirs[1])
    image_scores, pixel_scores = cl_fast.segmentation.rank.get_label_quality_scores(*IMAGES)
    assert_alike(*(find(image_scores, pixel_scores, 0.3) for find in both("segmentation.rank.issues_from_scores")))
    assert cl_fast.segmentation.rank.issues_from_scores(np.array([0.5, 0.05, 0.9, 0.01])).tolist() == [3, 1]


def test_a_given_joint_is_calibrated_to_a_file_of_tags(tmp_path):
    np.save(tmp_path / "tags.npy", TAGS)
    ours, theirs = both("count.calibrate_confident_joint")
    expected = theirs(JOINTS, TAGGED[0], multi_label=True)
    assert np.array_equal(ours(JOINTS, str(tmp_path / "tags.npy"), multi_label=True), expected)

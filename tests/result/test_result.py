"""The result's parts agree."""

import numpy as np
import pytest
from support import METHODS

import cl_fast
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(3000, 4)


@pytest.fixture
def result():
    return cl_fast.audit(LABELS, PROBS, class_names=list("abcd"), ids=[f"x{row}" for row in range(3000)])


@pytest.mark.parametrize("method", METHODS)
def test_parts_agree(method):
    whole = cl_fast.audit(LABELS, PROBS, method=method)
    assert whole.n_issues == whole.mask.sum() == len(whole.issues) == sum(whole.classes["issues"].to_pylist())
    assert whole.mask[whole.issues["row"]].all()
    assert [row["row"] for row in whole.output.highlights.examples[:200]] == whole.issues["row"][:200].to_pylist()
    assert cl_fast.audit(LABELS, PROBS, method=method, top=25).issues.equals(whole.issues[:25])


def test_noise_estimates(result):
    joint = result.confident_joint
    assert np.array_equal(joint.sum(axis=1), np.bincount(LABELS))
    np.testing.assert_allclose(result.joint, joint / 3000)
    np.testing.assert_allclose(result.noise_matrix * result.prior, result.joint)
    np.testing.assert_allclose(result.inverse_noise_matrix * joint.sum(axis=1), joint.T)
    np.testing.assert_allclose(result.class_weights, 1 / result.noise_matrix.diagonal())
    pairs = result.class_pairs.to_pylist()
    assert [pair["count"] for pair in pairs] == sorted(joint[~np.eye(4, dtype=bool)], reverse=True)
    for pair in pairs:
        given, true = "abcd".index(pair["given_label"]), "abcd".index(pair["true_label"])
        assert (pair["count"], pair["reverse_count"]) == (joint[given, true], joint[true, given])


def test_likely_mistakes_are_noted():
    in_sample = cl_fast.audit(PROBS.argmax(axis=1), PROBS)
    assert "look the same as a model that saw these labels" in str(in_sample).splitlines()[1]
    assert "out of sample" not in str(cl_fast.audit(LABELS, PROBS, top=0))
    assert "out of sample" not in str(cl_fast.audit(LABELS, PROBS))
    assert "Most labels look wrong" in str(cl_fast.audit(LABELS[1:101], PROBS[:100], check_alignment=False))


def test_names_cannot_act_on_the_terminal():
    assert "\x1b" not in str(cl_fast.audit(LABELS, PROBS, class_names=[f"\x1b[2J{index}" for index in range(4)]))


def test_a_few_rows_carry_no_large_weight():
    labels, probs = LABELS.copy(), np.hstack([PROBS, np.random.default_rng(0).random((3000, 1)) / 100])
    labels[:12] = 4
    result = cl_fast.audit(labels, probs)
    assert 1 / result.noise_matrix[4, 4] > 10
    assert result.class_weights[4] <= 12**0.5
    assert result.classes["weight"].to_pylist() == result.class_weights.tolist()


@pytest.mark.parametrize("method", METHODS)
def test_every_rows_score(method, tmp_path):
    labels = np.where(np.arange(3000) % 50, LABELS, -1)
    result = cl_fast.audit(labels, PROBS, method=method, scores=True, ignore_label=-1)
    ranked = cl_fast.rank.get_label_quality_scores(
        labels, PROBS.astype(np.float64), method=result.settings["rank_by"], ignore_label=-1
    )
    assert np.array_equal(result.scores, ranked, equal_nan=True)
    assert np.array_equal(np.isnan(result.scores), labels < 0)
    assert np.array_equal(result.scores[result.issues["row"]], result.issues["score"])
    result.save(tmp_path)
    cl_fast.load(tmp_path).save(tmp_path)
    for saved in (cl_fast.load(tmp_path).scores, np.load(tmp_path / "scores.npy")):
        assert np.array_equal(saved, result.scores, equal_nan=True)


def test_scores_are_kept_only_when_asked_for(result, tmp_path):
    cl_fast.audit(LABELS, PROBS, scores=True).save(tmp_path)
    result.save(tmp_path)
    assert not (tmp_path / "scores.npy").exists()
    for each in (result, cl_fast.load(tmp_path)):
        with pytest.raises(cl_fast.InputError, match="scores=True"):
            each.scores  # noqa: B018

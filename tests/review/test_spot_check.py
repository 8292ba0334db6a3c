"""The spot check, and what it measures."""

import json

import numpy as np
import pytest
from support import cli

import cl_fast
from cl_fast import InputError
from tests.review.shown_rows import LABELS, NAMES, PLAIN, PROBS, TRUTH, WORST, audit, true_verdicts, written


@pytest.mark.parametrize("method", ["prune_by_noise_rate", "low_self_confidence", "posterior"])
def test_the_spot_check_is_seeded_and_scored_like_the_issues(method, shrink):
    result = audit(method=method, spot_check=200, scores=True)
    sample, rows = result.spot_check, result.spot_check["row"].to_numpy()
    assert len(set(rows)) == 200
    assert 40 < result.mask[rows].sum() < 120
    assert np.array_equal(sample["score"], result.scores[rows])
    issues = {each["row"]: each for each in result.issues.to_pylist()}
    assert all(issues.get(each["row"], each) == each for each in sample.to_pylist())
    assert abs(np.corrcoef(np.arange(200), result.mask[rows])[0, 1]) < 0.25
    assert not audit(method=method, spot_check=200, seed=1).spot_check.equals(sample)
    shrink(170)
    assert audit(method=method, spot_check=200).spot_check.equals(sample)


def test_a_spot_check_of_every_row_measures_the_truth(tmp_path):
    labels = np.where(np.arange(3000) % 10 == 0, -1, LABELS)
    result = cl_fast.audit(labels, PROBS, class_names=NAMES, ignore_label=-1, spot_check=5000, scores=True)
    assert len(result.spot_check) == 2700
    measured = result.measure(true_verdicts(tmp_path, result.spot_check["row"].to_pylist()))
    wrong = (labels != TRUTH) & (labels >= 0)
    found = (wrong & result.mask).sum()
    for interval, truth in zip(
        measured, (wrong.sum() / 2700, found / result.n_issues, found / wrong.sum()), strict=False
    ):
        assert interval == pytest.approx((truth,) * 3)

    def f1(mask):
        return (mask & wrong).sum() / (mask.sum() + wrong.sum())

    at_cut = cl_fast.audit(labels, PROBS, ignore_label=-1, max_score=measured.cut).mask
    assert np.array_equal(at_cut, result.scores <= measured.cut)
    assert f1(at_cut) == pytest.approx(max(f1(result.scores <= cut) for cut in result.scores))


def test_intervals_cover_the_truth(tmp_path):
    wrong, covered = LABELS != TRUTH, []
    found = (wrong & PLAIN.mask).sum()
    for seed in range(40):
        result = audit(spot_check=150, seed=seed)
        measured = result.measure(true_verdicts(tmp_path, result.spot_check["row"].to_pylist()))
        truths = wrong.mean(), found / PLAIN.n_issues, found / wrong.sum()
        covered.append([each.low <= truth <= each.high for each, truth in zip(measured, truths, strict=False)])
    assert np.mean(covered, axis=0).min() >= 0.85


def test_the_measured_rate_is_shown_and_saved(tmp_path):
    result = audit(id_col="key", spot_check=100)
    rows = result.spot_check["row"].to_pylist()
    assert result.summary["measured"] is None
    assert "as the model estimates" in str(result)
    with pytest.raises(InputError, match="Review 23 more rows"):
        result.measure(true_verdicts(tmp_path, rows[:10]))
    result.save(tmp_path / "before")
    file = true_verdicts(tmp_path, [*rows[:85], *WORST[:5]])
    measured = result.measure(file)
    result.save(tmp_path / "after")
    for each in (result, cl_fast.load(tmp_path / "after"), audit(id_col="key", spot_check=100, decisions=file)):
        assert str(measured) in str(each)
    assert json.loads(cli("measure", tmp_path / "before", "--decisions", file, "--json").stdout) == measured.plain
    with pytest.raises(InputError, match="no spot check"):
        PLAIN.measure(file)


def test_nothing_flagged_and_nothing_wrong(tmp_path):
    result = cl_fast.audit(TRUTH, np.eye(3)[TRUTH], spot_check=50)
    lines = "".join(f"{row},keep\n" for row in result.spot_check["row"].to_pylist())
    measured = result.measure(written(tmp_path, "row,verdict\n" + lines))
    assert (measured.error_rate.estimate, measured.cut, measured.plain["precision"]) == (0, None, None)
    assert 0.04 < measured.error_rate.high < 0.1

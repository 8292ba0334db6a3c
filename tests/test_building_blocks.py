"""The public accumulators, fed and merged in any order."""

import pickle
import random
from functools import reduce

import numpy as np
import pytest
from support import METHODS, tied

import cl_fast
from cl_fast import InputError, JointAccumulator, PercentileThresholds, Selector, ThresholdAccumulator
from cl_fast._synthetic import planted

LABELS, PROBS = tied(20_000, 6)
SPANS = [(0, 1), (1, 1), (1, 7000), (7000, 7500), (7500, 20_000)]


def mapped(blank, first_row=0):
    states = [
        pickle.loads(pickle.dumps(blank)).update(LABELS[start:stop], PROBS[start:stop], first_row=first_row + start)
        for start, stop in SPANS
    ]
    random.Random(0).shuffle(states)
    return reduce(lambda merged, state: merged.merge(pickle.loads(pickle.dumps(state))), states)


def finished(state, first_row=0):
    while not state.done:
        state = mapped(state, first_row)
        state.next_round()
    return pickle.loads(pickle.dumps(state.finish()))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("threshold", "first_row"), [("mean", 0), (90, 2**33)])
def test_blocks_give_the_audits_result(method, threshold, first_row):
    expected, sums = cl_fast.audit(LABELS, PROBS, method=method, threshold=threshold), mapped(ThresholdAccumulator(6))
    thresholds = sums.finish() if threshold == "mean" else finished(PercentileThresholds(sums, threshold), first_row)
    joint = mapped(JointAccumulator(thresholds)).finish()
    flagger = finished(Selector(joint, method=method), first_row)
    masks = [flagger.flag(LABELS[start:stop], PROBS[start:stop], first_row=first_row + start) for start, stop in SPANS]
    assert thresholds.tobytes() == expected.thresholds.tobytes()
    assert np.array_equal(joint.confident_joint, expected.confident_joint)
    assert np.array_equal(np.concatenate(masks), expected.mask)


def test_states_do_not_grow_with_the_rows():
    for n_rows in (30_000, 1_000_000):
        labels, probs, _ = planted(n_rows, 10)
        sums = ThresholdAccumulator(10).update(labels, probs)
        counts = JointAccumulator(sums.finish()).update(labels, probs)
        selector = Selector(counts.finish()).update(labels, probs)
        assert len(pickle.dumps(sums)) + len(pickle.dumps(counts)) < 5000
        assert len(pickle.dumps(selector)) < 2_000_000


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (ThresholdAccumulator(3), ThresholdAccumulator(4)),
        (ThresholdAccumulator(2), JointAccumulator([0.5, 0.5])),
        (JointAccumulator([0.5, 0.5]), JointAccumulator([0.5, 0.6])),
        (JointAccumulator([0.5, 0.5]), JointAccumulator([0.5, 0.5], "confident")),
    ],
)
def test_states_with_other_settings_do_not_merge(one, other):
    with pytest.raises(InputError, match="other classes, settings"):
        one.merge(other)


@pytest.mark.parametrize("settings", [{"frac_noise": 0.5}, {"method": "both"}, {"top": 5}, {"method": "posterior"}])
def test_selectors_with_other_settings_do_not_merge(settings):
    joint = JointAccumulator(np.full(6, 0.5)).update(LABELS, PROBS).finish()
    with pytest.raises(InputError, match="other classes, settings"):
        Selector(joint).merge(Selector(joint, **settings))


@pytest.mark.parametrize("method", ["prune_by_noise_rate", "posterior"])
def test_misuse_of_a_selector_is_refused(method):
    joint = JointAccumulator(np.full(6, 0.5)).update(LABELS, PROBS).finish()
    with pytest.raises(InputError, match="another round"):
        Selector(joint, method=method).finish()
    with pytest.raises(InputError, match="saw 100 rows"):
        Selector(joint, method=method).update(LABELS[:100], PROBS[:100]).next_round()
    with pytest.raises(InputError, match="6 classes"):
        Selector(joint, method=method).update([0, 1], np.eye(2))


def test_batches_follow_each_other_unless_told_otherwise():
    expected = cl_fast.audit(LABELS, PROBS)
    selector = Selector(JointAccumulator(expected.thresholds).update(LABELS, PROBS).finish())
    while not selector.done:
        for start, stop in SPANS:
            selector.update(LABELS[start:stop], PROBS[start:stop])
        selector.next_round()
    assert np.array_equal(selector.finish().flag(LABELS, PROBS), expected.mask)


def test_merged_selectors_need_first_row():
    joint = JointAccumulator(np.full(6, 0.5)).update(LABELS, PROBS).finish()
    halves = [Selector(joint).update(LABELS[rows], PROBS[rows]) for rows in (slice(10_000), slice(10_000, None))]
    with pytest.raises(InputError, match="first_row"):
        halves[0].merge(halves[1])


@pytest.mark.parametrize("make", [lambda: ThresholdAccumulator(6), lambda: JointAccumulator(np.full(6, 0.5))])
def test_a_refused_batch_leaves_the_state_as_it_was(make):
    state, probs = make().update(LABELS, PROBS), PROBS.copy()
    probs[-1] = np.nan
    with pytest.raises(InputError, match="NaN"):
        state.update(LABELS, probs)
    after, before = state.finish(), make().update(LABELS, PROBS).finish()
    assert np.array_equal(getattr(after, "confident_joint", after), getattr(before, "confident_joint", before))

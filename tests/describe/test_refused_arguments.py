"""Arrays and options that cannot be audited get an InputError that names the cause."""

import numpy as np
import pyarrow as pa
import pytest

import cl_fast
from cl_fast import InputError
from tests.describe.bad_rows import LABELS, PROBS, changed

EMBEDDINGS = np.random.default_rng(0).standard_normal((3000, 384))

CASES = {
    "nan": (LABELS, changed(PROBS, [7, 9], np.nan), {}, r'2 rows \(7, 9;.*on_invalid="skip"'),
    "infinity": (LABELS, changed(PROBS, (2999, 3), np.inf), {}, r"1 row \(2999;.*infinity"),
    "zeros": (LABELS, changed(PROBS, 5, 0), {}, r"\(5;.*all zero"),
    "logits": (LABELS, np.log(PROBS) + 3, {}, "look like logits"),
    "log-probabilities": (LABELS, np.log(PROBS), {}, "log-probabilities"),
    "percentages": (LABELS, PROBS * 100, {"on_invalid": "skip"}, "percentages"),
    "label too large": (changed(LABELS, 11, 2**32), PROBS, {}, r"\(11;.*4294967296.*class_names"),
    "label -1": (changed(LABELS, 11, -1), PROBS, {}, "ignore_label"),
    "1-based": (LABELS + 1, PROBS, {}, "1-based"),
    "null label": (changed(LABELS, 4, None, object), PROBS, {}, "null.*ignore_label"),
    "fractional": (changed(LABELS, 4, 1.5, float), PROBS, {}, "fractional"),
    "strings": (np.array(list("abcd"))[LABELS], PROBS, {}, "class_names"),
    "unknown name": (np.array(list("abcd"))[LABELS], PROBS, {"class_names": list("abce")}, "'d'"),
    "too few names": (LABELS, PROBS, {"class_names": list("abc")}, "3 classes"),
    "lengths": (LABELS[1:], PROBS, {}, r"\(2999,\).*\(3000, 4\)"),
    "transposed": (LABELS, PROBS.T, {}, r"\(3000,\).*\(4, 3000\).*transposed"),
    "swapped": (PROBS, LABELS, {}, r"\(3000, 4\).*\(3000,\).*swapped"),
    "ragged": ([0, 1], [[0.5, 0.5], [1.0]], {}, "ragged"),
    "ragged arrow": ([0, 1], pa.array([[0.5, 0.5], [1.0]]), {}, "ragged"),
    "no rows": (LABELS[:0], PROBS[:0], {}, r"no rows.*\(0, 4\)"),
    "one class": (LABELS * 0, PROBS, {}, "two classes"),
    "multi-label": ([[0], [0, 1]], PROBS[:2], {}, "several labels"),
    "multi-hot": (np.ones((3000, 4)), PROBS, {}, "several labels"),
    "three axes": (LABELS, PROBS[:, :, None], {}, r"\(3000, 4, 1\)"),
    "method": (LABELS, PROBS, {"method": "prune"}, "'prune_by_noise_rate'"),
    "frac_noise": (LABELS, PROBS, {"frac_noise": 0}, r"\(0, 1\]"),
    "percentile": (LABELS, PROBS, {"threshold": 101}, r"\[0, 100\]"),
    "a probability as threshold": (LABELS, PROBS, {"threshold": 0.9}, r"threshold=90\..*numpy.full\(K, 0.9\)"),
    "probabilities as logits": (LABELS, PROBS, {"logits": True}, "Leave out logits=True"),
    "sigmoid scores as logits": (LABELS == 0, PROBS[:, 0], {"logits": True}, "Leave out logits=True"),
    "embeddings": (LABELS, EMBEDDINGS, {}, "^(?!.*logits).*384 columns.*4 classes.*embeddings"),
    "embeddings and words": (np.array(list("abcd"))[LABELS], abs(EMBEDDINGS), {}, "^(?!.*logits).*embeddings"),
    "embeddings and names": (LABELS, EMBEDDINGS, {"class_names": list("abcd")}, "embeddings"),
    "wide logits": (np.arange(3000) % 384, EMBEDDINGS, {}, "look like logits"),
    "each unknown label once": (np.repeat([0, 1, 9, 7], 750), PROBS, {}, r"classes: 9, 7\. "),
    "an id that is not UTF-8": (LABELS, PROBS, {"ids": ["\udce9.png"] * 3000}, "not UTF-8"),
    "Arrow text that is not UTF-8": (LABELS, PROBS, {"ids": pa.array([b"\xe9"] * 3000).view(pa.string())}, "not UTF-8"),
    "more classes than can be served": (LABELS, PROBS, {"top_classes": PROBS.argsort(), "n_classes": 2**24}, "limits"),
    "thresholds": (LABELS, PROBS, {"threshold": [0.5, 0.5]}, "4 classes"),
    "top": (LABELS, PROBS, {"top": -1}, "0 or more"),
    "ids": (LABELS, PROBS, {"ids": np.arange(5)}, r"\(5,\)"),
    "shifted": (np.roll(LABELS, 1), PROBS, {}, "misaligned.*check_alignment=False"),
    "repeated class": (LABELS, PROBS, {"top_classes": np.zeros((3000, 4), int), "n_classes": 9}, "repeat"),
    "top-k without K": (LABELS, PROBS, {"top_classes": np.zeros((3000, 4), int)}, "n_classes"),
    "too many rows": (np.broadcast_to(0, 2**41), np.broadcast_to(0.5, (2**41, 2)), {}, "limits"),
    "too many classes": ([0, 1], np.broadcast_to(0.5, (2, 2**25)), {}, "limits"),
    "nothing left": (LABELS, PROBS * 0, {"on_invalid": "skip"}, "3,000 were skipped"),
    "digits as names": (LABELS, PROBS, {"class_names": list("0213")}, "another order"),
    "float labels or a prediction": (pa.table({"gt": LABELS * 1.0, "pred": LABELS}), PROBS, {}, "label_col"),
    "a rare stray": (LABELS, pa.table([*PROBS.T, (LABELS == 0) * 1.0], list("abcde")), {}, "probs_col"),
    "unnamed logits": (LABELS, pa.table([*PROBS.T], list("abcd")), {"logits": True}, "probs_col"),
    "two label columns": (pa.table({"a": LABELS, "b": LABELS}), PROBS, {}, "'a'.*'b'.*label_col"),
    "stray column": (
        pa.table({"y": LABELS, "a": PROBS[:, 0], "b": 1 - PROBS[:, 0], "loss": PROBS[:, 1] + 1}),
        None,
        {},
        "probs_col",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_refused(case):
    labels, probs, options, message = CASES[case]
    with pytest.raises(InputError, match=message):
        cl_fast.audit(labels, probs, **options)

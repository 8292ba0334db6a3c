"""Probabilities that come with their classes: top classes by name, pairs, and Spark's vectors."""

import numpy as np
import pyarrow as pa
import pytest
from support import assert_same

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted_tags
from tests.describe.rounded_rows import EXPECTED, LABELS, NAMES, PROBS, WORDS, lines

TOP = np.argsort(-PROBS, axis=1, kind="stable")[:, :2]
TOP_PROBS = np.take_along_axis(PROBS, TOP, axis=1)
TOP_MASK = cl_fast.audit(LABELS, TOP_PROBS, top_classes=TOP, n_classes=4).mask


def test_top_classes_by_name(tmp_path):
    named = np.array(NAMES)[TOP]
    assert np.array_equal(cl_fast.audit(WORDS, TOP_PROBS, top_classes=named, class_names=NAMES).mask, TOP_MASK)
    rows = ([word, *classes, *probs] for word, classes, probs in zip(WORDS, named, TOP_PROBS, strict=True))
    (tmp_path / "top.csv").write_text("label,top1,top2,score1,score2\n" + lines(rows))
    result = cl_fast.audit(tmp_path / "top.csv", top_classes_col="top?", class_names=NAMES)
    assert np.array_equal(result.mask, TOP_MASK)
    with pytest.raises(InputError, match="class_names"):
        cl_fast.audit(LABELS, TOP_PROBS, top_classes=named, class_names=list("abcd"))


def pairs(classes, probs, names=NAMES):
    return [
        [{"label": names[at], "score": prob} for at, prob in zip(*row, strict=True)]
        for row in zip(classes, probs.tolist(), strict=True)
    ]


def test_lists_of_labels_and_scores(tmp_path):
    order = np.argsort(-PROBS, axis=1)
    whole = pairs(order, np.take_along_axis(PROBS, order, axis=1))
    assert_same(cl_fast.audit(LABELS, whole, class_names=NAMES), EXPECTED)
    assert np.array_equal(cl_fast.audit(pa.table({"label": WORDS, "scores": whole})).mask, EXPECTED.mask)
    as_map = pa.array([[tuple(pair.values()) for pair in row] for row in whole], pa.map_(pa.string(), pa.float64()))
    assert_same(cl_fast.audit(pa.table({"label": WORDS, "scores": as_map}), class_names=NAMES), EXPECTED)
    numbered = pairs(order, np.take_along_axis(PROBS, order, axis=1), [f"LABEL_{at}" for at in range(4)])
    assert np.array_equal(cl_fast.audit(LABELS, numbered).mask, EXPECTED.mask)
    ragged = [[pair for pair in row if pair["score"] > 0.05] for row in whole]
    assert_same(
        cl_fast.audit(WORDS, ragged, class_names=NAMES),
        cl_fast.audit(LABELS, PROBS * (PROBS > 0.05), class_names=NAMES),
    )
    for labels, scores, names in ((LABELS, whole, None), (WORDS, ragged, None), (LABELS % 3, whole, NAMES[:3])):
        with pytest.raises(InputError, match="Pass class_names"):
            cl_fast.audit(labels, scores, class_names=names)


def test_pairs_for_tags():
    tags, probs, _ = planted_tags(300, 4, dtype=np.float64)
    result = cl_fast.audit(tags, pairs([range(4)] * 300, probs), task="multilabel", class_names=NAMES)
    assert np.array_equal(result.mask, cl_fast.audit(tags, probs, task="multilabel").mask)


@pytest.mark.parametrize("width", [4, 60])
@pytest.mark.parametrize("dense_every", [1, 3, 1000])
def test_spark_vectors(width, dense_every):
    probs = np.pad(PROBS * (PROBS > 0.01), [(0, 0), (0, width - 4)])

    def vector(at, row):
        if (at + 1) % dense_every == 0:
            return {"type": 1, "values": row}
        return {"type": 0, "size": width, "indices": np.flatnonzero(row), "values": row[row > 0]}

    kind = pa.struct(
        {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    )
    vectors = pa.array([*(vector(*each) for each in enumerate(probs)), None], kind)
    table = pa.table({"label": np.append(LABELS, 0.0), "probability": vectors})
    assert cl_fast.audit(table, on_invalid="skip").issues.equals(cl_fast.audit(LABELS, probs).issues)

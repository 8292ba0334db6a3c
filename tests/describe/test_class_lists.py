"""Class names that come from ImageNet's list, or from sorting the labels."""

import json

import numpy as np
import pyarrow as pa
import pytest

import cl_fast
from cl_fast import InputError
from tests.describe.rounded_rows import EXPECTED, LABELS, NAMES, PROBS, WORDS


def test_imagenet_names(tmp_path):
    index = {str(at): [f"n0000000{at}", name] for at, name in enumerate(["crane", "crane", "tench", "hen"])}
    (tmp_path / "index.json").write_text(json.dumps(index))
    synsets = [f"n0000000{label}" for label in LABELS]
    table = pa.table({f"n0000000{column}": PROBS[:, column] for column in (3, 1, 0, 2)})
    result = cl_fast.audit(synsets, table, class_names=tmp_path / "index.json")
    assert np.array_equal(result.mask, EXPECTED.mask)
    assert result.class_names[2] == "n00000002 tench"
    with pytest.raises(InputError, match="'crane'"):
        cl_fast.audit([index[str(label)][1] for label in LABELS], PROBS, class_names=tmp_path / "index.json")


def test_sorted_class_names(tmp_path):
    in_order = PROBS[:, np.argsort(NAMES)]
    (tmp_path / "labels.txt").write_text("\n".join(WORDS))
    for labels in (WORDS, tmp_path / "labels.txt"):
        assert np.array_equal(cl_fast.audit(labels, in_order, class_names="sorted").mask, EXPECTED.mask)
    with pytest.raises(InputError, match='class_names="sorted"'):
        cl_fast.audit(WORDS, in_order)
    with pytest.raises(InputError, match="3 distinct labels"):
        cl_fast.audit([word.replace("bee", "ant") for word in WORDS], in_order, class_names="sorted")

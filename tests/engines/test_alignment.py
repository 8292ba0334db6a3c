"""Dask and Spark refuse the misaligned input that one machine refuses, in the same words."""

import numpy as np
import pytest

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted, planted_images, planted_tags
from tests.engines.files import saved_in_order

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def shifted_sorted_rows():
    labels, probs, _ = planted(5000, 5)
    return np.roll(np.sort(labels), 200), probs[labels.argsort()], "classification"


def swapped_rare_tags():
    tags, probs, _ = planted_tags(10_000, 300)
    probs[:, [280, 290]] = probs[:, [290, 280]]
    return tags, probs, "multilabel"


def shifted_tags():
    tags, probs, _ = planted_tags(5000, 8)
    return np.vstack([tags[:3000], np.roll(tags[3000:], 40, axis=0)]), probs, "multilabel"


def reversed_masks():
    masks, probs, _ = planted_images(21, 4, 32, 32)
    return masks[::-1], probs, "segmentation"


@pytest.mark.parametrize("make", [shifted_sorted_rows, swapped_rare_tags, shifted_tags, reversed_masks])
def test_refusals(make, engine, tmp_path):
    labels, probs, task = make()
    paths = saved_in_order(tmp_path, labels, probs)
    with pytest.raises(InputError, match="misaligned") as local:
        cl_fast.audit(*paths, task=task)
    with pytest.raises(InputError) as on_cluster:
        engine.audit(*paths, task=task)
    assert str(on_cluster.value) == str(local.value)

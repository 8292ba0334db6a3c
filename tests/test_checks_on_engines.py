"""Dask and Spark refuse what one machine refuses, in the same words, and mend what it mends."""

import json

import numpy as np
import pyarrow as pa
import pytest
from support import lib

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted, planted_features, planted_images, planted_tags

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(params=["dask", "spark"])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return lib(f"cl_fast.{request.param}")


def saved(folder, *arrays):
    paths = [str(folder / f"{index}.npy") for index in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        np.save(path, array)
    return paths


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
    paths = saved(tmp_path, labels, probs)
    with pytest.raises(InputError, match="misaligned") as local:
        cl_fast.audit(*paths, task=task)
    with pytest.raises(InputError) as on_cluster:
        engine.audit(*paths, task=task)
    assert str(on_cluster.value) == str(local.value)


def test_features_with_copies_outliers_and_a_tiny_class(engine, tmp_path, request):
    labels, features, _ = planted_features(1000, 32, 3)
    labels = np.tile(labels, 2)
    labels[:2] = 3
    features = np.vstack([features, features * np.float32(1.00001)])
    features[7] = 1e9
    expected = cl_fast.audit(labels, features=features)
    assert len(expected.input_notes) == 2
    label_path, features_path = saved(tmp_path, labels, features)
    table = pa.table({"label": labels, "e": list(features)})
    if engine.__name__ == "cl_fast.spark":
        frame = request.getfixturevalue("spark").createDataFrame(table)
    else:
        frame = lib("dask.dataframe").from_pandas(table.to_pandas(types_mapper=lib("pandas").ArrowDtype), 3)
    for result in (engine.audit(label_path, features=features_path), engine.audit(frame, features_col="e")):
        assert result.input_notes == expected.input_notes
        assert abs(result.n_issues - expected.n_issues) <= 2


def test_the_words_of_cut_documents(engine, tmp_path):
    labels, probs, _ = planted(1200, 4)
    paths = saved(tmp_path, np.where(np.arange(30) % 4 == 0, -100, labels.reshape(40, 30)), probs.reshape(40, 30, 4))
    lines = (json.dumps({"tokens": [f"s{sentence}w{word}" for word in range(50)]}) for sentence in range(40))
    (tmp_path / "words.jsonl").write_text("\n".join(lines))
    engine.audit(*paths, task="tokens", words=tmp_path / "words.jsonl").save(tmp_path / "out")
    issues = cl_fast.load(tmp_path / "out").issues.to_pylist()
    assert issues
    assert all(each["word"] == f"s{each['sentence']}w{each['position'] - each['position'] // 4 - 1}" for each in issues)

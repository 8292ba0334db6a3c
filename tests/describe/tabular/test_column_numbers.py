"""Without headers, a column's number in one file takes nothing out of another."""

import numpy as np
import pytest

import cl_fast
from cl_fast import Csv, InputError
from cl_fast._synthetic import planted, planted_features, planted_tags

LABELS, FEATURES, _ = planted_features(600, 6, 3)
IDS = [str(number) for number in range(5000, 5600)]


def written(path, *columns):
    path.write_text("".join(";".join(map(str, row)) + "\n" for row in zip(*columns, strict=True)))
    return Csv(path, header=False)


@pytest.fixture
def labels(tmp_path):
    return written(tmp_path / "labels.csv", IDS, LABELS)


@pytest.mark.parametrize("has_ids", [False, True])
def test_all_features_are_used(has_ids, labels, tmp_path):
    columns = [IDS, *FEATURES.T] if has_ids else FEATURES.T
    features = written(tmp_path / "features.csv", *columns)
    result = cl_fast.audit(labels, features=features, features_col="*", label_col="1", id_col="0")
    assert "on 6 features" in str(result)
    assert result.issues["id"].to_pylist() == [IDS[row] for row in result.issues["row"].to_pylist()]


def test_all_probabilities_are_used(tmp_path):
    classes, probs, _ = planted(600, 4)
    labels = written(tmp_path / "labels.csv", IDS, classes)
    result = cl_fast.audit(labels, written(tmp_path / "probs.csv", *probs.T), label_col="1", id_col="0")
    assert result.issues["id"].equals(cl_fast.audit(classes, probs, ids=IDS).issues["id"])


@pytest.mark.parametrize("wrapped", [lambda path: path, lambda path: [path]], ids=["alone", "in a list"])
def test_one_file_that_is_passed_twice_keeps_its_labels_out_of_the_features(wrapped, tmp_path):
    written(tmp_path / "all.csv", LABELS, *FEATURES.T)
    one, other = (wrapped(Csv(tmp_path / "all.csv", header=False)) for _ in range(2))
    assert "on 6 features" in str(cl_fast.audit(one, features=other, features_col="*", label_col="0"))


def test_whole_numbers_that_could_be_features_are_refused(labels, tmp_path):
    counts = written(tmp_path / "counts.csv", *(100 * FEATURES.T).astype(int))
    with pytest.raises(InputError, match="could be a feature or a copy of the labels"):
        cl_fast.audit(labels, features=counts, features_col="*", label_col="1")
    with pytest.raises(InputError, match="differ"):
        cl_fast.audit(labels, features=counts, features_col="*", id_col="0")
    listed = cl_fast.audit(labels, features=counts, features_col=list("012345"), label_col="1", id_col="0")
    assert "on 6 features" in str(listed)


@pytest.mark.parametrize("label_col", [None, "1"])
def test_lists_of_tags_beside_ids(label_col, tmp_path):
    tags, probs, _ = planted_tags(600, 5)
    lists = written(tmp_path / "tags.csv", IDS, [np.flatnonzero(row).tolist() for row in tags])
    result = cl_fast.audit(lists, probs, task="multilabel", label_col=label_col)
    assert np.array_equal(result.mask, cl_fast.audit(tags, probs, task="multilabel").mask)


def test_all_probabilities_of_tags_are_used(tmp_path):
    tags, probs, _ = planted_tags(600, 5)
    lists = written(tmp_path / "tags.csv", IDS, [np.flatnonzero(row).tolist() for row in tags])
    result = cl_fast.audit(lists, written(tmp_path / "p.csv", *probs.T), task="multilabel", id_col="0", probs_col="*")
    assert result.issues["id"].equals(cl_fast.audit(tags, probs, task="multilabel", ids=IDS).issues["id"])

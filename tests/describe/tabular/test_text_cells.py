"""Cells of text that could be misread: decimal commas, nulls and lists."""

import numpy as np
import pytest
from support import INPUTS, lib, outside

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted_features, planted_tags
from tests.describe.tabular.text_rows import EXPECTED, LABELS, PROBS, scored

FEATURE_LABELS, FEATURES, _ = planted_features(400, 8, 3)


def test_labels_and_ids_are_no_decimal_numbers(write, tmp_path):
    names = ["2,15", "0,13", "7"]
    ids = [f"{row},5" for row in range(300)]
    path = write(zip(ids, np.array(names)[LABELS], strict=True), "id;label", delimiter=";")
    result = cl_fast.audit(path, PROBS, class_names=names, id_col="id")
    assert np.array_equal(result.mask, EXPECTED)
    assert result.issues["id"].to_pylist() == [ids[row] for row in result.issues["row"].to_pylist()]
    cl_fast.clean(path, result, tmp_path / "out", action="relabel")
    assert {line.split(";")[1] for line in (tmp_path / "out/a.csv").read_text().splitlines()[1:]} == set(names)


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_an_annotated_copy_is_read_as_its_source_was(options, tmp_path):
    pandas = lib("pandas")
    pandas.DataFrame(PROBS).add_prefix("p").assign(label=LABELS).to_csv(tmp_path / "a.csv", index=False, **options)
    cl_fast.clean(tmp_path / "a.csv", cl_fast.audit(tmp_path / "a.csv"), tmp_path / "out", action="annotate")
    assert pandas.read_csv(tmp_path / "out/a.csv", **options)["sample_weight"].dtype == float
    assert np.array_equal(cl_fast.audit(tmp_path / "out/a.csv").mask, EXPECTED)


def test_a_comma_that_may_mark_thousands_is_asked_about(write):
    rows = [
        [label, f'"{1500 + 300 * a:,.0f}"', round(9 * b)]
        for label, (a, b) in zip(FEATURE_LABELS, FEATURES[:, :2], strict=True)
    ]
    with pytest.raises(InputError, match=r'not a number.*decimal=","'):
        cl_fast.audit(write(rows, "label,x0,x1"), features_col="x*")


@pytest.mark.parametrize("name", ["None", "NA", "null"])
@pytest.mark.parametrize("ignore_label", [(), "?"])
def test_a_class_that_is_named_like_a_null(name, ignore_label, write):
    names = sorted([name, "ant", "bee"])
    path = write(enumerate(np.array(names)[FEATURE_LABELS]), "id,label")
    result = cl_fast.audit(path, features=FEATURES, ignore_label=ignore_label)
    assert (result.class_names, result.n_unlabelled) == (names, 0)
    assert f"{name!r} is read as a class" in str(result)
    ignored = cl_fast.audit(path, features=FEATURES, ignore_label=name)
    assert ignored.n_unlabelled == np.count_nonzero(names.index(name) == FEATURE_LABELS)
    path = write(scored(np.array(names)[LABELS]), "label,p0,p1,p2")
    assert np.array_equal(cl_fast.audit(path, class_names="sorted", ignore_label=ignore_label).mask, EXPECTED)


def test_among_numbers_na_is_a_null(write):
    path = write(enumerate(["NA", *FEATURE_LABELS[1:]]), "id,label")
    assert cl_fast.audit(path, features=FEATURES, ignore_label=None).n_unlabelled == 1


@pytest.mark.parametrize("options", [{}, {"features_col": "embedding"}])
def test_embeddings_as_text(options):
    folder = outside(INPUTS / "embeddings-as-text")
    result = cl_fast.audit(features=folder / "reviews.csv", label_col="stars", **options)
    expected = cl_fast.audit(folder / "reviews.csv", features=folder / "embeddings.npy", label_col="stars")
    assert np.array_equal(result.mask, expected.mask)


@pytest.mark.parametrize(
    "spell",
    [np.ndarray.tolist, list, tuple, lambda row: [row.tolist()], lambda row: np.array2string(row, 9, precision=17)],
)
def test_probabilities_as_text(spell, write, tmp_path):
    path = write(zip(LABELS, (f'"{spell(row)}"' for row in PROBS), strict=True), "label,probs")
    result = cl_fast.audit(path, show_cols="probs")
    assert np.array_equal(result.mask, EXPECTED)
    assert cl_fast.clean(path, result, tmp_path / "out").n_dropped == EXPECTED.sum()
    path.write_text(path.read_text().removeprefix("label,probs\n"))
    assert np.array_equal(cl_fast.audit(path).mask, EXPECTED)


def test_lists_of_tags_as_text(write, tmp_path):
    tags, probs, _ = planted_tags(300, 6)
    path = write(((row, f'"{np.flatnonzero(each).tolist()}"') for row, each in enumerate(tags)), "id,tags")
    result = cl_fast.audit(path, probs, task="multilabel")
    assert np.array_equal(result.mask, cl_fast.audit(tags, probs, task="multilabel").mask)
    assert cl_fast.clean(path, result, tmp_path / "out").n_dropped == result.mask.any(axis=1).sum()


def test_a_count_is_not_taken_for_the_features_and_messages_are_short(write):
    path = write(((label, 7 * label, "0.5 " * 9000) for label in FEATURE_LABELS[:20]), "label,n_words,embedding")
    with pytest.raises(InputError, match="Pass features_col"):
        cl_fast.audit(None, features=path)
    with pytest.raises(InputError, match="not a number") as refusal:
        cl_fast.audit(path, features_col="embedding")
    assert len(str(refusal.value)) < 600

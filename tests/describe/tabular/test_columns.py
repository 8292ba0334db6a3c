"""Which columns of a table are taken for the labels and the probabilities."""

import pyarrow as pa
import pytest
from support import assert_same

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted
from tests.describe.scored_rows import IDS, NAMES, PROBS, TABLE, WORDS, N, clean


@pytest.mark.parametrize("heading", ["{}", "p_{}", ".pred_{}", "P({})", "{}_score", "prob{}"])
@pytest.mark.parametrize("spell", [str, lambda name: name.title().replace(" ", ".")])
def test_headings_are_matched_by_name(heading, spell):
    columns = {heading.format(spell(NAMES[index])): PROBS[:, index] for index in (3, 1, 0, 2)}
    table = pa.table({"truth": WORDS, **columns})
    for probs_col in (None, list(columns), heading.format("*")):
        result = cl_fast.audit(table, label_col="truth", probs_col=probs_col, class_names=NAMES)
        assert_same(result, clean(class_names=NAMES))
    if spell is str:
        assert cl_fast.audit(table).issues.equals(clean(class_names=NAMES).issues)


def test_headings_that_name_only_some_classes_are_refused():
    table = pa.table([*PROBS.T], ["p_cow", "p_cat", "p_seal", "p_wildcat"])
    with pytest.raises(InputError, match="'p_cow' is in the place of the class 'cat'"):
        cl_fast.audit(WORDS, table, class_names=NAMES)


def test_the_score_of_the_predicted_class_is_not_that_of_class_1():
    labels, probs, _ = planted(N, 2)
    table = pa.table({"truth": labels, "prediction": probs.argmax(axis=1), "score": probs.max(axis=1)})
    with pytest.raises(InputError, match="score of the class in 'prediction'"):
        cl_fast.audit(table, label_col="truth", probs_col="score")
    with pytest.raises(InputError, match="whichever class it predicted"):
        cl_fast.audit(labels, probs.max(axis=1))
    assert cl_fast.audit(
        table, label_col="truth", probs_col="score", top_classes_col="prediction", n_classes=2
    ).n_issues
    assert cl_fast.audit(table.set_column(2, "score", [probs[:, 1]]), label_col="truth").n_issues < N / 4


@pytest.mark.parametrize("name", ["predicted_class", "pred", "y_pred", "PredictedLabel", "prediction", "argmax"])
def test_predictions_are_not_taken_for_labels(name):
    table = TABLE.rename_columns([name, "probs"])
    with pytest.raises(InputError, match=r"model's predictions.*label_col"):
        cl_fast.audit(table)
    assert_same(cl_fast.audit(table, label_col=name), clean())


def test_the_summary_names_the_columns(tmp_path):
    cl_fast.audit(TABLE.append_column("path", [IDS]), id_col="path").save(tmp_path)
    result = cl_fast.load(tmp_path)
    assert result.summary["columns"] == {"labels": ["label"], "probs": ["probs"], "ids": ["path"]}
    assert "labels from 'label'; probabilities from 'probs'; ids from 'path'" in str(result)

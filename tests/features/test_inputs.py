"""Each form of features gives the same result, or a refusal."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import assert_close, f1, lib

import cl_fast
from cl_fast import InputError, out_of_sample_probs
from tests.features.planted_rows import FEATURES, LABELS, TRUTH

NAMES = np.array(["ant", "bee", "cat", "dog"])


@pytest.mark.parametrize(
    "change",
    [
        lambda features: features.astype(np.float64),
        np.asfortranarray,
        lambda features: features.astype(">f4"),
        lambda features: features.tolist(),
        lambda features: lib("scipy.sparse").csr_array(features),
        lambda features: lib("pandas").DataFrame(features),
        lambda features: lib("zarr").array(features),
    ],
)
def test_layouts_change_nothing(change, probs):
    np.testing.assert_allclose(out_of_sample_probs(LABELS, change(FEATURES)), probs, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float16, np.int8])
def test_narrow_types(dtype):
    features = (FEATURES * 16).astype(dtype)
    assert np.array_equal(out_of_sample_probs(LABELS, features), out_of_sample_probs(LABELS, features.astype("f4")))


def test_files_and_tables(expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, shard in enumerate(np.split(FEATURES, [10, 10, 2000])):
        np.save(f"e-{index}.npy", shard)
    table = pa.table({"id": np.arange(3000), "label": NAMES[LABELS], "e": list(FEATURES)})
    pq.write_table(table, "a.parquet", row_group_size=700)
    pyarrow.csv.write_csv(pa.table({"y": LABELS} | {f"x{at}": FEATURES[:, at] for at in range(16)}), "a.csv")
    for header in ("", "label\n"):
        (tmp_path / "labels.txt").write_text(header + "\n".join(NAMES[LABELS]))
        assert_close(cl_fast.audit("labels.txt", features="e-*.npy"), expected)
    assert_close(cl_fast.audit("a.csv", features_col="x*"), expected)
    assert_close(cl_fast.audit(None, features="a.csv", label_col="y"), expected)
    assert_close(cl_fast.audit(np.eye(4)[LABELS], features=FEATURES), expected)
    result = cl_fast.audit("a.parquet", features_col="e", id_col="id", fold_by="id")
    assert_close(result, cl_fast.audit(LABELS, features=FEATURES, fold_by=np.arange(3000)))
    assert result.class_names == NAMES.tolist()
    assert result.issues["given_label"].to_pylist() == NAMES[LABELS[result.issues["row"]]].tolist()
    assert "labels from 'label'; features from 'e'; ids from 'id'; groups from 'id'" in str(result)


@pytest.mark.parametrize(
    ("labels", "options", "names", "columns"),
    [
        (LABELS + 1, {}, None, [1, 2, 3, 4]),
        (LABELS * 10**12, {}, [0, 10**12, 2 * 10**12, 3 * 10**12], [0, 1, 2, 3]),
        (LABELS.astype(float), {"n_classes": 6}, None, [0, 1, 2, 3]),
        (NAMES[LABELS], {"class_names": NAMES[::-1]}, NAMES[::-1].tolist(), [3, 2, 1, 0]),
    ],
)
def test_the_classes_of_other_labels(labels, options, names, columns, probs):
    assert cl_fast.audit(labels, features=FEATURES, **options).class_names == names
    np.testing.assert_allclose(out_of_sample_probs(labels, FEATURES, **options)[:, columns], probs, atol=0.01)


def test_unlabelled_and_failed_rows():
    labels, features = LABELS.copy(), FEATURES.copy()
    labels[:100], features[0], features[200, 3], features[201, 0], features[202] = -1, np.nan, np.nan, -np.inf, 0
    with pytest.raises(InputError, match=r"labels of 100 rows.*ignore_label"):
        cl_fast.audit(labels, features=features)
    with pytest.raises(InputError, match=r"features of 2 rows \(200, 201;.*NaN or infinity\. .*skip"):
        out_of_sample_probs(labels, features, ignore_label=-1)
    result = cl_fast.audit(labels, features=features, ignore_label=-1, on_invalid="skip")
    assert (result.n_unlabelled, result.n_skipped) == (100, 2)
    assert f1(result.mask[203:], (LABELS != TRUTH)[203:]) > 90
    probs = out_of_sample_probs(labels, features, ignore_label=-1, on_invalid="skip")
    assert np.flatnonzero(np.isnan(probs).any(axis=1)).tolist() == [0, 200, 201]
    assert np.mean(probs[1:100].argmax(axis=1) == TRUTH[1:100]) > 0.9


def test_two_groups_are_enough():
    assert all(cl_fast.audit(LABELS, features=FEATURES, fold_by=np.arange(3000) % 2, seed=n).n_issues for n in range(9))


def test_pandas(expected):
    pandas = lib("pandas")
    frame = pandas.DataFrame(FEATURES).add_prefix("x").assign(label=LABELS)
    for columns in ("*", frame.columns[:-1]):
        assert_close(cl_fast.audit(frame, features_col=columns), expected)
    assert cl_fast.audit(LABELS, features=pandas.Series([None, *FEATURES[1:]]), on_invalid="skip").n_skipped == 1
    with pytest.raises(InputError, match="among the features"):
        cl_fast.audit(frame["label"], features=frame, features_col="*")
    with pytest.raises(InputError, match="sparse columns"):
        cl_fast.audit(LABELS, features=pandas.get_dummies(TRUTH, sparse=True))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (LABELS, {"features": np.broadcast_to(np.float32(0), (3000, 8193))}, "8,193 features.*1 to 8,192"),
        (LABELS, {"features": np.zeros((3000, 4, 4))}, "flat vector"),
        (LABELS, {"features": FEATURES[1:]}, "lengths differ.*row of features"),
        (LABELS, {"features": FEATURES * 1e30}, "too large"),
        (LABELS, {"features": FEATURES, "pred_probs": FEATURES}, "not both"),
        (LABELS, {"features": FEATURES, "logits": True}, "leave out logits"),
        (LABELS, {"features": FEATURES, "features_col": "e"}, "features_col='e' names a column"),
        (LABELS, {"features": FEATURES, "fold_by": LABELS * 0}, "one fold"),
        (LABELS, {"features": FEATURES, "fold_by": LABELS[1:]}, "a group for each"),
        (LABELS, {"features": FEATURES, "fold_by": "patient"}, "neither a column"),
        (LABELS, {"features": FEATURES, "seed": None}, "seed=None"),
        (LABELS, {"features": FEATURES, "n_classes": 10**6}, "over 100,000 classes"),
        (LABELS, {"features": FEATURES, "n_classes": 3}, "not among the 3 classes"),
        (LABELS, {"features": pa.table({"a": FEATURES[:, 0], "loss": FEATURES[:, 1]})}, "Pass features_col"),
        (LABELS, {"pred_probs": FEATURES, "fold_by": LABELS}, "fold_by is for features"),
        (LABELS, {"features": pa.table({"count": TRUTH, "price": FEATURES[:, 0]})}, "Pass features_col"),
        (
            pa.table({"y": LABELS, "x": TRUTH}),
            {"features_col": ["x", "y"], "label_col": "y"},
            "'y' is among the features",
        ),
        (pa.table({"y": LABELS, "x": TRUTH}), {"features_col": []}, "empty features_col"),
        (LABELS * 0, {"features": FEATURES}, "at least two classes"),
        (LABELS + 0.5, {"features": FEATURES}, "at least two classes"),
        (FEATURES, {"features": LABELS}, "not one-hot"),
    ],
)
def test_refusals(labels, options, message):
    with pytest.raises(InputError, match=message):
        cl_fast.audit(labels, **options)

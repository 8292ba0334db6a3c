"""Audits from features: what the probabilities may depend on, their quality, and each form of input."""

import json
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import EVAL, assert_close, cli, f1, lib, load_real, outside

import cl_fast
from cl_fast import InputError, out_of_sample_probs
from cl_fast._describe.inputs import describe
from cl_fast._engines.local import LocalEngine
from cl_fast._features import fitting
from cl_fast._features.discriminants import Axes, Discriminants
from cl_fast._features.folds import N_FOLDS, folds_of
from cl_fast._features.moments import GatherMoments
from cl_fast._features.preparation import Preparation, flat_values
from cl_fast._options import FeatureOptions
from cl_fast._synthetic import planted_features

LABELS, FEATURES, TRUTH = planted_features(3000, 16, 4)
NAMES = np.array(["ant", "bee", "cat", "dog"])


def folds_by_value(features):
    width = features.shape[1]
    return folds_of(Preparation(0).hashes(flat_values(features, "", width), width), range(len(features)), None, 0)


@pytest.fixture(scope="module")
def probs():
    return out_of_sample_probs(LABELS, FEATURES)


@pytest.fixture(scope="module")
def expected():
    return cl_fast.audit(LABELS, features=FEATURES)


def test_the_audit_is_that_of_the_probabilities(probs, expected, tmp_path):
    assert expected.issues.equals(cl_fast.audit(LABELS, probs).issues)
    assert f1(expected.mask, LABELS != TRUTH) > 90
    assert expected.summary["agreement"] == pytest.approx(np.mean(probs.argmax(axis=1) == LABELS))
    expected.save(tmp_path)
    assert f"16 features. It agrees with {expected.summary['agreement']:.1%}" in str(cl_fast.load(tmp_path))
    assert "weak" not in str(expected)


@pytest.mark.parametrize("n_classes", [3, 40])
def test_discriminants_equal_a_naive_version(n_classes, shrink):
    labels, features, _ = planted_features(2000, 8, n_classes)
    features = features * np.logspace(-3, 3, 8) + 1e5 * np.arange(8)
    shrink(300)
    description = describe(labels, features, FeatureOptions(threads=3))
    [gathered] = LocalEngine(description).reduce(GatherMoments(description.coder, n_classes, Preparation(0), 1.0))
    axes = Axes.of(gathered.moments)
    model = Discriminants(gathered.moments, axes).shrunk(0.3)
    folds = folds_by_value(features)
    logits = model.held_out((features - gathered.moments.centre - axes.mean) @ axes.rotation, folds)
    rows = (features - features.mean(axis=0)) / features.std(axis=0)
    for fold in range(N_FOLDS):
        classes = [rows[(folds != fold) & (labels == label)] for label in range(n_classes)]
        means = np.array([each.mean(axis=0) for each in classes])
        between = sum(len(each) * np.outer(mean, mean) for each, mean in zip(classes, means, strict=True))
        weights = np.linalg.inv((rows.T @ rows - between) / 2000 + 0.3 * np.eye(8)) @ means.T
        naive = rows[folds == fold] @ weights - np.diag(means @ weights) / 2
        np.testing.assert_allclose(logits[folds == fold], naive, atol=1e-3)


def test_no_row_depends_on_its_own_label(monkeypatch):
    """With more features than rows, a model that had seen a label would repeat it."""
    labels, features, _ = planted_features(200, 300, 4, separation=12)
    before, unchanged = out_of_sample_probs(labels, features), 0
    for row in range(20):
        after = out_of_sample_probs(np.where(np.arange(200) == row, (labels + 1) % 4, labels), features)
        unchanged += np.array_equal(after[row], before[row])
        assert not np.array_equal(after, before)
    assert unchanged >= 7  # the other flips moved a shared setting

    # With those held still, all of a fold's labels can change.
    fixed = fitting.Calibration(loss=0.0, scale=1.0, noise=0.1)
    monkeypatch.setattr(fitting, "calibrate", lambda *_: fixed)
    monkeypatch.setattr(fitting, "SHARES", (1.0,))
    in_fold = folds_by_value(features) == 2
    before, after = (out_of_sample_probs(each, features) for each in (labels, (labels + in_fold) % 4))
    assert np.array_equal(after[in_fold], before[in_fold])


@pytest.mark.slow
@pytest.mark.parametrize(("n_rows", "n_features", "n_classes"), [(4000, 20, 2), (400, 600, 4), (3000, 64, 50)])
def test_random_labels_agree_by_chance(n_rows, n_features, n_classes):
    labels = np.random.default_rng(0).integers(n_classes, size=n_rows)
    probs = out_of_sample_probs(labels, planted_features(n_rows, n_features, n_classes)[1])
    assert abs(np.mean(probs.argmax(axis=1) == labels) - 1 / n_classes) < 3.5 * (1 / n_classes / n_rows) ** 0.5
    assert probs.max(axis=1).mean() < 1 / n_classes + 0.1


def test_a_weak_model_shows():
    labels, features, _ = planted_features(5000, 8, 3, separation=1)
    assert "The model is weak" in str(cl_fast.audit(labels, features=features))
    with pytest.raises(InputError, match="features predicts the labels no better than chance"):
        cl_fast.audit(np.roll(labels, 1), features=features)


@pytest.mark.parametrize("as_group", [lambda numbers: numbers, lambda numbers: [f"patient {each}" for each in numbers]])
def test_fold_by_keeps_similar_rows_from_vouching_for_each_other(as_group):
    rng, groups = np.random.default_rng(0), np.arange(1500) % 300
    labels, features = rng.integers(2, size=300)[groups], rng.standard_normal((300, 400))[groups]
    features += rng.standard_normal(features.shape) / 5
    assert np.mean(out_of_sample_probs(labels, features).argmax(axis=1) == labels) > 0.9
    assert np.mean(out_of_sample_probs(labels, features, fold_by=as_group(groups)).argmax(axis=1) == labels) < 0.6


def test_the_seed_alone_decides_the_folds(probs, shrink):
    assert np.array_equal(out_of_sample_probs(LABELS, FEATURES), probs)
    assert abs(out_of_sample_probs(LABELS, FEATURES, seed=1) - probs).max() > 0.01
    shrink(170)
    np.testing.assert_allclose(out_of_sample_probs(LABELS, FEATURES, threads=3), probs, atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda features: features * np.logspace(-6, 6, 16),
        lambda features: features.astype(np.float64) + 1e9,
        lambda features: np.hstack([features, np.full((3000, 3), 0.1), np.zeros((3000, 2))]),
    ],
)
def test_scales_offsets_and_constants_change_only_the_folds(change):
    same_folds = partial(out_of_sample_probs, LABELS, fold_by=np.arange(3000))
    assert abs(same_folds(change(FEATURES)) - same_folds(FEATURES)).mean() < 0.002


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


def test_tiny_classes_do_no_harm(expected):
    labels = LABELS.copy()
    labels[:3] = 4, 5, 5
    result = cl_fast.audit(labels, features=FEATURES)
    assert np.count_nonzero(result.mask != expected.mask) < 10
    assert not result.mask[0]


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


def test_writing_the_probabilities(probs, tmp_path):
    np.save(path := tmp_path / "e.npy", FEATURES)
    for _ in range(2):
        assert np.array_equal(out_of_sample_probs(LABELS, path, out=tmp_path / "p.npy"), probs)
    assert np.array_equal(cl_fast.audit(LABELS, tmp_path / "p.npy").mask, cl_fast.audit(LABELS, probs).mask)
    with pytest.raises(InputError, match="did not write it"):
        out_of_sample_probs(LABELS, FEATURES, out=path)
    for features in (path, np.load(path, mmap_mode="r")):
        with pytest.raises(InputError, match="part of the input"):
            out_of_sample_probs(LABELS, features, out=path)
    with pytest.raises(InputError, match=r"ends in \.npy"):
        out_of_sample_probs(LABELS, path, out=tmp_path / "p.csv")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["e.npy", "p.npy"]
    assert np.array_equal(np.load(path), FEATURES)


def test_the_command_line(probs, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("labels.npy", LABELS)
    np.save("embeddings-0.npy", FEATURES)
    inputs = "--labels", "labels.npy", "--features", "embeddings-*.npy"
    assert json.loads(cli("audit", *inputs, "--out", "out", "--json").stdout) == expected.summary
    cli("probs", *inputs, "--out", "p.npy")
    assert np.array_equal(np.load("p.npy"), probs)
    assert "--probs, --ensemble or --features" in cli("audit", "--labels", "labels.npy", code=2).stderr


@pytest.mark.slow
def test_real_embeddings_do_as_well_as_tuned_logistic_regression():
    gains = []
    for name in ("banking77-instance15", "banking77-similar20", "banking77-uniform10", "labelme", "sentiment", "sms"):
        labels, probs, truth = load_real(name, ("labels", "pred_probs", "true_labels"))
        ours = cl_fast.audit(labels, features=outside(EVAL / name.partition("-")[0]) / "embeddings.npy")
        gains.append(f1(ours.mask, labels != truth) - f1(cl_fast.audit(labels, probs).mask, labels != truth))
    assert np.mean(gains) >= 0
    assert min(gains) >= -3

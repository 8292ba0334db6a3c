"""Misaligned input is refused by name, and input that is merely noisy or sorted is not."""

import os

import numpy as np
import pyarrow as pa
import pytest
from support import REAL_SETS, load_real

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted

EVAL_SETS = ["agnews", "cifar10-swin", "cifar10h", "conll", "labelme", "sentiment", "sms"]
EVAL_SETS += [f"banking77-{noise}" for noise in ("instance15", "similar20", "uniform10")]


def orders(labels, probs, truth):
    """As the rows are, and as people sort them."""
    own = probs[np.arange(len(labels)), labels]
    keys = [labels], [truth, labels], [truth], [own], [probs.max(axis=1)], [own - probs.max(axis=1)]
    return [np.arange(len(labels)), *map(np.lexsort, keys)]


@pytest.mark.parametrize("name", REAL_SETS + EVAL_SETS)
@pytest.mark.slow
def test_real_sets_pass_in_any_order(name):
    labels, probs = load_real(name)
    for order in orders(labels, probs, probs.argmax(axis=1)):
        assert cl_fast.audit(labels[order], probs[order]).n_rows == len(labels)


@pytest.mark.slow
def test_pixels_and_tags_pass_as_rows():
    masks, probs = load_real("camvid")
    labels, probs = masks.ravel(), np.moveaxis(probs, 1, -1).reshape(masks.size, -1)
    tags, scores = load_real("nlupp")
    columns = [(tag, score) for tag, score in zip(tags.T, scores.T, strict=True) if tag.any()]
    for each, values in ((labels, probs), *columns):
        for order in (np.arange(len(each)), each.argsort(kind="stable")):
            assert cl_fast.audit(each[order], values[order]).n_rows == len(each)


def legitimate(seed):
    """Some of: a weak model, rare classes, heavy noise, a junk class, and a block of labels that are all wrong."""
    rng = np.random.default_rng(seed)
    n_classes, n_rows = int(rng.choice([2, 3, 5, 10, 30, 100])), int(rng.choice([30, 300, 3000, 30_000]))
    prior = np.geomspace(rng.choice([1, 10, 200]), 1, n_classes)
    noise = rng.choice([0, 0.1, 0.3, 0.7] if n_classes >= 10 else [0, 0.1, 0.25])
    noise *= prior[0] < 100 or n_classes >= 10  # or nearly all of a rare label would be noise, and no model could agree
    accuracy = rng.choice([0.99, 0.9, 0.7, 0.3 + 0.8 / n_classes])
    labels, probs, truth = planted(
        n_rows, n_classes, noise=noise, accuracy=accuracy, prior=prior / prior.sum(), seed=seed
    )
    if rng.random() < 0.5 and n_classes <= 10 and accuracy >= 0.9 and prior[0] < 100:
        # Not the next class: once sorted, that is what a shift gives.
        labels[: n_rows // 10] = (truth[: n_rows // 10] + n_classes // 2) % n_classes
    if rng.random() < 0.4:
        share = rng.choice([0.01, 0.2])
        labels[rng.random(n_rows) < share] = n_classes
        probs = np.hstack([probs * (1 - share), share * rng.random((n_rows, 1))])
    labels[:2] = 0, 1
    return labels, probs, truth


@pytest.mark.parametrize("first_seed", range(0, 5 * int(os.environ.get("CL_FAST_SEEDS", 80)), 100))
@pytest.mark.slow
def test_generated_sets_pass_in_any_order(first_seed):
    refused = []
    for seed in range(first_seed, first_seed + 100):
        labels, probs, truth = legitimate(seed)
        for index, order in enumerate(orders(labels, probs, truth)):
            try:
                cl_fast.audit(labels[order], probs[order], method="predicted_neq_given")
            except InputError as error:
                refused.append((seed, index, str(error)))
    assert refused == []


@pytest.mark.parametrize("n_rows", [10, 2000, 100_000])
def test_a_weak_model_on_a_rare_class(n_rows):
    labels = (np.arange(n_rows) % 100 == 0).astype(int)
    weak = 1 / (1 + np.exp(4.6 - 0.4 * (np.random.default_rng(0).standard_normal(n_rows) + 0.4 * labels)))
    assert cl_fast.audit(labels, weak).n_rows == n_rows
    if n_rows > 10:
        with pytest.raises(InputError, match="labelled 0 as 1, 1 as 0"):
            cl_fast.audit(labels, 1 - weak)


def test_tiny_shards_pass(tmp_path):
    labels, probs, _ = planted(1500, 10, noise=0.3)
    order = labels.argsort(kind="stable")
    for index, shard in enumerate(np.array_split(probs[order], 300)):
        np.save(tmp_path / f"{index}.npy", shard)
    assert cl_fast.audit(labels[order], tmp_path).n_rows == 1500


def test_all_rows_shifted():
    labels, probs = load_real("cifar10-test")
    with pytest.raises(InputError, match="misaligned"):
        cl_fast.audit(np.roll(labels, 1), probs)
    assert cl_fast.audit(np.roll(labels, 1), probs, check_alignment=False).n_issues > 8000


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [("imdb-test", 0, 1), ("cifar10-test", 3, 5), ("cifar10n-worst", 0, 7), ("banking77-uniform10", 11, 60)],
)
@pytest.mark.slow
def test_swapped_classes_are_named(name, one, other):
    labels, probs = load_real(name)
    names = [f"class {index}" for index in range(probs.shape[1])]
    words = np.array(names)[labels]
    names[one], names[other] = names[other], names[one]
    with pytest.raises(InputError, match=f"'class {other}' as 'class {one}', 'class {one}' as 'class {other}'. Put"):
        cl_fast.audit(words, probs, class_names=names)


@pytest.mark.parametrize("n_classes", [11, 12, 77, 1000])
def test_columns_sorted_as_text(n_classes):
    labels, probs, _ = planted(20_000, n_classes, accuracy=0.7)
    with pytest.raises(InputError, match=r"labelled 2 as .*10 comes before 2"):
        cl_fast.audit(labels, probs[:, sorted(range(n_classes), key=str)])


@pytest.mark.parametrize("name", ["cifar10-test", "cifar10n-worst", "mnist-test"])
@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
@pytest.mark.slow
def test_a_shifted_stretch_is_named(name, share, shrink):
    labels, probs = load_real(name)
    start = int(len(labels) * (1 - share))
    labels[start:] = np.roll(labels[start:], 1)
    with pytest.raises(InputError, match=r"In rows [\d,]+ to [\d,]+, roughly") as refusal:
        cl_fast.audit(labels, probs)
    first, last = (int(word.replace(",", "")) for word in str(refusal.value).split()[2:5:2])
    assert abs(first - start) + abs(last - len(labels)) < 0.03 * len(labels)
    shrink(777)
    with pytest.raises(InputError) as in_blocks:
        cl_fast.audit(labels, probs, threads=3)
    assert str(in_blocks.value) == str(refusal.value)


@pytest.mark.parametrize(("one", "other"), [(3, 11), (3, 4), (3, 5), (0, 19)])
def test_swapped_shards_are_named(one, other, tmp_path):
    labels, probs = load_real("cifar10-test")
    shards = np.split(probs, 20)
    shards[one], shards[other] = shards[other], shards[one]
    for index, shard in enumerate(shards):
        np.save(tmp_path / f"part{index}.npy", shard)
    with pytest.raises(InputError, match=rf"in '[^']*part{one}.npy', '[^']*part{other}.npy', the labels"):
        cl_fast.audit(labels, tmp_path)


@pytest.mark.parametrize("name", ["cifar10-test", "cifar10-noise20-sparsity0"])
@pytest.mark.slow
def test_swapped_shards_of_sorted_data_are_named(name, tmp_path):
    labels, probs = load_real(name)
    order = labels.argsort(kind="stable") if name == "cifar10-test" else slice(None)  # the other is by true class
    paths = [tmp_path / f"part{index}.npy" for index in range(20)]
    for path, shard in zip(paths, np.split(probs[order], 20), strict=True):
        np.save(path, shard)
    assert cl_fast.audit(labels[order], paths).n_rows == len(labels)
    paths[3], paths[11] = paths[11], paths[3]
    with pytest.raises(InputError, match=r"part11.npy', '.*part3.npy' look misaligned"):
        cl_fast.audit(labels[order], paths)


@pytest.mark.parametrize("sorted_by", ["label", "true class"])
@pytest.mark.parametrize(
    ("n_classes", "class_rows", "start", "by"),
    [(100, 50, 0, 5), (100, 50, 0, -15), (100, 50, 2500, 1), (30, 3000, 0, 2), (5, 500, 0, 100)],
)
def test_a_shift_in_sorted_data_is_refused(n_classes, class_rows, start, by, sorted_by):
    labels, probs, truth = planted(n_classes * class_rows, n_classes, noise=0.04)
    order = (labels if sorted_by == "label" else truth).argsort(kind="stable")
    labels = labels[order]
    assert cl_fast.audit(labels, probs[order]).n_issues < 0.1 * len(labels)
    labels[start:] = np.roll(labels[start:], by)
    with pytest.raises(
        InputError, match=f"sorted by class.* change class {'before' if by > 0 else 'after'} the labels"
    ):
        cl_fast.audit(labels, probs[order])


def test_a_shift_that_too_few_borders_show_is_noted(tmp_path):
    labels, probs, _ = planted(6000, 3, noise=0.04, accuracy=0.98)
    probs = probs[labels.argsort(kind="stable")]
    assert "sorted by class" not in str(cl_fast.audit(np.sort(labels), probs))
    cl_fast.audit(np.sort(labels)[1:], probs[:-1]).save(tmp_path)
    assert "If one input has lost a row" in str(cl_fast.load(tmp_path))
    assert "sorted by class" not in str(cl_fast.audit(pa.table({"label": np.sort(labels)[1:], "p": list(probs[:-1])})))


def test_steps_on_a_scale_pass_with_a_model_that_is_a_little_off():
    rng = np.random.default_rng(0)
    values = np.sort(rng.uniform(0, 8, 20_000))
    probs = np.exp(-((np.arange(8) + 0.5 - (values + 0.15 + rng.normal(0, 0.1, 20_000))[:, None]) ** 2))
    assert cl_fast.audit(values.astype(int), probs / probs.sum(axis=1, keepdims=True)).n_rows == 20_000


@pytest.mark.parametrize("by", [1, -3])
def test_a_shift_is_refused_where_neighbours_are_alike(by):
    labels, probs, truth = planted(20_000, 3, noise=0.02, accuracy=0.99)
    order = np.concatenate(np.random.default_rng(0).permutation(truth.argsort().reshape(-1, 10)))  # clips of ten frames
    assert cl_fast.audit(labels[order], probs[order]).n_issues < 600
    with pytest.raises(InputError, match="one row earlier" if by == 1 else "3 rows later"):
        cl_fast.audit(np.roll(labels[order], by), probs[order])

"""Seeded data with planted label errors, for the demo and the benchmarks."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

_BLOCK_VALUES = 1 << 22


class Planted(NamedTuple):
    """Labels of which some are wrong, a model's probabilities or else features, and the true labels."""

    labels: np.ndarray
    values: np.ndarray
    truth: np.ndarray


class Recipe(TypedDict, total=False):
    """The keywords of `planted_blocks`."""

    noise: float
    accuracy: float
    seed: int
    prior: Sequence[float] | None


def _mislabelled(truth: np.ndarray, n_classes: int, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Return labels of which a share `noise` is wrong. Two thirds of those name one of the next three classes."""
    is_near = rng.random(len(truth)) < 2 / 3
    is_wrong = rng.random(len(truth)) < noise
    reach = np.where(is_near, min(n_classes - 1, 3), n_classes - 1)
    return (truth + is_wrong * rng.integers(1, reach + 1)) % n_classes


def planted_blocks(
    n_rows: int,
    n_classes: int,
    *,
    noise: float = 0.12,
    accuracy: float = 0.94,
    seed: int = 0,
    prior: Sequence[float] | None = None,
) -> Iterator[Planted]:
    """Yield blocks of labels and float32 probabilities.

    A share `noise` of the labels is wrong: two thirds of those name one of the next three classes, and the rest any
    other. The model is the softmax of Gaussian scores, and its argmax is the true class about `accuracy` of the time.
    """
    rng = np.random.default_rng(seed)
    # The true class's score gets the lead that puts it ahead of the best of the others that often.
    gaps = rng.standard_normal((2000, n_classes - 1), np.float32).max(axis=1) - rng.standard_normal(2000)
    lead = np.float32(np.quantile(gaps, accuracy))
    step = max(_BLOCK_VALUES // n_classes, 1)
    for start in range(0, n_rows, step):
        count = min(step, n_rows - start)
        truth = rng.choice(n_classes, count, p=prior)
        labels = _mislabelled(truth, n_classes, noise, rng)
        probs = rng.standard_normal((count, n_classes), np.float32)
        probs[np.arange(count), truth] += lead
        np.exp(np.multiply(probs, np.float32(2), out=probs), out=probs)
        probs /= probs.sum(axis=1, keepdims=True)
        yield Planted(labels, probs, truth)


def _cast(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    if dtype == np.float16:  # NumPy is ten times slower on each value that it has to round to a subnormal
        array = np.where(array < 2.0**-14, array + 0.5 - 0.5, array)
    return array.astype(dtype, copy=False)


def planted(n_rows: int, n_classes: int, dtype: DTypeLike = np.float32, **options: Unpack[Recipe]) -> Planted:
    """Return all of `planted_blocks` in memory, with probabilities of this type."""
    labels, probs, truth = zip(*planted_blocks(n_rows, n_classes, **options), strict=True)
    values = np.concatenate([_cast(block, dtype) for block in probs])
    return Planted(np.concatenate(labels), values, np.concatenate(truth))


def write_planted(
    folder: Path, n_rows: int, n_classes: int, dtype: DTypeLike = np.float32, **options: Unpack[Recipe]
) -> list[Path]:
    """Write labels.npy, pred_probs.npy and true_labels.npy, a block at a time. Return their paths."""
    paths = [folder / f"{name}.npy" for name in ("labels", "pred_probs", "true_labels")]
    kinds = [np.int32, dtype, np.int32]
    shapes = [(n_rows,), (n_rows, n_classes), (n_rows,)]
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("wb")) for path in paths]
        for file, kind, shape in zip(files, kinds, shapes, strict=True):
            header = {"descr": np.dtype(kind).str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        for block in planted_blocks(n_rows, n_classes, **options):
            for file, kind, array in zip(files, kinds, block, strict=True):
                file.write(_cast(array, kind).data)
    return paths


def planted_features(
    n_rows: int, n_features: int, n_classes: int, noise: float = 0.12, separation: float = 6.0, seed: int = 0
) -> Planted:
    """Return labels and float32 features. Classes are Gaussian, about `separation` deviations apart.

    Their means are the same for every seed, so that several calls make shards of one data set.
    """
    means = np.random.default_rng(0).standard_normal((n_classes, n_features), np.float32)
    rng = np.random.default_rng([seed, 1])
    truth = rng.integers(n_classes, size=n_rows)
    features = rng.standard_normal((n_rows, n_features), np.float32)
    features += (means * np.float32(separation / (2 * n_features) ** 0.5))[truth]
    return Planted(_mislabelled(truth, n_classes, noise, rng), features, truth)


def planted_tags(
    n_rows: int,
    n_tags: int,
    tags_per_row: float = 2.0,
    noise: float = 0.1,
    dtype: DTypeLike = np.float32,
    seed: int = 0,
) -> Planted:
    """Return multi-hot labels and probabilities. A share `noise` of the tags is lost, and as many are added."""
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(3, n_tags + 3, dtype=np.float32)
    shares = np.minimum(shares * (tags_per_row / shares.sum()), 0.5)
    truth = rng.random((n_rows, n_tags), np.float32) < shares
    is_flipped = rng.random((n_rows, n_tags), np.float32) < noise * np.where(truth, 1, shares)
    labels = truth ^ is_flipped
    logits = 1.5 * rng.standard_normal((n_rows, n_tags), np.float32) + np.where(truth, 2, np.log(shares) - 2)
    return Planted(labels.view(np.uint8), _cast(1 / (1 + np.exp(-logits)), dtype), truth.view(np.uint8))


def planted_images(
    n_images: int, n_classes: int, height: int, width: int, dtype: DTypeLike = np.float32, seed: int = 0
) -> Planted:
    """Return masks and N x K x H x W probabilities.

    An image is 8 x 8 patches, of which 4% have a wrong label. The model's mistakes come in patches a quarter as wide.
    """
    rng = np.random.default_rng(seed)
    prior = 1 / np.arange(1, n_classes + 1)

    def spread(patches: np.ndarray) -> np.ndarray:
        """Stretch a square of patches over an image."""
        rows = np.arange(height) * patches.shape[-1] // height
        columns = np.arange(width) * patches.shape[-1] // width
        return patches.take(rows, axis=-2).take(columns, axis=-1)

    patches = rng.choice(n_classes, (n_images, 8, 8), p=prior / prior.sum())
    wrong = _mislabelled(patches.reshape(-1), n_classes, 0.04, rng).reshape(patches.shape)
    label_type = np.min_scalar_type(n_classes)
    labels = spread(wrong.astype(label_type))
    truth = spread(patches.astype(label_type))
    probs = np.empty((n_images, n_classes, height, width), dtype)
    for image, true_mask in zip(probs, truth, strict=True):
        logits = 2 * spread(rng.standard_normal((n_classes, 32, 32), np.float32))
        is_true_class = true_mask == np.arange(n_classes)[:, None, None]
        logits += rng.random(logits.shape, np.float32) + np.float32(8) * is_true_class
        np.exp(logits, out=logits)
        image[:] = _cast(logits / logits.sum(axis=0), dtype)
    return Planted(labels, probs, truth)

"""Seeded data with planted label errors, for the demo and the benchmarks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import DTypeLike

_BLOCK_VALUES = 1 << 22


class Recipe(TypedDict, total=False):
    noise: float
    accuracy: float
    seed: int
    prior: Sequence[float] | None


def _mislabelled(truth: np.ndarray, n_classes: int, noise: float, rng: np.random.Generator) -> np.ndarray:
    reach = np.where(rng.random(len(truth)) < 2 / 3, min(n_classes - 1, 3), n_classes - 1)
    return (truth + (rng.random(len(truth)) < noise) * rng.integers(1, reach + 1)) % n_classes


def planted_blocks(
    n_rows: int,
    n_classes: int,
    *,
    noise: float = 0.12,
    accuracy: float = 0.94,
    seed: int = 0,
    prior: Sequence[float] | None = None,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields (labels, float32 probabilities, true labels).

    A share `noise` of the labels is wrong: two thirds of those name one of the next three classes, and the rest any
    other. The model is the softmax of Gaussian scores, and its argmax is the true class about `accuracy` of the time.
    """
    rng = np.random.default_rng(seed)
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
        yield labels, probs, truth


def _cast(array: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    if dtype == np.float16:  # NumPy is ten times slower on each value that it has to round to a subnormal
        array = np.where(array < 2.0**-14, array + 0.5 - 0.5, array)
    return array.astype(dtype, copy=False)


def planted(
    n_rows: int, n_classes: int, dtype: DTypeLike = np.float32, **options: Unpack[Recipe]
) -> tuple[np.ndarray, ...]:
    """(labels, probabilities, true labels), in memory."""
    labels, probs, truth = zip(*planted_blocks(n_rows, n_classes, **options), strict=True)
    return np.concatenate(labels), np.concatenate([_cast(block, dtype) for block in probs]), np.concatenate(truth)


def write_planted(
    folder: Path, n_rows: int, n_classes: int, dtype: DTypeLike = np.float32, **options: Unpack[Recipe]
) -> list[Path]:
    """Writes labels.npy, pred_probs.npy and true_labels.npy, a block at a time."""
    paths = [folder / f"{name}.npy" for name in ("labels", "pred_probs", "true_labels")]
    layouts = (np.int32, (n_rows,)), (dtype, (n_rows, n_classes)), (np.int32, (n_rows,))
    with paths[0].open("wb") as labels, paths[1].open("wb") as probs, paths[2].open("wb") as truth:
        files = labels, probs, truth
        for file, (kind, shape) in zip(files, layouts, strict=True):
            header = {"descr": np.dtype(kind).str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
        for block in planted_blocks(n_rows, n_classes, **options):
            for file, (kind, _), array in zip(files, layouts, block, strict=True):
                file.write(_cast(array, kind).data)
    return paths


def planted_features(
    n_rows: int, n_features: int, n_classes: int, noise: float = 0.12, separation: float = 6.0, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(labels, float32 features, true labels). Classes are Gaussian, about `separation` deviations apart.

    Their means are the same for every seed, so that several calls make shards of one data set.
    """
    means = np.random.default_rng(0).standard_normal((n_classes, n_features), np.float32)
    rng = np.random.default_rng([seed, 1])
    truth, features = rng.integers(n_classes, size=n_rows), rng.standard_normal((n_rows, n_features), np.float32)
    features += (means * np.float32(separation / (2 * n_features) ** 0.5))[truth]
    return _mislabelled(truth, n_classes, noise, rng), features, truth


def planted_tags(
    n_rows: int,
    n_tags: int,
    tags_per_row: float = 2.0,
    noise: float = 0.1,
    dtype: DTypeLike = np.float32,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(multi-hot labels, probabilities, true labels). A share `noise` of the tags is lost, and as many are added."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(3, n_tags + 3, dtype=np.float32)
    shares = np.minimum(shares * (tags_per_row / shares.sum()), 0.5)
    truth = rng.random((n_rows, n_tags), np.float32) < shares
    labels = truth ^ (rng.random((n_rows, n_tags), np.float32) < noise * np.where(truth, 1, shares))
    logits = 1.5 * rng.standard_normal((n_rows, n_tags), np.float32) + np.where(truth, 2, np.log(shares) - 2)
    return labels.view(np.uint8), _cast(1 / (1 + np.exp(-logits)), dtype), truth.view(np.uint8)


def planted_images(
    n_images: int, n_classes: int, height: int, width: int, dtype: DTypeLike = np.float32, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(masks, N x K x H x W probabilities, true masks).

    An image is 8 x 8 patches, of which 4% have a wrong label. The model's mistakes come in patches a quarter as wide.
    """
    rng, prior = np.random.default_rng(seed), 1 / np.arange(1, n_classes + 1)

    def spread(patches: np.ndarray) -> np.ndarray:
        rows, columns = (np.arange(size) * patches.shape[-1] // size for size in (height, width))
        return patches.take(rows, axis=-2).take(columns, axis=-1)

    patches = rng.choice(n_classes, (n_images, 8, 8), p=prior / prior.sum())
    wrong = _mislabelled(patches.reshape(-1), n_classes, 0.04, rng).reshape(patches.shape)
    labels, truth = (spread(each.astype(np.min_scalar_type(n_classes))) for each in (wrong, patches))
    probs = np.empty((n_images, n_classes, height, width), dtype)
    for image, true_mask in zip(probs, truth, strict=True):
        logits = 2 * spread(rng.standard_normal((n_classes, 32, 32), np.float32))
        logits += rng.random(logits.shape, np.float32) + np.float32(8) * (
            true_mask == np.arange(n_classes)[:, None, None]
        )
        np.exp(logits, out=logits)
        image[:] = _cast(logits / logits.sum(axis=0), dtype)
    return labels, probs, truth

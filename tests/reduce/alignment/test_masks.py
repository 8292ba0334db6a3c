"""Misaligned masks are refused by name. Those that are merely noisy or sorted are not."""

import re

import numpy as np
import pytest
from support import load_real

from cl_fast._synthetic import planted_images
from tests.reduce.alignment.orders import N_SEEDS, refusal, refusals_in_any_order, shifted


def blobs(n_images, rng):
    """Small objects, which some images lack, some masks omit or displace, and the model can miss or invent."""
    ys, xs = np.mgrid[:48, :48]

    def discs(centres, radii):
        return np.hypot(ys - centres[:, :1, None], xs - centres[:, 1:, None]) < radii[:, None, None]

    centres = rng.normal(24, rng.choice([1, 8]), (n_images, 2))
    radii = rng.uniform(4, 12, n_images)
    is_there = rng.random(n_images) < 0.7
    is_displaced = rng.random((n_images, 1)) < 0.1
    masks = discs(
        centres + is_displaced * rng.normal(0, 8, centres.shape), radii * (is_there & (rng.random(n_images) > 0.1))
    )
    predicted = discs(centres + rng.normal(0, 1.5, centres.shape), radii * (is_there ^ (rng.random(n_images) < 0.1)))
    return masks.astype(np.uint8), np.abs(predicted - 0.3 * rng.random(masks.shape))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(N_SEEDS // 2))
def test_generated_masks_pass_in_any_order(seed):
    rng = np.random.default_rng(seed)
    assert refusals_in_any_order(*blobs(int(rng.choice([10, 60, 600])), rng), "segmentation") == []


@pytest.mark.parametrize(
    "order",
    [
        np.random.default_rng(0).permutation(150),
        np.roll(np.arange(150), 1),
        sorted(range(150), key=str),
    ],
)
def test_masks_in_another_order_are_named(order, shrink):
    masks, probs = load_real("camvid")
    message = refusal(masks[order], probs, "segmentation")
    pairs = re.findall(r"mask (\d+) fits image (\d+)", message)
    assert any(order[int(mask)] == int(image) for mask, image in pairs)
    shrink(3000)
    assert refusal(masks[order], probs, "segmentation") == message


def test_the_last_frames_of_a_video_are_shifted():
    masks, probs = load_real("camvid")
    assert "misaligned" in refusal(shifted(masks, 100, -1), probs, "segmentation")


def test_flipped_masks_are_named():
    masks, probs = load_real("camvid")
    for how, wrong in (("mirrored", masks[:, :, ::-1]), ("upside down", masks[:, ::-1]), ("transposed", masks.mT)):
        assert f"far better when {how}" in refusal(wrong, probs, "segmentation")


def test_a_few_masks_in_another_order_are_named():
    masks, probs, _ = planted_images(200, 5, 32, 48)
    masks[20:26] = masks[20:26][::-1]
    assert "mask 20 fits image 25, mask 21 fits image 24" in refusal(masks, probs, "segmentation")


def test_shuffled_masks_of_small_objects_are_refused():
    rng = np.random.default_rng(1)
    masks, probs = blobs(600, rng)
    assert "misaligned" in refusal(rng.permutation(masks), probs, "segmentation")

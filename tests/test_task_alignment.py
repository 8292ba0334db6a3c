"""Tags, tokens and masks that are misaligned are refused by name. Those that are merely noisy or sorted are not."""

import os
import re

import numpy as np
import pytest
from support import EVAL, INPUTS, load_real, outside

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted_images, planted_tags

N_SEEDS = int(os.environ.get("CL_FAST_SEEDS", 80))


def refusal(labels, probs, task, **options):
    """The message, or None if the audit runs."""
    try:
        cl_fast.audit(labels, probs, task=task, method="predicted_neq_given", **options)
    except InputError as error:
        return str(error)
    return None


def shifted(labels, start, by):
    return np.concatenate([labels[:start], np.roll(labels[start:], by, axis=0)])


def first_named(message):
    return int(re.match(r"In \w+ ([\d,]+) to", message)[1].replace(",", ""))


def orders_of(labels, probs, scores):
    """As they are; by labels, predictions, the number of tags or the mean class; and worst first."""
    labels = labels.reshape(len(labels), -1)
    predictions = probs.reshape(len(probs), -1).round()
    by_columns = [np.lexsort(each[:, :200].T) for each in (labels, predictions)]
    return [np.arange(len(labels)), *by_columns, labels.sum(axis=1).argsort(), scores.argsort()]


def refusals_in_any_order(labels, probs, task):
    result = cl_fast.audit(labels, probs, task=task, scores=True, check_alignment=False)
    scores = result.scores if task == "multilabel" else result.groups.sort_by("group")["score"].to_numpy()
    return list(filter(None, (refusal(labels[at], probs[at], task) for at in orders_of(labels, probs, scores))))


@pytest.mark.parametrize(("name", "task"), [("nlupp", "multilabel"), ("camvid", "segmentation")])
def test_real_tags_and_masks_pass_in_any_order(name, task):
    assert refusals_in_any_order(*load_real(name), task) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(N_SEEDS))
def test_generated_tags_pass_in_any_order(seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.choice([30, 300, 3000, 30_000]))
    n_tags = int(rng.choice([1, 2, 3, 8, 60]))
    tags, probs, _ = planted_tags(n_rows, n_tags, rng.choice([0.5, 2, 6]), rng.choice([0, 0.1, 0.3]), seed=seed)
    if rng.random() < 0.3:  # two tags that are nearly the same, and one that the model cannot learn
        tags = np.hstack([tags, tags[:, :1], rng.random((n_rows, 1)) < 0.2])
        probs = np.hstack([probs, probs[:, :1] ** 3, 0.2 + rng.random((n_rows, 1)) / 100])
    if rng.random() < 0.3:  # a batch that nobody tagged
        tags[: n_rows // 10] = 0
    assert refusals_in_any_order(tags, probs, "multilabel") == []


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


def test_tags_in_another_order_are_named():
    folder = outside(INPUTS / "joined-tags")
    options = {"class_names": folder / "names.txt"}
    message = refusal(folder / "tags.npy", folder / "probs_in_other_order.npy", "multilabel", **options)
    assert "'haze' fits the column of 'road', 'road' fits the column of 'haze'" in message
    assert refusal(folder / "tags.npy", folder / "probs.npy", "multilabel", **options) is None


@pytest.mark.parametrize("n_tags", [12, 48])
def test_tags_sorted_as_text_are_named(n_tags):
    tags, probs, _ = planted_tags(5000, n_tags)
    assert "2 fits the column of" in refusal(tags, probs[:, sorted(range(n_tags), key=str)], "multilabel")


def test_swapped_tags_that_are_too_rare_for_the_sample(shrink):
    tags, probs, _ = planted_tags(20_000, 300)
    probs[:, 200:250] = tags[:, 200:250].mean(axis=0)  # the model has not learnt these
    assert refusal(tags, probs, "multilabel") is None
    probs[:, [280, 290]] = probs[:, [290, 280]]
    shrink(1_000_000)
    assert "280 fits the column of 290, 290 fits the column of 280." in refusal(tags, probs, "multilabel", threads=2)


@pytest.mark.parametrize("by", [1, 50])
@pytest.mark.parametrize("start", [0, 200, 1000, 1900])
def test_shifted_rows_of_tags_are_named(start, by, shrink):
    tags, probs = load_real("nlupp")
    message = refusal(shifted(tags, start, by), probs, "multilabel")
    assert abs(first_named(message) - start) < 50
    shrink(5000)
    assert refusal(shifted(tags, start, by), probs, "multilabel", threads=3) == message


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


@pytest.fixture(scope="module")
def conll():
    labels, probs, lengths = load_real("conll", ("labels", "pred_probs", "sentence_lengths"))
    return labels, probs, {"lengths": lengths, "class_names": EVAL / "conll" / "classes.txt"}


def test_real_sentences_pass_in_any_order(conll):
    labels, probs, options = conll
    sentences = np.split(np.arange(len(labels)), options["lengths"].cumsum()[:-1])
    worst_first = cl_fast.audit(labels, probs, task="tokens", **options).groups["group"].to_numpy()
    by_label = sorted(range(len(sentences)), key=lambda at: labels[sentences[at]].tolist())
    for order in (worst_first, by_label, options["lengths"].argsort()):
        tokens = np.concatenate([sentences[at] for at in order])
        assert refusal(labels[tokens], probs[tokens], "tokens", lengths=options["lengths"][order]) is None


@pytest.mark.parametrize("by", [1, 20])
@pytest.mark.parametrize("start", [0, 4600, 23_000, 44_000])
def test_shifted_tokens_are_refused(conll, start, by):
    labels, probs, options = conll
    assert "misaligned" in refusal(shifted(labels, start, by), probs, "tokens", **options)


def test_another_tagging_scheme_is_refused_by_name(conll):
    labels, probs, options = conll  # B- tags are odd, and each one's I- tag is the next
    follows_its_type = (np.append(0, labels[:-1]) + 1) // 2 == (labels + 1) // 2
    iob1 = np.where((labels % 2 == 1) & ~follows_its_type, labels + 1, labels)
    assert re.search("predicts 'B-MISC', 'B-PER', .* IOB1", refusal(iob1, probs, "tokens", **options))
    assert re.search("predicts 1, 3, 5, 7, .* IOB1", refusal(iob1, probs, "tokens", lengths=options["lengths"]))
    without_b = probs.copy()
    without_b[:, 2::2] += probs[:, 1::2]
    without_b[:, 1::2] = 0
    assert "tagging schemes" in refusal(labels, without_b.clip(0, 1), "tokens", **options)


def test_the_shared_sentences_in_both_schemes():
    folder = outside(INPUTS / "conll")

    def labels_in(name):
        sentences = (folder / name).read_text().strip().split("\n\n")
        return [[line.split()[-1] for line in each.splitlines()] for each in sentences if "-DOCSTART-" not in each]

    probs = np.load(folder / "probs.npy")
    options = {"lengths": list(map(len, labels_in("bio.txt"))), "class_names": folder / "names.txt"}
    result = cl_fast.audit(np.concatenate(labels_in("bio.txt")), probs, task="tokens", **options)
    assert np.array_equal(result.mask, np.load(folder / "expected_mask.npy"))
    assert "IOB1" in refusal(np.concatenate(labels_in("iob1.txt")), probs, "tokens", **options)

"""The pixels of images."""

import base64
import io
import pickle
import re
import tracemalloc

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import METHODS, assert_same, cli, f1, lib, load_real, shrunk, write_images

import cl_fast
from cl_fast import Ensemble, InputError
from cl_fast._map import regions
from cl_fast._read import description
from cl_fast._synthetic import planted_images

MASKS, PROBS, _ = planted_images(6, 4, 24, 40)


def audit(*arguments, **options):
    return cl_fast.audit(*arguments, task="segmentation", **options)


def last(probs):
    return np.moveaxis(probs, -3, -1)


def awkward_images(seed):
    """Of different sizes, with ties and void pixels."""
    rng = np.random.default_rng(seed)
    n_classes, levels, masks, probs = int(rng.choice([2, 5, 19, 140])), rng.choice([8, 1024]), [], []
    for image in range(rng.integers(1, 5)):
        [mask], [values], _ = planted_images(
            1, n_classes, *rng.choice([1, 7, 30], 2) + np.array([0, 2]), seed=seed + image
        )
        noise = np.where(rng.random(mask.shape) < 0.2, rng.integers(n_classes, size=mask.shape), mask)
        masks.append(np.where(rng.random(mask.shape) < rng.choice([0, 0.3, 1]), 255, noise).astype(np.uint8))
        probs.append(np.ceil(values ** rng.choice([0.3, 1]) * levels).astype(np.float32) / np.float32(levels))
    masks[0][0, :2] = 0, 1
    return masks, probs


@given(
    seed=st.integers(0, 2**32),
    method=st.sampled_from([None, None, *METHODS[:-1]]),
    block_rows=st.sampled_from([97, 1 << 22]),
)
def test_flags_regions_and_groups_equal_the_oracle(seed, method, block_rows):
    masks, probs = awkward_images(seed)
    with shrunk(block_rows):
        result = audit(masks, probs, method=method, ignore_label=255, check_alignment=False, threads=1)
    labels = [np.where(mask == 255, -1, mask.astype(int)) for mask in masks]
    flat = (
        np.concatenate([each.reshape(-1) for each in labels]),
        np.vstack([last(p).reshape(-1, len(p)) for p in probs]),
    )
    expected = oracle.flat_audit(*flat, method=method or "prune_by_count")
    assert np.array_equal(np.concatenate([mask.reshape(-1) for mask in result.mask]), expected)
    groups, found = result.groups.sort_by("group").to_pylist(), {}
    for issue in result.issues.to_pylist():
        box = tuple(issue[name] for name in ("pixels", "top", "left", "bottom", "right"))
        found.setdefault(issue["image"], {})[issue["given_label"], issue["suggested_label"]] = box
    for image, (given_mask, values, flags, group) in enumerate(zip(labels, probs, result.mask, groups, strict=True)):
        assert found.get(image, {}) == oracle.regions(given_mask, last(values), flags)
        label_probs = oracle.label_probs(given_mask, last(values))
        np.testing.assert_allclose(group["score"], oracle.softmin(label_probs), atol=3e-5)
        assert (group["issues"], group["size"]) == (flags.sum(), len(label_probs))
    for preview in result.output.highlights.previews:
        given_mask = labels[preview.image]
        assert np.array_equal(preview.given, given_mask)
        assert np.array_equal(preview.predicted, np.where(given_mask < 0, -1, probs[preview.image].argmax(axis=0)))
        assert np.array_equal(preview.flagged, result.mask[preview.image])


def test_every_layout_gives_the_same(tmp_path, shrink):
    expected = audit(MASKS, PROBS)
    assert expected.mask.shape == MASKS.shape
    assert expected.issues["pixels"].to_pylist() == sorted(expected.issues["pixels"].to_pylist(), reverse=True)
    shrink(700)
    np.save(tmp_path / "masks.npy", np.asfortranarray(MASKS))
    for shard, values in enumerate(np.array_split(PROBS, 4)):
        np.save(tmp_path / f"probs-{shard}.npy", values)
    stored = lib("zarr").array(PROBS, chunks=(1, 4, 8, 8))
    forms = [np.ascontiguousarray(last(PROBS)), last(PROBS), list(PROBS), list(last(PROBS)), stored]
    for values in [*forms, f"{tmp_path}/probs-*.npy"]:
        assert_same(audit(MASKS, values, threads=1), expected)
    for masks in (MASKS[:, None], MASKS[..., None], MASKS.astype(int), list(MASKS), tmp_path / "masks.npy"):
        assert_same(audit(masks, PROBS, threads=1), expected)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("method", ["prune_by_count", "prune_by_noise_rate", "low_self_confidence", "posterior"])
def test_pixels_are_audited_as_rows_are_on_any_threads(dtype, method):
    masks, probs, _ = planted_images(5, 19, 40, 50, dtype)
    for logits in (False, True):
        values = np.log(probs + dtype(1e-4)) if logits else probs
        rows = cl_fast.audit(masks.reshape(-1), last(values).reshape(-1, 19), method=method, logits=logits, scores=True)
        with shrunk(4500):
            result = audit(masks, values, method=method, logits=logits, scores=True, threads=2)
        assert np.array_equal(result.mask.reshape(-1), rows.mask)
        assert np.array_equal(result.scores.reshape(-1), rows.scores)
        assert result.classes.equals(rows.classes)


@pytest.mark.slow
def test_one_channel_an_ensemble_and_failed_pixels():
    masks, probs, _ = planted_images(4, 2, 20, 30)
    expected = cl_fast.audit(masks.reshape(-1), probs[:, 1].reshape(-1), method="prune_by_count").mask
    for values in (probs[:, 1], probs[:, 1:], list(probs[:, 1])):
        assert np.array_equal(audit(masks, values).mask.reshape(-1), expected)
    assert np.array_equal(audit(MASKS, Ensemble([PROBS, last(PROBS)])).mask, audit(MASKS, PROBS).mask)
    failed, void = PROBS.copy(), MASKS.copy()
    failed[2, 1, 3], void[2, 3] = np.nan, 255
    assert np.array_equal(audit(MASKS, failed, on_invalid="skip").mask, audit(void, PROBS, ignore_label=255).mask)


@pytest.mark.parametrize(
    ("masks", "probs", "options", "message"),
    [
        (MASKS.reshape(-1), last(PROBS).reshape(-1, 4), {}, 'task="classification"'),
        (MASKS[:, 0], last(PROBS)[:, 0], {}, 'task="tokens"'),
        (MASKS[1:], PROBS, {}, "5 masks, and probabilities for 6"),
        (MASKS, PROBS[..., ::2, ::2], {}, "mask 0 is 24 x 40"),
        (MASKS, PROBS.swapaxes(2, 3), {}, "mask 0 is 24 x 40"),
        (np.where(MASKS == 3, 255, MASKS), PROBS, {}, "255.*ignore_label"),
        (MASKS, np.log(PROBS), {}, "logits=True"),
        (MASKS, PROBS, {"logits": True}, "Leave out logits"),
        (MASKS, PROBS[:, [1, 0, 2, 3]], {}, "columns look misaligned"),
        (MASKS, PROBS, {"ids": [1]}, "each of the 6 images"),
        (list(MASKS), [*PROBS[:5], PROBS[5, :3]], {}, "4 values for each pixel"),
    ],
)
def test_refusals(masks, probs, options, message):
    with pytest.raises(InputError, match=message):
        audit(masks, probs, **options)


@pytest.mark.parametrize("value", [np.nan, np.inf, -0.5, 1.5])
@pytest.mark.parametrize("is_label", [False, True])
def test_a_bad_value_in_any_plane_is_found(value, is_label):
    probs = PROBS.copy()
    probs[4, (MASKS[4, 20, 33] + (not is_label)) % 4, 20, 33] = value
    with pytest.raises(InputError, match=r"1 pixel \(image 4 at \(20, 33\)"):
        audit(MASKS, probs)


def test_masks_have_no_estimated_error_rate():
    masks, probs, _ = planted_images(4, 3, 20, 20)
    result = cl_fast.audit(masks, probs, task="segmentation")
    assert (result.summary["estimated_error_rate"], result.summary["estimated_errors"]) == (None, None)
    assert "Error rate" not in str(result)


def test_images_without_the_task_are_refused_by_its_name():
    for arguments in ((MASKS, PROBS), (MASKS, PROBS[:, 0]), ([MASKS[0], MASKS[1, 1:]], [PROBS[0], PROBS[1, :, 1:]])):
        with pytest.raises(InputError, match='task="segmentation"'):
            cl_fast.audit(*arguments)


def test_saved_loaded_and_reported_from_the_command_line(tmp_path, monkeypatch):
    lib("jinja2")
    monkeypatch.setattr(regions, "PREVIEW_SIDE", 16)
    _, _, (masks, probs) = write_images(tmp_path)
    cli("audit", "--task", "segmentation", "--labels", masks, "--probs", probs, "--scores", "--out", tmp_path / "out")
    cli("report", tmp_path / "out")
    expected = audit(masks, probs, scores=True)
    cl_fast.load(tmp_path / "out").save(tmp_path / "again")
    for result in (cl_fast.load(tmp_path / "again"), pickle.loads(pickle.dumps(expected))):
        assert_same(result, expected)
        assert all(map(np.array_equal, result.scores, expected.scores, strict=True))
    pictures = re.findall(
        r'class="mask" src="data:image/png;base64,([^"]*)', (tmp_path / "out/report.html").read_text()
    )
    drawn = np.asarray(lib("PIL.Image").open(io.BytesIO(base64.b64decode(pictures[2]))))
    worst = expected.mask[expected.groups["group"][0].as_py()]
    step = -(-max(worst.shape) // 16)
    assert len(pictures) == 12
    assert np.array_equal(drawn[..., 1] < 100, worst[::step, ::step])


@pytest.mark.slow
def test_memory_does_not_grow_with_the_pixels(tmp_path, shrink, monkeypatch):
    masks, probs, _ = planted_images(10, 5, 128, 128)
    np.save(tmp_path / "masks.npy", np.tile(masks, (20, 1, 1)))
    np.save(tmp_path / "probs.npy", np.tile(probs, (20, 1, 1, 1)))
    audit(masks, probs, threads=1).save(tmp_path / "out")
    monkeypatch.setattr(cl_fast._digest.store, "BUDGET", 0)
    monkeypatch.setattr(description, "BLOCK_ROWS", 1 << 15)
    monkeypatch.setattr(cl_fast._reduce.cut_search, "MOST_BINS", 256)
    monkeypatch.setattr(regions, "PREVIEW_SIDE", 16)
    tracemalloc.start()
    audit(tmp_path / "masks.npy", tmp_path / "probs.npy", threads=1, check_alignment=False).save(tmp_path / "out")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20 * masks.size * 1.5  # the mask alone has a byte for each pixel, and a block's buffers take 3 MB


@pytest.mark.slow
def test_detection_on_real_data_is_at_least_cleanlabs():
    masks, probs, truth = load_real("camvid", ("labels", "pred_probs", "true_labels"))
    result, wrong = audit(masks, probs), masks != truth
    assert f1(result.mask, wrong) > 36.45
    scores = result.groups.sort_by("group")["score"].to_numpy()
    assert lib("sklearn.metrics").average_precision_score(wrong.any(axis=(1, 2)), -scores) > 0.7106

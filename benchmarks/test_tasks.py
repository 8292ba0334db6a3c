"""Tags, tokens and pixels, beside cleanlab."""

import json
import shutil
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from measure import against, best, cold_read_time, evict, in_cli, read_time, seconds, shape
from support import f1, lib, load_real

import cl_fast
from cl_fast._synthetic import planted, planted_images, planted_tags

pytestmark = pytest.mark.filterwarnings("ignore")


def as_lists(tags):
    rows, columns = np.nonzero(tags)
    return [each.tolist() for each in np.split(columns, rows.searchsorted(np.arange(1, len(tags))))]


def beside(record, name, ours, theirs, target, *arrays):
    row = {"input": name, "ms": 1000 * ours, "cleanlab s": theirs}
    row["times faster"] = against(theirs / ours, least=target) if target else theirs / ours
    record("Tags, tokens and pixels", row | {"reads": ours / read_time(*arrays)})


def test_tags(rows, timed, record):
    theirs, (tags, probs, _) = lib("cleanlab.multilabel_classification.filter"), planted_tags(rows(500_000), 28)
    lists, name = as_lists(tags), f"tags, {shape(*tags.shape)}"
    reference = seconds(lambda: theirs.find_label_issues(lists, probs, n_jobs=1))
    beside(record, name, timed(lambda: cl_fast.audit(tags, probs, task="multilabel").mask), reference, 100, tags, probs)
    by_name = best(lambda: cl_fast.multilabel_classification.filter.find_label_issues(lists, probs))
    beside(record, f"{name}, from lists", by_name, reference, None, tags, probs)


def test_tokens(rows, timed, record):
    theirs, (labels, probs, _) = lib("cleanlab.token_classification"), planted(rows(3_000_000), 9)
    lengths, name = np.full(len(labels) // 20, 20), f"tokens, {shape(*probs.shape)}"
    lists = labels.reshape(-1, 20).tolist(), list(probs.reshape(-1, 20, 9))
    reference = seconds(lambda: theirs.filter.find_label_issues(*lists, n_jobs=1))
    reference += seconds(lambda: theirs.rank.get_label_quality_scores(*lists))
    flat = timed(lambda: cl_fast.audit(labels, probs, task="tokens", lengths=lengths).mask)
    beside(record, name, flat, reference, 100, labels, probs)
    nested, ours = best(lambda: cl_fast.audit(*lists, task="tokens").mask), cl_fast.token_classification
    beside(record, f"{name}, from lists", nested, reference, 15, labels, probs)
    by_name = best(lambda: (ours.filter.find_label_issues(*lists), ours.rank.get_label_quality_scores(*lists)))
    beside(record, f"{name}, by cleanlab's names", by_name, reference, None, labels, probs)


def test_pixels(rows, timed, record):
    theirs, (masks, probs, _) = lib("cleanlab.segmentation.filter"), planted_images(rows(100_000) // 1000, 19, 256, 512)
    name = f"pixels, {' x '.join(map(str, probs.shape))}"
    reference = seconds(lambda: theirs.find_label_issues(masks, probs, n_jobs=1, verbose=False))
    ours = timed(lambda: cl_fast.audit(masks, probs, task="segmentation").mask)
    beside(record, name, ours, reference, 50, masks, probs)
    by_name = best(lambda: cl_fast.segmentation.filter.find_label_issues(masks, probs))
    beside(record, f"{name}, by cleanlab's name", by_name, reference, None, masks, probs)


def test_other_forms(rows, folder, record):
    """Each form against the one above, on a third of the rows."""

    def compare(task, base, forms):
        run = partial(cl_fast.audit, task=task, check_alignment=False)
        usual = best(lambda: run(*base[0], **base[1]).n_issues)
        for name, (arguments, options) in forms.items():
            time = best(partial(run, *arguments, **options))
            record("Other forms", {"task": task, "form": name, "ms": 1000 * time, "over the usual": time / usual})

    tags, probs, _ = planted_tags(rows(160_000), 28)
    pq.write_table(pa.table({"tags": as_lists(tags), "probs": list(probs)}), folder / "tags.parquet", 20_000)
    forms = {
        "int64 tags, float64": ((tags.astype(int), probs.astype(float)), {}),
        "sparse tags, float16": ((lib("scipy.sparse").csr_array(tags), probs.astype(np.float16)), {}),
        "logits": ((tags, np.log(probs / (1 - probs + 1e-7))), {"logits": True}),
        "heavy noise": (planted_tags(len(tags), 28, 10, 0.4)[:2], {}),
        "ties": ((tags, probs.round(1)), {}),
        "scores": ((tags, probs), {"scores": True}),
        "percentile": ((tags, probs), {"threshold": 80}),
        "Parquet": ([folder / "tags.parquet"], {}),
    }
    compare("multilabel", ((tags, probs), {}), forms)

    labels, probs, _ = planted(rows(1_000_000), 9)
    lengths = np.full(len(labels) // 20, 20)
    padded = np.where(np.arange(len(labels)) % 20 < 12, labels, -100).reshape(-1, 20), np.log(probs).reshape(-1, 20, 9)
    offsets, words = np.append(0, lengths.cumsum()), pa.array(np.arange(len(labels)) % 5000).cast(pa.string())
    columns = {"labels": labels, "probs": pa.FixedSizeListArray.from_arrays(probs.ravel(), 9), "tokens": words}
    nested = pa.table({name: pa.ListArray.from_arrays(offsets, values) for name, values in columns.items()})
    pq.write_table(nested, folder / "tokens.parquet", 5000)
    forms = {
        "padded logits": (padded, {"logits": True}),
        "words": ((labels, probs), {"lengths": lengths, "words": words}),
        "sentences of 2": ((labels, probs), {"lengths": np.full(len(labels) // 2, 2)}),
        "Parquet with words": ([folder / "tokens.parquet"], {}),
    }
    compare("tokens", ((labels, probs), {"lengths": lengths}), forms)

    masks, probs, _ = planted_images(rows(40_000) // 1000, 19, 256, 512)
    for name in ("masks", "probs"):
        (folder / name).mkdir()
    for image, (mask, values) in enumerate(zip(masks, probs, strict=True)):
        lib("PIL.Image").fromarray(mask).save(folder / "masks" / f"{image}.png")
        np.save(folder / "probs" / f"{image}.npy", values)
    speckled = np.where(np.random.default_rng(0).random(masks.shape) < 0.3, masks[::-1, ::-1], masks)
    forms = {
        "channels last": ((masks, np.ascontiguousarray(np.moveaxis(probs, 1, -1))), {}),
        "int64 masks with void": ((np.where(masks == 4, 255, masks.astype(int)), probs), {"ignore_label": 255}),
        "logits": ((masks, np.log(probs)), {"logits": True}),
        "speckled noise": ((speckled, probs), {}),
        "prune_by_noise_rate": ((masks, probs), {"method": "prune_by_noise_rate"}),
        "150 classes, as many values": (planted_images(len(masks), 150, 128, 128)[:2], {}),
        "32 x 32, a fifth of the pixels": (planted_images(len(masks) * 25, 19, 32, 32)[:2], {}),
        "a PNG and a file each": ((folder / "masks", folder / "probs"), {}),
    }
    compare("segmentation", ((masks, probs), {}), forms)


def write_repeated(folder, arrays, repeats):
    paths = folder / "labels.npy", folder / "probs.npy"
    if shutil.disk_usage(folder).free < 1.3 * (size := repeats * sum(array.nbytes for array in arrays)):
        pytest.skip(f"needs {1.3 * size / 1e9:.0f} GB free")
    for path, array in zip(paths, arrays, strict=True):
        with path.open("wb") as file:
            header = {
                "descr": array.dtype.str,
                "fortran_order": False,
                "shape": (repeats * len(array), *array.shape[1:]),
            }
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines([array.data] * repeats)
    return paths


LARGE = {  # the task, a block of it, and how often the files repeat that
    "AudioSet, 2M x 527": ("multilabel", lambda: planted_tags(100_000, 527), 20),
    "200k x 10,000 rare tags": ("multilabel", lambda: planted_tags(10_000, 10_000, 5, dtype=np.float16), 20),
    "a billion pixels x 19": ("segmentation", lambda: planted_images(12, 19, 1024, 2048, np.float16), 40),
}


@pytest.mark.parametrize("name", LARGE)
def test_from_disk(name, full, folder, timed, record):
    task, make, repeats = LARGE[name]
    block = make()[:2]
    cl_fast.audit(*block, task=task).save(folder / "out")  # compiles
    paths, runs = write_repeated(folder, block, repeats if full else 1), []
    del block
    arguments = "audit", "--task", task, "--labels", paths[0], "--probs", paths[1], "--json", "--out", folder / "out"
    read = min(cold_read_time(paths) for _ in range(2))
    time = timed(lambda: runs.append(in_cli(*arguments)), rounds=2, setup=lambda: evict(paths))
    row = {"input": name, "GB": sum(path.stat().st_size for path in paths) / 1e9, "s": time, "read s": read}
    row["cold reads"] = against(time / read, most=1.5) if task == "segmentation" else time / read
    row |= {"GB read": runs[-1]["read"] / 1e9, "GB written": runs[-1]["written"] / 1e9}
    row |= {"flags": f"{json.loads(runs[-1]['output'])['n_issues']:,}"}
    record(
        "Large files of tags and pixels", row | {"peak MB": against(max(run["peak"] for run in runs) / 1e6, most=1000)}
    )


def test_detection(record):
    precision, parts = lib("sklearn.metrics").average_precision_score, ("labels", "pred_probs", "true_labels")

    def add(name, wrong, ours, theirs, wrong_groups, our_scores, their_scores):
        row = {"set": name, "F1": f1(ours, wrong), "cleanlab's": f1(theirs, wrong)}
        row["average precision"] = 100 * precision(wrong_groups, -np.asarray(our_scores))
        record("Detection", row | {"cleanlab's ": 100 * precision(wrong_groups, -their_scores)})

    def group_scores(result):
        return result.groups.sort_by("group")["score"]

    theirs, (tags, probs, truth) = lib("cleanlab.multilabel_classification"), load_real("nlupp", parts)
    result, wrong, given = (
        cl_fast.audit(tags, probs, task="multilabel", scores=True),
        (tags != truth).any(axis=1),
        (as_lists(tags), probs.astype(float)),
    )
    flags, scores = theirs.filter.find_label_issues(*given, n_jobs=1), theirs.rank.get_label_quality_scores(*given)
    add("nlupp", wrong, result.mask.any(axis=1), flags, wrong, result.scores, scores)

    theirs, (labels, probs, truth, lengths) = lib("cleanlab"), load_real("conll", (*parts, "sentence_lengths"))
    result, ends = cl_fast.audit(labels, probs, task="tokens", lengths=lengths), lengths.cumsum()[:-1]
    scores, _ = theirs.token_classification.rank.get_label_quality_scores(np.split(labels, ends), np.split(probs, ends))
    flags, wrong = theirs.filter.find_label_issues(labels, probs.astype(float), n_jobs=1), labels != truth
    add("conll", wrong, result.mask, flags, list(map(any, np.split(wrong, ends))), group_scores(result), scores)

    theirs, (masks, probs, truth) = lib("cleanlab.segmentation"), load_real("camvid", parts)
    flags, wrong = theirs.filter.find_label_issues(masks, probs, n_jobs=1, verbose=False), masks != truth
    scores, _ = theirs.rank.get_label_quality_scores(masks, probs, verbose=False)
    for method in cl_fast._methods.METHODS:
        result = cl_fast.audit(masks, probs, task="segmentation", method=method)
        name = f"camvid, {method}, {result.n_issues:,} flags"
        add(name, wrong, result.mask, flags, wrong.any(axis=(1, 2)), group_scores(result), scores)

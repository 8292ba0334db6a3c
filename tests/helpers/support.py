"""Data and comparisons that several test modules use."""

import io
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from cl_fast._cli.commands import main
from cl_fast._digest import batches, store
from cl_fast._kernels.compiler import jit
from cl_fast._read import description
from cl_fast._reduce import cut_search
from cl_fast._synthetic import planted, planted_images

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("CL_FAST_DATA", ROOT.parent / "shared" / "data"))
EVAL, INPUTS = DATA.parent / "eval", DATA.parent / "inputs"
REAL_SETS = [f"cifar10-noise{noise}-sparsity{sparsity}" for noise in (20, 40, 70) for sparsity in (0, 60)]
REAL_SETS += ["cifar10-noise0-sparsity0", "cifar10n-aggregate", "cifar10n-worst"]
REAL_SETS += ["cifar10-test", "mnist-test", "imdb-test"]
PAPER_METHODS = [
    "prune_by_noise_rate",
    "prune_by_class",
    "both",
    "confident_learning",
    "predicted_neq_given",
    "low_self_confidence",
    "low_normalized_margin",
]
METHODS = [*PAPER_METHODS, "prune_by_count", "posterior"]


@contextmanager
def shrunk(block_rows):
    """Makes small inputs take the paths of large ones: many blocks, threads, buffer loads and rounds, and a spill."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(description, "BLOCK_ROWS", block_rows)
        patch.setattr(jit, "THREAD_WORK", 64)
        patch.setattr(batches, "BUFFER_ENTRIES", 64)
        patch.setattr(cut_search, "FIRST_SORT", 4)
        patch.setattr(cut_search, "LATER_SORT", 4)
        patch.setattr(store, "BUDGET", -(1 << 40))
        yield


def lib(name):
    return pytest.importorskip(name, reason=f"needs {name}, from the extra 'dev'")


def outside(folder):
    """A folder of data that is not in the repository."""
    if not folder.is_dir():
        pytest.skip(f"needs the real data in {folder}")
    return folder


def load_real(name, parts=("labels", "pred_probs")):
    folder = outside(EVAL / name if (EVAL / name).is_dir() else DATA / name)
    return [np.load(folder / f"{part}.npy") for part in parts]


def f1(mask, wrong):
    return 200 * (mask & wrong).sum() / (mask.sum() + wrong.sum())


def tied(n_rows, n_classes, levels=8, seed=0):
    """Probabilities on a coarse grid, which every float width holds exactly."""
    labels, probs, _ = planted(n_rows, n_classes, noise=0.25, accuracy=0.8, seed=seed)
    probs = np.round(probs * levels) / levels
    probs[probs.max(axis=1) == 0, 0] = 1 / levels
    return labels, probs


def members(n_rows, n_classes):
    """Labels, two models' probabilities, and their mean with the weights 3 and 1."""
    labels, first, _ = planted(n_rows, n_classes)
    second = first * np.random.default_rng(0).lognormal(size=first.shape).astype(np.float32)
    second /= second.sum(axis=1, keepdims=True)
    return labels, [first, second], 0.75 * first.astype(float) + 0.25 * second.astype(float)


def awkward(seed):
    """A small data set with some of: ties, absent classes, tiny classes, flat rows, one-hot rows, sorted labels."""
    rng = np.random.default_rng(seed)
    n_classes, n_rows = int(rng.choice([2, 3, 7, 8, 9, 16, 17, 40, 70, 300])), int(rng.choice([5, 40, 300, 1500]))
    prior = rng.dirichlet(np.full(n_classes, rng.choice([0.2, 5])))
    truth = rng.choice(n_classes, n_rows, p=prior)
    labels = np.where(rng.random(n_rows) < rng.choice([0, 0.1, 0.7]), rng.choice(n_classes, n_rows, p=prior), truth)
    labels[:2] = rng.choice(n_classes, 2, replace=False)
    logits = rng.standard_normal((n_rows, n_classes))
    logits[np.arange(n_rows), truth] += rng.choice([1, 3])
    probs = np.exp(logits * rng.choice([0.02, 1, 8]))
    probs /= probs.sum(axis=1, keepdims=True)
    if levels := rng.choice([0, 0, 1, 4, 64]):
        probs = np.round(probs * levels) / levels
        probs[probs.max(axis=1) == 0, rng.integers(n_classes)] = 1
    order = labels.argsort(kind="stable") if rng.random() < 0.3 else np.arange(n_rows)
    return labels[order], probs[order].astype(rng.choice([np.float16, np.float32, np.float64]))


class Sentences:
    """Flat tokens with ties, in sentences of which some are empty, and their other forms."""

    def __init__(self, n_sentences, seed=0):
        self.lengths = np.random.default_rng(seed).choice([0, 1, 6, 14, 30], n_sentences)
        self.lengths[0] = 5
        self.labels, self.probs = tied(int(self.lengths.sum()), 5, levels=64, seed=seed)
        self.words = np.array([f"w{row}" for row in range(len(self.labels))])
        self.ids = [f"s{sentence}" for sentence in range(n_sentences)]

    def split(self, flat):
        return np.split(flat, self.lengths.cumsum()[:-1])

    def padded(self, flat):
        padded = np.full((len(self.lengths), self.lengths.max(), *flat.shape[1:]), -100, flat.dtype)
        padded[np.arange(self.lengths.max()) < self.lengths[:, None]] = flat
        return padded

    def table(self):
        offsets, rows = np.append(0, self.lengths.cumsum()), pa.array(list(self.probs))
        columns = {"ner_tags": self.labels, "probs": rows, "tokens": self.words}
        return pa.table(
            {name: pa.ListArray.from_arrays(offsets, flat) for name, flat in columns.items()} | {"key": self.ids}
        )

    def write_shards(self, folder):
        for shard, start in enumerate(range(0, len(self.lengths), 50)):
            pq.write_table(self.table()[start : start + 50], folder / f"part-{shard}.parquet", row_group_size=20)
        return f"{folder}/part-*.parquet"


def write_images(folder):
    """Four images of different sizes: their masks, their probabilities, and a folder of each."""
    masks, probs, folders = [], [], (folder / "masks", folder / "probs")
    for image, name in enumerate(("a", "a1", "b2", "b10")):
        [mask], [values], _ = planted_images(1, 4, 20 + image, 45 - 3 * image, seed=image)
        masks.append(mask)
        probs.append(values)
        for each in folders:
            each.mkdir(exist_ok=True)
        lib("PIL.Image").fromarray(mask).save(folders[0] / f"{name}_mask.png")
        np.save(folders[1] / f"{name}.npy", values)
    return masks, probs, folders


def _without_columns(result):
    return [line for line in str(result).splitlines() if not line.startswith(("Columns:", "Read:"))]


def assert_same_estimates(result, expected):
    assert result.n_issues == expected.n_issues
    assert result.thresholds.tobytes() == expected.thresholds.tobytes()
    assert result.classes.equals(expected.classes)
    assert result.class_pairs.equals(expected.class_pairs)
    assert result.summary | {"columns": None, "forms": None} == expected.summary | {"columns": None, "forms": None}
    assert result.output.highlights.examples == expected.output.highlights.examples
    if expected.summary["task"] in ("tokens", "segmentation"):  # as text, since NaN is not equal to itself
        assert str(result.groups.to_pydict()) == str(expected.groups.to_pydict())
    for mine, theirs in zip(result.output.highlights.previews, expected.output.highlights.previews, strict=True):
        assert all(map(np.array_equal, mine, theirs, strict=True))
    assert _without_columns(result) == _without_columns(expected)


def assert_same(result, expected):
    are_lists = result.summary["task"] == "segmentation" and not result.group_shape
    assert (
        all(map(np.array_equal, result.mask, expected.mask, strict=True))
        if are_lists
        else np.array_equal(result.mask, expected.mask)
    )
    assert result.issues.equals(expected.issues)
    assert_same_estimates(result, expected)


def assert_close(result, expected):
    """For features, whose sums are floats."""
    np.testing.assert_allclose(result.thresholds, expected.thresholds, atol=1e-4)
    assert abs(result.n_issues - expected.n_issues) <= 1
    assert abs(result.confident_joint - expected.confident_joint).max() <= 1


def cli(*arguments, code=0):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def python(*arguments, cwd=None, **environment):
    """Runs Python in a new process, and returns what it printed."""
    folders = [environment.pop("PYTHONPATH", ""), str(ROOT), str(ROOT / "tests" / "helpers")]
    paths = os.pathsep.join(folders).strip(os.pathsep)
    environment = os.environ | {"PYTHONPATH": paths} | environment
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class CountingStore:
    """A folder as a file system that is not local, and the size of each read from it."""

    def __init__(self, folder):
        self.reads = reads = []

        class File(io.FileIO):
            def read(self, size=-1):
                reads.append(len(data := super().read(size)))
                return data

        class Handler(pyarrow.fs.FSSpecHandler):
            def open_input_file(self, path):
                return pyarrow.PythonFile(File(Path(folder, path)), "r")

        self.filesystem = pyarrow.fs.PyFileSystem(Handler(lib("fsspec").filesystem("dir", path=str(folder))))

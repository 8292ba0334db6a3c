"""Files that real tools wrote are read rightly, or refused."""

import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from support import INPUTS, cli, outside

import cl_fast
from cl_fast._cli.commands import main

L = "--labels labels.npy"
SAMPLES = [
    ("timm", f"{L} --probs separate.csv --probs-col prob_* --top-classes-col index_* --n-classes 4"),
    ("timm", f"{L} --probs named.parquet --top-classes-col label --class-names names.txt"),
    ("timm-top1", f"{L} --probs top1.csv --probs-col prob --top-classes-col index --n-classes 4"),
    ("spark-ml", "--probs part.parquet --label-col label --probs-col probability"),
    ("spark-ml", "--probs part.parquet"),
    (
        "label-score-pairs",
        "--probs bigquery.parquet --label-col kind --probs-col predicted_kind_probs --class-names names.txt",
    ),
    ("label-score-pairs", "--probs bigquery.parquet"),
    *(
        ("label-score-pairs", f"{L} --probs {name} --class-names names.txt")
        for name in ("pipeline.jsonl", "fasttext.txt")
    ),
    *(("text-matrices", f"{L} --probs {name}") for name in ("lightgbm.txt", "savetxt.txt", "probs.csv.gz")),
    ("text-matrices", "--labels words.txt --probs savetxt_header.csv"),
    ("imagenet-webvision", "--labels filelist.txt --probs probs.npy"),
    ("imagenet-webvision", f"{L} --probs probs.npy --class-names class_index.json"),
    ("imagenet-webvision", "--labels synsets.txt --probs probs.npy --class-names synset_mapping.txt"),
    ("imagenet-webvision", "--labels synsets.txt --probs probs.npy --class-names class_index.json"),
]


@pytest.mark.parametrize(("folder", "arguments"), SAMPLES)
def test_samples_of_real_tools(folder, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(outside(INPUTS / folder))
    cli("audit", *shlex.split(arguments), "--out", tmp_path)
    assert np.array_equal(cl_fast.load(tmp_path).mask, np.load("expected_mask.npy"))


@pytest.mark.parametrize(
    ("folder", "arguments", "refusal"),
    [
        ("ids-disagree", "--labels train.csv --probs oof.csv --label-col label --id-col image_id", "at row 110"),
        ("headings", "--probs prefixed.csv --label-col truth", None),
        ("headings", "--probs prefixed.csv --label-col truth --class-names names.txt", None),
        ("headings", "--probs plain.csv --label-col truth --class-names names.txt {each_column}", None),
        ("top1-score", "--labels labels.npy --probs pipeline.parquet", "never below 0.5"),
        ("swapped-rare", "--labels labels.npy --probs probs.npy", "misaligned"),
    ],
)
def test_files_of_other_tools(folder, arguments, refusal, tmp_path, monkeypatch):
    monkeypatch.chdir(outside(INPUTS / folder))
    each_column = " ".join(
        f"--probs-col {name}" for name in ["ash", "birch", "cedar", "elm", "fir", "hazel", "maple", "larch"]
    )
    done = CliRunner().invoke(main, ["audit", *arguments.format(each_column=each_column).split(), "--out", tmp_path])
    assert done.exit_code == (2 if refusal else 0), done.output
    assert (
        refusal in done.stderr
        if refusal
        else np.array_equal(np.load(tmp_path / "mask.npy"), np.load("expected_mask.npy"))
    )


def test_the_shared_file_without_a_header():
    folder = outside(INPUTS / "header-or-row")
    result = cl_fast.audit(folder / "scored.csv", class_names=folder / "names.txt")
    assert np.array_equal(result.mask, np.load(folder / "expected_mask.npy"))

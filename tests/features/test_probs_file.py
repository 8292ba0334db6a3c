"""The out-of-sample probabilities are written to a file, from Python and from the command line."""

import json

import numpy as np
import pytest
from support import cli

import cl_fast
from cl_fast import InputError, out_of_sample_probs
from tests.features.planted_rows import FEATURES, LABELS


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

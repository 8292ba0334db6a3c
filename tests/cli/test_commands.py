"""The command line: its options, messages, exit codes and progress."""

import csv
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import DATA, assert_same, cli, f1, load_real, python

import cl_fast
from cl_fast._synthetic import planted, write_planted


def test_the_papers_experiment(tmp_path):
    name = "cifar10-noise20-sparsity0"
    labels, truth = load_real(name, ("labels", "true_labels"))
    done = cli(
        "audit", "--labels", DATA / name / "labels.npy", "--probs", DATA / name / "pred_probs.npy", "--out", tmp_path
    )
    assert done.stdout.startswith("14,316 of 50,000 rows")
    assert round(f1(np.load(tmp_path / "mask.npy"), labels != truth), 1) == 76.7


def test_demo_help_and_version(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli("demo", "--json", "--rows", 5000)
    assert min(json.loads(done.stdout)["precision"], json.loads(done.stdout)["recall"]) > 0.85
    assert "rows/s" not in done.stderr
    assert "precision" in cli("demo", "--rows", 5000).stdout
    assert "Kept" in cli("clean", "cl_fast-demo", "--data", "cl_fast-demo.parquet", "--out", "cleaned").stdout
    (tmp_path / "cl_fast-demo.parquet").write_text("mine")
    assert "not the demo's" in cli("demo", code=2).output
    assert cl_fast.__version__ in cli("--version").stdout
    assert "--class-names" in cli("audit", "--help").stdout


def test_options_reach_the_audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels, probs, _ = planted(2000, 3)
    names, ids = ["a", "b", "c"], [f"{row:05}" for row in range(2000)]
    labels[:10], probs[20] = -1, np.nan
    columns = {f"p_{name}": np.log(column) for name, column in zip(names, probs.T, strict=True)}
    pq.write_table(pa.table({"y": labels, "fold": labels * 0, **columns}), "a.parquet")
    (tmp_path / "names.txt").write_text("\n".join(names))
    (tmp_path / "ids.txt").write_text("\n".join(ids))
    np.save("thresholds.npy", [0.5, 0.6, 0.7])
    cli(
        *["audit", "--probs", "a.parquet", "--label-col", "y", "--probs-col", "p_*", "--logits", "--out", "out"],
        *["--class-names", "names.txt", "--ids", "ids.txt", "--ignore-label", -1, "--on-invalid", "skip"],
        *["--method", "both", "--threshold", "thresholds.npy", "--frac-noise", 0.8, "--top", 50, "--scores"],
    )
    options = {"method": "both", "threshold": [0.5, 0.6, 0.7], "frac_noise": 0.8, "top": 50, "logits": True}
    options["scores"] = True
    expected = cl_fast.audit(
        labels, np.log(probs), class_names=names, ids=ids, ignore_label=-1, on_invalid="skip", **options
    )
    assert_same(cl_fast.load("out"), expected)
    assert np.array_equal(np.load("out/scores.npy"), expected.scores, equal_nan=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--probs", "nothing*.npy"], "No file matches"),
        (["--probs", "pred_probs.npy"], "Pass both"),
        (["--probs", "pred_probs.npy", "--labels", "labels.npy", "--method", "x"], "prune_by_class"),
        (["--probs", "pred_probs.npy", "--labels", "labels.npy", "--threshold", "no.npy"], "no.npy"),
        (["--probs", "pred_probs.npy", "--labels", "labels.npy", "--out", "."], "holds more"),
        (["--probs", "pred_probs.npy", "--labels", "labels.npy", "--report"], "--out"),
        (["--probs", "pred_probs.npy", "labels.npy"], "in quotes"),
        (["--probs", "pred_probs.npy", "--labels", "labels.npy", "--n-classes", "4"], "--n-classes gives 4"),
    ],
)
def test_a_refusal_is_one_message(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_planted(tmp_path, 100, 3)
    done = cli("audit", *arguments, code=2)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.slow
def test_progress_on_a_terminal_and_ctrl_c(tmp_path):
    import pty
    import termios

    labels, probs, _ = write_planted(tmp_path, 20_000, 10)
    slowed = (
        "from cl_fast._read import description as d; d.BLOCK_ROWS = 1; from cl_fast._cli.commands import main; main()"
    )
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    arguments = ["audit", "--labels", labels, "--probs", probs, "--out", tmp_path / "out"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen([sys.executable, "-c", slowed, *arguments], stderr=terminal, preexec_fn=restore) as process:
        os.close(terminal)
        shown = b""
        while b"<00:" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    os.close(screen)
    assert b"Thresholds" in shown
    assert b"rows/s" in shown
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_nothing_compiles_after_compile(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    python("-m", "cl_fast", "compile", "--dtype", "float32", "--n-classes", 12, **cache)
    compiled = sorted(tmp_path.rglob("*.nbc"))
    for n_rows, method in ((500, "posterior"), (400_000, "prune_by_noise_rate"), (400_000, "both")):
        labels, probs, _ = write_planted(tmp_path, n_rows, 10)
        arguments = ["--labels", labels, "--probs", probs, "--method", method, "--out", tmp_path / "out"]
        python("-m", "cl_fast", "audit", *arguments, **cache)
    assert sorted(tmp_path.rglob("*.nbc")) == compiled != []


def test_help_is_grouped_and_has_examples():
    printed = cli("audit", "--help").output
    assert "\nWhat to flag:\n" in printed
    assert printed.count("  cl-fast audit --") == 3


def test_a_gate_and_csv(tmp_path):
    labels, probs, _ = planted(500, 3)
    ids = ['=HYPERLINK("x")', "-5", "@a", "é,\n"] * 125
    np.save(tmp_path / "labels.npy", labels)
    np.save(tmp_path / "probs.npy", probs)
    np.save(tmp_path / "ids.npy", ids)
    run = "audit", *(each for name in ("labels", "probs", "ids") for each in (f"--{name}", tmp_path / f"{name}.npy"))
    expected, out = cl_fast.audit(labels, probs), tmp_path / "out"
    cli(*run, "--fail-above", expected.n_issues / 500)
    assert "is above 1.00%" in cli(*run, "--fail-above", "1%", "--out", out, "--csv", out / "issues.csv", code=3).stderr
    with (out / "issues.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["row"]) for row in rows] == expected.issues["row"].to_pylist()
    assert {row["id"] for row in rows} == {'\'=HYPERLINK("x")', "-5", "'@a", "é,\n"}
    assert cli(*run, "--csv", "-").stdout == cli("issues", out).stdout == (out / "issues.csv").read_text("utf-8-sig")
    cli(*run, "--out", out)
    assert not (out / "issues.csv").exists()
    assert "not a CSV of cl_fast" in cli(*run, "--csv", tmp_path / "labels.npy", code=2).output
    for wrong in (("--fail-above", "5"), ("--fail-above", "0.1", "--top", 3), ("--out", out, "--csv", out / "a.csv")):
        cli(*run, *wrong, code=2)

"""Decisions and the CSV of the issues, opened and saved again by LibreOffice."""

import csv
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cl_fast
from cl_fast import InputError
from cl_fast._output.spreadsheet import guarded, unguarded
from cl_fast._review.decisions import COLUMNS, cells_of, read_decisions
from cl_fast._review.verdicts import Verdict
from cl_fast._synthetic import planted

NAMES = ["007", "=1+1", "1/2"]
LABELS, PROBS, _ = planted(1200, 3, noise=0.3)
FORMS = [
    "{}.10",
    "{}.1",
    "00{}",
    "${}",
    "({})",
    " {}",
    "{} ",
    "{}%",
    "{}e3",
    "1,{:03}",
    "+{}",
    "-{}",
    "={}",
    "'{}",
    "{}-",
]
FORMS += ["12345678901234{:05}", "{}:30", "Jan {}", "{}-Mar", "3/{}", "€{}", ".{}", "k{}", "{} AM", "{}"]
IDS = [FORMS[row % len(FORMS)].format(row // len(FORMS) + 1) for row in range(1200)]
IDS[:5] = ["TRUE", "false", "2027-01-05", "2027-01-05T10:00:00", "a\nb"]


@pytest.fixture(scope="module")
def resave(tmp_path_factory):
    """Opens a CSV file as a person would, with or without "Detect special numbers", and saves it as CSV."""
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice Calc")
    profile = tmp_path_factory.mktemp("profile").as_uri()

    def resaved(path, detects="true"):
        opening = f"--infilter=CSV:44,34,76,1,,1033,false,{detects}"
        saving = ["--convert-to", "csv:Text - txt - csv (StarCalc):44,34,76", "--outdir", path.parent / "saved"]
        command = ["soffice", f"-env:UserInstallation={profile}", "--headless", opening, *saving, path]
        subprocess.run(command, check=True, capture_output=True, timeout=120)
        return path.parent / "saved" / path.name

    return resaved


def audit(**options):
    return cl_fast.audit(LABELS, PROBS, class_names=NAMES, ids=IDS, **options)


def write(path, rows):
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def with_verdicts(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    return write(path, [[*header, "verdict"], *([*row, "drop"] for row in rows)])


@given(st.text("'=-+@0123.,E a\t\n") | st.text())
def test_guarded_text_comes_back_and_is_no_formula(text):
    assert unguarded(guarded(text)) == text
    assert not guarded(text).startswith(tuple("=+@\t\r"))


@pytest.mark.slow
@pytest.mark.parametrize("detects", ["true", "false"])
def test_decisions_come_back_unchanged(detects, resave, tmp_path):
    rng = np.random.default_rng(0)
    pieces = [*"0123456789" * 2, *" .,:/-+%$()eET", "Jan", "may", "Sept", "Mon", "AM", "pm", "€"]
    ids = IDS + ["".join(rng.choice(pieces, rng.integers(1, 6))) for _ in range(20_000)]
    when = "2027-01-05T10:00:00.000Z"
    verdicts = [Verdict(2**62 + at, each, "relabel", "1/2", "007", 10**12, "0042", when) for at, each in enumerate(ids)]
    file = write(tmp_path / "decisions.csv", [COLUMNS, *(cells_of(each).values() for each in verdicts)])
    found = [line.verdict for line in read_decisions(resave(file, detects))]
    assert [(one, other) for one, other in zip(verdicts, found, strict=True) if one != other] == []


@pytest.mark.slow
def test_the_issues_come_back_as_decisions(resave, tmp_path):
    result = audit()
    result.write_csv(tmp_path / "issues.csv")
    verdicts = audit(decisions=with_verdicts(resave(tmp_path / "issues.csv"))).verdicts
    assert set(verdicts["status"].to_pylist()) == {"applies"}
    for ours, theirs in (("current_row", "row"), ("id", "id"), ("given_label", "given_label")):
        assert verdicts[ours].to_pylist() == result.issues[theirs].to_pylist()


@pytest.mark.slow
def test_ids_that_were_changed_without_the_guard_are_refused(resave, tmp_path):
    file = write(tmp_path / "a.csv", [["row", "id", "verdict"], [25, IDS[25], "drop"]])
    with pytest.raises(InputError, match=r"the id '2\.1', but its row 25 has the id '2\.10'"):
        audit(decisions=resave(file))

"""A data set lives through many rounds of audits, reviews, cleaning and changes, beside a small plain model of it."""

import csv
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import cl_fast
from cl_fast._review.decisions import COLUMNS, cells_of
from cl_fast._synthetic import planted

NAMES = ["cat", "dog", "fox", "owl"]
SEEDS = st.integers(0, 1000)
REVIEWERS = st.sampled_from(["Ann", "Bob"])


@dataclass
class Said:
    """A verdict, as the model keeps it."""

    reviewer: str
    seen: str
    right: str | None  # None drops the example
    settles: bool


def standing(history, label):
    """The labels that the verdicts on an example now ask for. None stands for dropping it."""
    reachable = {label}
    for _ in history:  # a correction of a correction counts too
        reachable |= {each.right for each in history if each.seen in reachable}
    is_current = [each.seen in reachable or each.right == label for each in history]
    kept = []
    for said, current in zip(history, is_current, strict=True):
        is_replaced = [
            (said.settles or said.reviewer == each.reviewer) and (current or said.seen == each.seen) for each, _ in kept
        ]
        kept = [pair for pair, replaced in zip(kept, is_replaced, strict=True) if not replaced] + [(said, current)]
    seen = {each.seen for each, current in kept if current}  # whoever saw the same label has a say too
    return {each.right for each, _ in kept if each.seen in seen}


class Rounds(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.labels = {}  # by id, in the order of the data
        self.probs = {}
        self.truth = {}
        self.history = defaultdict(list)
        self.lines = []  # of the one file of decisions, which is handed from round to round
        self.answered = {}  # for each state of the data, the rows of its spot check that someone has answered
        self.result = None
        self.n_upstream_changes = 0
        self.clock = datetime(2027, 1, 1)

    def teardown(self):
        shutil.rmtree(self.folder)

    def data(self):
        table = pa.table({"key": list(self.labels), "label": list(self.labels.values())})
        path = self.folder / f"data.{self.suffix}"
        (pq.write_table if self.suffix == "parquet" else pyarrow.csv.write_csv)(table, path)
        return path

    def decisions(self):
        with open(self.folder / "decisions.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS)
            writer.writeheader()
            writer.writerows(self.lines)
        return self.folder / "decisions.csv"

    def opinions(self, key):
        return standing(self.history[key], self.labels[key])

    def add_rows(self, count, noise, seed):
        for label, probs, truth in zip(*planted(count, 4, noise=noise, seed=seed), strict=True):
            key = str(len(self.probs))
            self.labels[key] = NAMES[label]
            self.probs[key] = probs
            self.truth[key] = NAMES[truth]

    def say(self, key, reviewer, right):
        """Add a line as the report does."""
        label = self.labels[key]
        settles = len(self.opinions(key)) > 1
        self.clock += timedelta(minutes=1)
        self.history[key].append(Said(reviewer, label, right, settles))
        verdict = "drop" if right is None else "keep" if right == label else "relabel"
        line = {"row": list(self.labels).index(key), "id": key, "verdict": verdict, "given_label": label}
        line |= {"label": right if verdict == "relabel" else "", "n_rows": len(self.labels), "reviewer": reviewer}
        self.lines.append(line | {"time": self.clock.isoformat(), "settles": "yes" if settles else ""})

    @initialize(seed=SEEDS, suffix=st.sampled_from(["parquet", "csv"]))
    def start(self, seed, suffix):
        self.suffix = suffix
        self.add_rows(300, 0.2, seed)
        self.audit(is_saved=False)
        self.review_flags("Ann", 25)

    @rule(is_saved=st.booleans())
    def audit(self, is_saved):
        probs = np.array([self.probs[key] for key in self.labels])
        options = {"class_names": NAMES, "id_col": "key", "label_col": "label", "spot_check": 30}
        unreviewed = cl_fast.audit(self.data(), probs, check_alignment=False, **options)
        self.result = cl_fast.audit(self.data(), probs, check_alignment=False, decisions=self.decisions(), **options)
        if is_saved:
            self.result.save(self.folder / "result")
            self.result = cl_fast.load(self.folder / "result")

        # No verdict is lost or rewritten, and none lands on another example.
        keys = list(self.labels)
        verdicts = self.result.verdicts.to_pylist()
        names = ("id", "verdict", "label", "given_label", "reviewer")
        assert [[each[name] for name in names] for each in verdicts] == [
            [line[name] for name in names] for line in self.lines
        ]
        for each in verdicts:
            assert each["current_row"] == (keys.index(each["id"]) if each["id"] in self.labels else None)
        self.lines = [cells_of(match.verdict) for match in self.result.review.matches]  # as the report carries them on

        flagged = [key for key in unreviewed.issues["id"].to_pylist() if len(self.opinions(key)) != 1]
        assert self.result.issues["id"].to_pylist() == flagged
        assert self.result.spot_check.equals(unreviewed.spot_check)
        self.check_measurement(self.result.summary["measured"])

    def check_measurement(self, measured):
        """There is one only if this very data's sample was answered, and it counts just those answers."""
        sample = self.result.spot_check["id"].to_pylist()
        n_answered = [*(len(self.opinions(key)) == 1 for key in sample), False].index(False)
        if measured is None:
            assert n_answered < 15
        else:
            assert measured["n_reviewed"] == n_answered
            assert n_answered < 20 or tuple(self.labels.items()) in self.answered

    @precondition(lambda self: self.result)
    @rule(reviewer=REVIEWERS, count=st.integers(1, 15))
    def review_flags(self, reviewer, count):
        for key in self.result.issues["id"].to_pylist()[:count]:
            self.say(key, reviewer, None if int(key) % 7 == 0 else self.truth[key])

    @precondition(lambda self: self.result)
    @rule(reviewer=REVIEWERS)
    def review_spot_check(self, reviewer):
        sample = self.result.spot_check["id"].to_pylist()
        for key in sample:
            self.say(key, reviewer, self.truth[key])
        self.answered[tuple(self.labels.items())] = sample
        if all(len(self.opinions(key)) == 1 for key in sample):
            self.check_measurement(self.result.measure(self.decisions()).plain)

    @rule(reviewer=REVIEWERS, seed=SEEDS)
    def give_other_opinions(self, reviewer, seed):
        rng = np.random.default_rng(seed)
        for key in rng.choice([key for key in self.labels if self.history[key]], 4):
            self.say(str(key), reviewer, [*NAMES, None][rng.integers(5)])

    @precondition(lambda self: self.result)
    @rule(action=st.sampled_from([None, "keep", "drop", "relabel", "annotate"]), adopts=st.booleans())
    def clean(self, action, adopts):
        issues = self.result.issues
        suggested = dict(zip(issues["id"].to_pylist(), issues["suggested_label"].to_pylist(), strict=True))
        expected = {}
        for key, label in self.labels.items():
            opinions = self.opinions(key)
            if len(opinions) == 1:
                [label] = opinions
            elif not opinions and key in suggested:
                label = {"drop": None, "relabel": suggested[key]}.get(action, label)
            if label is not None:
                expected[key] = label

        out = self.folder / "out"
        cleaned = cl_fast.clean(self.data(), self.result, out, action=action, decisions=self.decisions())
        copy = (pq.read_table if self.suffix == "parquet" else pyarrow.csv.read_csv)(out / f"data.{self.suffix}")
        shutil.rmtree(out)
        assert list(zip(map(str, copy["key"].to_pylist()), copy["label"].to_pylist(), strict=True)) == [
            *expected.items()
        ]
        assert sum(cleaned.verdicts.values()) == len(self.lines)
        if adopts:
            self.labels = expected
            self.result = None

    @rule(seed=SEEDS)
    def append(self, seed):
        self.add_rows(80, 0.4, seed)
        self.result = None

    @rule(seed=SEEDS)
    def shuffle(self, seed):
        keys = np.random.default_rng(seed).permutation(list(self.labels)).tolist()
        self.labels = {key: self.labels[key] for key in keys}
        self.result = None

    @precondition(lambda self: self.n_upstream_changes < 4)  # after many, the file is taken for another data set's
    @rule(seed=SEEDS, deletes=st.booleans())
    def change_upstream(self, seed, deletes):
        rng = np.random.default_rng(seed)
        reviewed = [key for key in self.labels if self.history[key]]
        for key in {str(rng.choice(reviewed)), *rng.choice(list(self.labels), 3).tolist()}:
            if deletes:
                del self.labels[key]
            else:
                self.labels[key] = NAMES[rng.integers(4)]
        self.n_upstream_changes += 1
        self.result = None

    @precondition(lambda self: not self.result)
    @rule()
    def audit_again(self):
        self.audit(is_saved=False)


TestRounds = Rounds.TestCase
TestRounds.settings = settings(max_examples=settings().max_examples // 2, stateful_step_count=25)

"""Audited rows with named classes, and what cleaning should make of them."""

import numpy as np
import pyarrow as pa
import pytest
from support import lib

import cl_fast
from cl_fast._synthetic import planted

NAMES = ["cat", "dog, wild", "fox"]
LABELS, PROBS, _ = planted(600, 3)
WORDS = np.array(NAMES)[LABELS]
RESULT = cl_fast.audit(LABELS, PROBS, class_names=NAMES, scores=True)
KEPT = np.flatnonzero(~RESULT.mask)
RELABELLED = WORDS.copy()
RELABELLED[RESULT.issues["row"].to_numpy()] = RESULT.issues["suggested_label"].to_pylist()
TABLE = pa.table({"n": np.arange(600), "label": WORDS})
each_action = pytest.mark.parametrize("action", ["drop", "relabel", "annotate"])


def clean(data, folder, action="drop", result=RESULT):
    cl_fast.clean(data, result, folder / "out", action=action, label_col="label")
    return folder / "out"


def edited(frame, action):
    """What a pandas frame should become, but for the added columns."""
    frame = frame.copy()
    if action == "relabel":
        frame.loc[:, "label"] = RELABELLED
    return frame.iloc[KEPT] if action == "drop" else frame


def pandas_frame():
    pd = lib("pandas")
    return pd.DataFrame(
        {
            "label": pd.Categorical(WORDS),
            "count": pd.array([None, *range(599)], "Int16"),
            "when": pd.date_range("2027-01-01", periods=600, tz="Europe/Paris"),
            "wait": pd.to_timedelta(np.arange(600), "s"),
            "month": pd.period_range("2000-01", periods=600, freq="M"),
            "span": pd.interval_range(0, 600),
            "text": pd.array([f"t{row}" for row in range(600)], "string"),
        }
    )

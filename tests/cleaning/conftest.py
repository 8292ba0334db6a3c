"""Small batches, and a file of decisions on the table of `naive_edit`."""

import pytest

from cl_fast._cleaning import arrays, parquet, plan_file
from cl_fast._cleaning import text as text_copy
from tests.cleaning.naive_edit import OTHER, SOUND, SUGGESTED, WORST


@pytest.fixture(scope="module")
def small_batches():
    monkeypatch = pytest.MonkeyPatch()
    monkeypatch.setattr(parquet, "BATCH_ROWS", 90)
    monkeypatch.setattr(text_copy, "CHUNK_ROWS", 70)
    monkeypatch.setattr(arrays, "BATCH_BYTES", 900)
    monkeypatch.setattr(plan_file, "WINDOW_BITS", 6)
    yield
    monkeypatch.undo()


@pytest.fixture
def decisions(tmp_path):
    lines = [f"{WORST[0]},keep", f"{WORST[1]},drop", f"{WORST[2]},relabel,{SUGGESTED[2]}"]
    lines += [f"{SOUND[0]},relabel,{OTHER}", f"{SOUND[1]},drop"]
    (tmp_path / "decisions.csv").write_text("\n".join(["row,verdict,label", *lines]))
    return tmp_path / "decisions.csv"

"""`clean` never writes to its input, and leaves nothing behind when it refuses."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import cl_fast
from cl_fast import InputError
from cl_fast._cleaning import parquet
from tests.cleaning.naive_edit import LABELS, OTHER, PROBS, RESULT, SOUND, TABLE, WORDS, files_in

pytestmark = pytest.mark.usefixtures("small_batches")


def one_label_changed():
    words = WORDS.copy()
    words[SOUND[0]] = OTHER
    return TABLE.set_column(1, "label", [words])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TABLE[1:], {}, "999 rows"),
        (TABLE.drop_columns("id").take(np.roll(np.arange(1000), 1)), {}, "no longer has the label"),
        (TABLE.set_column(0, "id", [np.arange(1000)]), {"id_col": "id"}, "has the id"),
        (one_label_changed(), {}, "rows have the label"),
        (TABLE, {"action": "delete"}, "action"),
        (TABLE, {"label_col": "nothing"}, "'nothing'"),
        (TABLE.append_column("label_score", [np.ones(1000)]), {"action": "annotate", "label_col": "label"}, "already"),
    ],
)
def test_a_refusal_leaves_nothing(data, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        cl_fast.clean(data, RESULT, tmp_path / "out", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("data", ["data", "data/a.parquet", "data/*.parquet"])
def test_two_dots_after_a_link_lead_above_its_target(tmp_path, data):
    (tmp_path / "disk" / "runs").mkdir(parents=True)
    (tmp_path / "runs").symlink_to(tmp_path / "disk" / "runs")
    for folder, order in [(tmp_path / "disk", np.arange(1000)), (tmp_path, np.arange(1000)[::-1])]:
        (folder / "data").mkdir()
        pq.write_table(TABLE.take(order), folder / "data" / "a.parquet")
        np.save(folder / "probs.npy", PROBS[order])
    above = tmp_path / "runs" / ".."
    assert np.array_equal(cl_fast.audit(LABELS, above / "probs.npy").mask, RESULT.mask)
    cl_fast.clean(above / data, RESULT, above / "out")
    assert pq.read_table(tmp_path / "disk" / "out" / "a.parquet") == TABLE.filter(~RESULT.mask)


def test_the_input_is_never_written_to(tmp_path, monkeypatch):
    (data := tmp_path / "data").mkdir()
    pq.write_table(TABLE, data / "a.parquet")
    (tmp_path / "link").symlink_to(data)
    for out in (data, data / "a.parquet", data / "inner", tmp_path / "link" / "inner"):
        with pytest.raises(InputError, match=r"exists already|inside"):
            cl_fast.clean(data, RESULT, out)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(parquet.ParquetCopy, "write", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cl_fast.clean(data, RESULT, tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "link"]
    assert files_in(data) == ["a.parquet"]


def test_masks_are_refused(tmp_path):
    masks, probs = LABELS.reshape(10, 10, 10), np.moveaxis(PROBS.reshape(10, 10, 10, 3), 3, 1)
    with pytest.raises(InputError, match="Masks cannot"):
        cl_fast.clean(masks, cl_fast.audit(masks, probs, task="segmentation"), tmp_path / "out")

"""Each earlier format opens, and a later one is refused."""

import json
import shutil

import numpy as np
import pytest
from support import assert_same

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted
from tests.storage.shared import SAVED


def test_a_later_format_is_refused(result, tmp_path):
    result.save(tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"format_version": 4}))
    with pytest.raises(InputError, match="Upgrade"):
        cl_fast.load(tmp_path)


@pytest.mark.parametrize("version", ["format-1", "format-2", "format-3"])
def test_every_format_opens_and_can_be_saved_over(version, tmp_path):
    saved = cl_fast.load(SAVED / version)
    assert saved.class_names == ["cat", "dog", "fox"]
    assert saved.confident_joint.sum() == len(saved.mask) == 200
    assert saved.n_issues == saved.mask[saved.issues["row"]].sum() > 0
    assert saved.issues["id"].to_pylist() == [f"{row}.png" for row in saved.issues["row"].to_pylist()]
    assert f"{saved.n_issues} of 200 rows" in str(saved)
    first = saved.output.highlights.examples[0]
    assert (first["row"], first["label_prob"]) == (
        saved.issues["row"][0].as_py(),
        saved.issues["given_prob"][0].as_py(),
    )
    shutil.copytree(SAVED / version, tmp_path, dirs_exist_ok=True)
    saved.save(tmp_path)
    assert_same(cl_fast.load(tmp_path), saved)


def test_the_verdicts_of_format_2_are_migrated(tmp_path):
    folder = SAVED / "format-2-reviewed"
    cl_fast.load(folder).save(tmp_path / "again")
    labels, probs, _ = planted(200, 3)
    keys = [f"{row:04}" for row in range(200)]
    options = {"class_names": ["cat", "dog", "fox"], "ids": keys}
    now = cl_fast.audit(labels, probs, decisions=folder / "decisions.csv", **options)
    cl_fast.clean(labels, now, tmp_path / "expected")
    for name, saved in (("old", cl_fast.load(folder)), ("new", cl_fast.load(tmp_path / "again"))):
        assert (saved.n_issues, saved.summary["n_reviewed"], len(saved.verdicts)) == (21, 25, 26)
        assert saved.verdicts["id"][-1].as_py() == "0200"  # it was dropped, and is gone
        stored = json.loads((folder / "summary.json").read_text())["measured"]
        assert saved.measure().plain == saved.measure(folder / "decisions.csv").plain == stored
        cl_fast.clean(labels, saved, tmp_path / name, ids=keys)
        for file in ("labels.npy", "keep.npy"):
            assert np.array_equal(np.load(tmp_path / name / file), np.load(tmp_path / "expected" / file))


def test_the_review_of_format_3_opens():
    saved = cl_fast.load(SAVED / "format-3")
    assert saved.verdicts["status"].to_pylist() == ["disputed", "disputed", "applies", "no_row"]
    assert saved.measure().n_reviewed == 20

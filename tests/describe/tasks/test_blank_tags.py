"""A blank among tags may mean absent or unknown, so it is asked about."""

import json

import numpy as np
import pyarrow as pa
import pytest
from support import INPUTS, cli, outside

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted_tags


def test_blank_tags_are_asked_about_and_read_as_told():
    folder = outside(INPUTS / "unknown-tags")
    arguments = folder / "train.csv", folder / "probs.npy"
    options = {"task": "multilabel", "class_names": folder / "names.txt", "ignore_label": -1}
    with pytest.raises(InputError, match=r'blank or NaN in row 0, column 0.*blank_tags="absent"'):
        cl_fast.audit(*arguments, **options)
    result = cl_fast.audit(*arguments, blank_tags="absent", **options)
    assert np.array_equal(result.mask, np.load(folder / "expected_mask.npy"))
    command = "audit", "--task", "multilabel", "--labels", arguments[0], "--probs", arguments[1], "--ignore-label", "-1"
    assert "--blank-tags" in cli(*command, code=2).stderr
    assert json.loads(cli(*command, "--blank-tags", "absent", "--json").stdout)["n_issues"] == result.n_issues


@pytest.mark.parametrize(
    ("options", "value"), [({"blank_tags": "absent"}, 0), ({"blank_tags": "unknown"}, -1), ({"ignore_label": None}, -1)]
)
def test_nan_and_null_lists_are_blanks(options, value, tmp_path):
    tags, probs, _ = planted_tags(400, 5)
    is_blank = np.arange(400) % 7 == 0
    expected = cl_fast.audit(
        np.where(is_blank[:, None], value, tags.astype(int)), probs, task="multilabel", ignore_label=-1
    )
    lists = [None if blank else np.flatnonzero(row).tolist() for blank, row in zip(is_blank, tags, strict=True)]
    for labels in (np.where(is_blank[:, None], np.nan, tags), lists):
        result = cl_fast.audit(labels, probs, task="multilabel", **options)
        assert np.array_equal(result.mask, expected.mask)
        assert result.n_unlabelled == expected.n_unlabelled
    assert cl_fast.clean(pa.table({"tags": lists}), result, tmp_path).n_dropped == result.mask.any(axis=1).sum()


def test_tags_that_are_never_absent_are_refused():
    tags, probs, _ = planted_tags(400, 3)
    with pytest.raises(InputError, match="No tag is absent"):
        cl_fast.audit(2 * tags.astype(int) - 1, probs, task="multilabel", ignore_label=-1)


def test_blank_rows_at_the_end_of_a_file_are_rows_without_tags(tmp_path):
    tags, probs, _ = planted_tags(400, 3)
    tags[-2:] = 0
    (tmp_path / "a.csv").write_text(
        "a,b,c\n" + "".join(",".join("1" * tag for tag in row) + "\n" for row in tags.tolist())
    )
    result = cl_fast.audit(tmp_path / "a.csv", probs, task="multilabel", blank_tags="absent")
    assert np.array_equal(result.mask, cl_fast.audit(tags, probs, task="multilabel").mask)

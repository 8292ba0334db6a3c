"""When a measurement is given, and how long it is kept."""

import numpy as np
import pyarrow as pa
import pytest
from support import cli

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted
from tests.review.keyed_rows import LABELS, NAMES, PROBS, TABLE, TRUTH, audit, true_lines, written


def test_other_labels_or_rows_give_no_measurement(tmp_path):
    result = audit(spot_check=100)
    sample = result.spot_check["row"].to_pylist()
    file = written(tmp_path, true_lines(sample))
    assert audit(spot_check=100, decisions=file).measure() == result.measure(file)
    cl_fast.clean(TABLE, result, tmp_path / "out", decisions=file)
    labels, probs, _ = planted(1000, 3, noise=0.4, seed=5)
    more = pa.table({"key": [f"new{row}" for row in range(1000)], "label": np.array(NAMES)[labels]})
    for table, values in ((tmp_path / "out", PROBS), (pa.concat_tables([TABLE, more]), np.vstack([PROBS, probs]))):
        later = audit(table, values, spot_check=100, decisions=file)
        assert len(set(later.spot_check["row"].to_pylist()) & set(sample)) < 25
        assert later.summary["measured"] is None
        assert "Measured" not in str(later)
        with pytest.raises(InputError, match="more rows"):
            later.measure()


def test_skipped_rows_do_not_bias_a_measurement(tmp_path):
    result = audit(spot_check=300)
    sample = result.spot_check["row"].to_pylist()
    errors = [row for row in sample[121:] if LABELS[row] != TRUTH[row]]
    expected = result.measure(written(tmp_path, true_lines(sample[:120])))
    assert result.measure(written(tmp_path, true_lines(sample[:120] + errors))) == expected
    assert f"leaves out {len(errors)} verdicts" in str(result)


def test_half_of_a_spot_check_is_always_enough(tmp_path):
    for seed in range(30):
        result = audit(spot_check=100, seed=seed)
        half = result.spot_check["row"].to_pylist()[:50]
        assert result.measure(written(tmp_path, true_lines(half))).n_reviewed == 50


def test_the_command_keeps_its_measurement_until_the_next_save(tmp_path):
    result = audit(spot_check=60)
    result.save(tmp_path / "out")
    file = written(tmp_path, true_lines(result.spot_check["row"].to_pylist()))
    cli("measure", tmp_path / "out", "--decisions", file)
    assert cl_fast.load(tmp_path / "out").measure() == result.measure(file)
    audit(spot_check=60, seed=1).save(tmp_path / "out")
    assert cl_fast.load(tmp_path / "out").summary["measured"] is None

"""What goes wrong while the rows are read is refused with its place."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted
from tests.describe.bad_rows import LABELS, PROBS, changed


@pytest.mark.parametrize("n_classes", [2, 5, 10, 17, 100])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_bad_value_is_found_in_any_place(n_classes, dtype):
    labels, probs, _ = planted(20, n_classes, dtype)
    for row in (0, 9, 19):
        for column in range(n_classes):
            for value in (np.nan, -0.5, 1.5):
                with pytest.raises(InputError, match=rf"1 row \({row};"):
                    cl_fast.audit(labels, changed(probs, (row, column), value))


def test_errors_name_the_shard(tmp_path):
    np.save(tmp_path / "p1.npy", PROBS[:1000])
    np.save(tmp_path / "p2.npy", changed(PROBS[1000:], 5, np.nan))
    with pytest.raises(InputError, match=r"1005; first in .*p2.npy, its row 5"):
        cl_fast.audit(LABELS, tmp_path)
    np.save(tmp_path / "p2.npy", PROBS[1000:, :3])
    with pytest.raises(InputError, match=r"\(1000, 4\).*p2.npy has \(2000, 3\)"):
        cl_fast.audit(LABELS, tmp_path)


@pytest.mark.parametrize("step", ["Confident joint", "Selection", "Flags"])
@pytest.mark.parametrize("name", ["p.npy", "p.parquet"])
def test_a_file_that_changes_between_passes(step, name, tmp_path):
    def write(probs):
        if name == "p.npy":
            np.save(tmp_path / name, probs)
        else:
            pq.write_table(pa.table({"p": probs.tolist()}), tmp_path / name)

    def rewrite(title, *_):
        if title == step:
            write(PROBS[::-1])

    write(PROBS)
    os.utime(tmp_path / name, (0, 0))
    with pytest.raises(InputError, match="changed while"):
        cl_fast.audit(LABELS, tmp_path / name, progress=rewrite)


def test_a_bad_cell_is_named(tmp_path):
    cells = PROBS.astype(str)
    cells[2500, 2] = "n/a?"
    (tmp_path / "p.csv").write_text("\n".join(["p0,p1,p2,p3", *map(",".join, cells)]))
    with pytest.raises(InputError, match=r"p.csv has 'n/a\?'.*column 'p2' of row 2500"):
        cl_fast.audit(LABELS, tmp_path / "p.csv")
    with pytest.raises(InputError, match=r"p.csv has 'n/a\?'.*column 'p2' of row 2500"):
        cl_fast.audit(LABELS == 2, tmp_path / "p.csv", probs_col="p2")


def test_text_past_its_width_limit(tmp_path):
    (tmp_path / "p.csv").write_text(",".join(map(str, range(40_000))))
    with pytest.raises(InputError, match="12,000 columns"):
        cl_fast.audit(LABELS, tmp_path / "p.csv")

"""Files are read from URLs as they are from paths."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
from support import assert_same, cli

import cl_fast
from cl_fast._read.locations import Location
from tests.describe.rounded_rows import BODY, EXPECTED, LABELS, NAMES, PROBS


def test_urls(url, tmp_path):
    table = pa.table({"label": LABELS, "probs": list(PROBS)})
    np.save(tmp_path / "labels.npy", LABELS)
    np.savez(tmp_path / "probs.npz", PROBS)
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    (tmp_path / "my probs.csv.gz").write_bytes(gzip.compress(BODY.encode()))
    pyarrow.feather.write_feather(table, tmp_path / "whole.arrow")
    (tmp_path / "parts").mkdir()
    for shard in range(12):
        np.save(tmp_path / f"probs-{shard}.npy", PROBS[25 * shard : 25 * shard + 25])
        pq.write_table(table[25 * shard : 25 * shard + 25], tmp_path / "parts" / f"{shard}.parquet")
    bucket = Location.of(url(""))
    pyarrow.fs.copy_files(str(tmp_path), bucket.path, destination_filesystem=bucket.filesystem)
    forms = [["parts"], ["parts/*.parquet"], ["**/[0-9]*.parquet"], ["par*"], ["whole.arrow"]]
    for names in (*forms, *(["labels.npy", probs] for probs in ("probs-*.npy", "probs.npz", "my probs.csv.gz"))):
        assert_same(cl_fast.audit(*map(url, names), class_names=url("names.txt")), EXPECTED)
    printed = cli("audit", "--labels", url("labels.npy"), "--probs", url("missing-*.npy"), code=2).output
    assert "No file matches s3://" in printed
    assert "secret" not in printed


def test_file_urls(tmp_path):
    np.save(tmp_path / "my probs-0.npy", PROBS)
    assert_same(cl_fast.audit(LABELS, f"{tmp_path.as_uri()}/my probs-*.npy", class_names=NAMES), EXPECTED)

"""Object stores: URLs as other tools spell them, and credentials that grant little."""

import threading
from urllib.parse import parse_qs, unquote

import numpy as np
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from support import lib

import cl_fast
from cl_fast._read.locations import Location
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(2000, 4)
TABLE = pa.table({"label": LABELS, "probs": list(PROBS)})
EXPECTED = cl_fast.audit(LABELS, PROBS).mask


def test_hadoops_and_databricks_urls(tmp_path):
    pq.write_table(TABLE, tmp_path / "a b.parquet")
    assert np.array_equal(cl_fast.audit(f"file:{tmp_path}/a%20b.parquet").mask, EXPECTED)
    assert Location.as_given("dbfs:/data/a.parquet").path == "/dbfs/data/a.parquet"
    assert Location.as_given("dbfs:/Volumes/main/a.parquet").path == "/Volumes/main/a.parquet"


class GrantsOnePrefix:
    """A mock S3 server that refuses all but the keys under team/, and notes the listings."""

    def __init__(self):
        moto = lib("moto.server")
        self._moto = moto.DomainDispatcherApplication(moto.create_backend_app)
        self.is_open = True
        self.listings = []

    def __call__(self, request, respond):
        query = parse_qs(request["QUERY_STRING"], keep_blank_values=True)
        key = unquote(request["PATH_INFO"]).removeprefix("/limited").removeprefix("/")
        if "list-type" in query:
            key = query.get("prefix", [""])[0]
            self.listings.append((key, "delimiter" in query))
        if self.is_open or key.startswith("team/") or "delete" in query:
            return self._moto(request, respond)
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        respond("403 Forbidden", [("Content-Type", "application/xml")])
        return [b"<Error><Code>AccessDenied</Code></Error>"]


@pytest.fixture
def limited():
    """The server, its file system, and a function that gives the URL of a key."""
    store = GrantsOnePrefix()
    server = lib("werkzeug.serving").make_server("127.0.0.1", 0, store, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    settings = f"endpoint_override=127.0.0.1:{server.port}&scheme=http&region=us-east-1"
    filesystem, _ = pyarrow.fs.FileSystem.from_uri(f"s3://key:secret@limited?{settings}&allow_bucket_creation=true")
    filesystem.create_dir("limited")
    store.is_open = False
    yield store, filesystem, lambda key: f"s3://key:secret@limited/{key}?{settings}"
    server.shutdown()


@pytest.mark.slow
def test_credentials_for_one_prefix_are_enough(limited):
    _, filesystem, url = limited
    pq.write_table(TABLE, "limited/team/data/at=10%3A30/a.parquet", filesystem=filesystem)
    for data in (url("team/data/at=10%3A30/a.parquet"), url("team/data")):
        result = cl_fast.audit(data)
        result.save(url("team/out"))
        assert np.array_equal(cl_fast.load(url("team/out")).mask, EXPECTED)
    result.write_csv(url("team/issues.csv"))
    cl_fast.clean(url("team/data"), result, url("team/cleaned"))
    assert cl_fast.audit(url("team/cleaned")).n_rows == np.count_nonzero(~EXPECTED)
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        result.save(url("others/out"))


@pytest.mark.slow
def test_a_pattern_lists_only_the_folders_that_match(limited):
    store, filesystem, url = limited
    for key in ("run1/part-0.parquet", "run1/logs/part-1.parquet", "other/part-0.parquet"):
        pq.write_table(TABLE, f"limited/team/globs/{key}", filesystem=filesystem)
    assert np.array_equal(cl_fast.audit(url("team/globs/run*/part-*.parquet")).mask, EXPECTED)
    assert all(is_one_level and "other" not in key for key, is_one_level in store.listings)

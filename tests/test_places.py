"""Where input lies: folders with dead files, URLs as other tools spell them, and stores that grant little."""

import mmap
import os
import tarfile
import threading
from urllib.parse import parse_qs, unquote

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from cl_fast._read.files import file_at
from support import lib

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted

LABELS, PROBS, _ = planted(2000, 4)
TABLE = pa.table({"label": LABELS, "probs": list(PROBS)})
EXPECTED = cl_fast.audit(LABELS, PROBS).mask


@pytest.mark.parametrize("log", ["_spark_metadata/0", "day=1/_committed_123"])
def test_a_folder_whose_log_names_the_live_files_is_refused(log, tmp_path):
    (tmp_path / "day=1").mkdir()
    (tmp_path / log).parent.mkdir(exist_ok=True)
    (tmp_path / log).write_text("v1")
    paths = [tmp_path / "day=1" / f"part-0000{index}.parquet" for index in range(2)]
    for path in paths:
        pq.write_table(TABLE, path)
        path.with_suffix(".csv").write_text("label\n0\n1\n")
    for data in (tmp_path, f"{tmp_path}/*/*.parquet", f"{tmp_path}/*/*.csv", ds.dataset(paths)):
        with pytest.raises(InputError, match=r"superseded or deleted.*spark\.read"):
            cl_fast.audit(data, PROBS)
    assert np.array_equal(cl_fast.audit(paths[0]).mask, EXPECTED)


def test_hadoops_and_databricks_urls(tmp_path):
    pq.write_table(TABLE, tmp_path / "a b.parquet")
    assert np.array_equal(cl_fast.audit(f"file:{tmp_path}/a%20b.parquet").mask, EXPECTED)
    assert file_at("dbfs:/data/a.parquet").path == "/dbfs/data/a.parquet"
    assert file_at("dbfs:/Volumes/main/a.parquet").path == "/Volumes/main/a.parquet"


def test_a_dataset_of_another_library_is_refused_by_name():
    class LanceDataset(ds.Dataset):
        def __init__(self):
            pass

    with pytest.raises(InputError, match=r"LanceDataset.*to_table"):
        cl_fast.audit(LanceDataset())


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("cat/a.tif", "TIFF picture"),
        ("cat/a.jpg", "JPEG picture"),
        ("a.tar", "Unpack"),
        (".", "To audit pictures"),
        ("cat/a.bmp", "no format"),
    ],
)
def test_other_files_get_advice_that_fits(name, advice, tmp_path):
    for file in ("cat/a.tif", "cat/a.jpg", "cat/a.bmp", "dog/a.png"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        lib("PIL.Image").new("RGB", (9, 9)).save(tmp_path / file)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(tmp_path / "cat", "cat")
    with pytest.raises(InputError, match=advice) as refusal:
        cl_fast.audit(tmp_path / name, PROBS)
    assert "UTF-8" not in str(refusal.value)
    assert "task=" not in str(refusal.value)


def test_a_spill_does_not_rely_on_the_files_position(shrink, monkeypatch):
    """On Windows, CPython's mmap moves it."""
    real_mmap = mmap.mmap

    def as_on_windows(descriptor, *arguments, **options):
        os.lseek(descriptor, 0, os.SEEK_SET)
        return real_mmap(descriptor, *arguments, **options)

    monkeypatch.setattr(mmap, "mmap", as_on_windows)
    shrink(170)
    assert np.array_equal(cl_fast.audit(LABELS.astype(float), PROBS).mask, EXPECTED)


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

"""Settings and fixtures for all the tests, and the rule that nothing skips in CI."""

import importlib.util
import multiprocessing
import os
import shutil
import uuid
from contextlib import ExitStack

import hypothesis
import pytest
from spark_sessions import start
from support import DATA, REAL_SETS, ROOT, lib, load_real, shrunk

# So that a failed assert shows its values also in the modules that a folder's tests share.
pytest.register_assert_rewrite(*(f"tests.{path.parent.name}" for path in ROOT.glob("tests/*/__init__.py")))
pytest.register_assert_rewrite("oracle_checks")

# Set before any worker starts, so that no S3 client looks for a cloud machine's credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

# Some of cleanlab's functions start a pool for each tag, and every process of it would import cleanlab again.
multiprocessing.set_forkserver_preload(["cleanlab"])

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,  # the first example compiles
    max_examples=int(os.environ.get("CL_FAST_SEEDS", 60)),
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "url" in item.fixturenames:
            item.add_marker("slow")  # it needs the mock server


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    # pytest reports an expected failure as skipped. It is no skip if the test ran until it failed.
    if hasattr(report, "wasxfail") and call.excinfo and not call.excinfo.errisinstance(pytest.xfail.Exception):
        return report
    return _no_skips_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skips_in_ci((yield))


def _no_skips_in_ci(report):
    if report.skipped and os.environ.get("CL_FAST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip here: {report.longrepr}"
        vars(report).pop("wasxfail", None)  # or the failure would not change the exit code
    return report


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """On small models, BLAS threads that compete for a busy machine make a test 30 times slower."""
    if importlib.util.find_spec("threadpoolctl"):
        importlib.import_module("threadpoolctl").threadpool_limits(1, "blas")


@pytest.fixture(params=REAL_SETS)
def real_set(request):
    """(folder, labels, probabilities) of each real data set."""
    return DATA / request.param, *load_real(request.param)


@pytest.fixture
def shrink():
    """`support.shrunk`, from the call to the end of the test."""
    with ExitStack() as stack:
        yield lambda block_rows: stack.enter_context(shrunk(block_rows))


@pytest.fixture(scope="module")
def spark():
    if not shutil.which("java"):
        pytest.skip("needs Java 17")
    session = start("local[2]")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def store_port():
    """A mock S3 server on this machine."""
    server = lib("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def url(store_port):
    """Gives the URL of a path in a new bucket."""
    bucket = uuid.uuid4().hex
    settings = f"endpoint_override=127.0.0.1:{store_port}&scheme=http&region=us-east-1"
    filesystem, _ = lib("pyarrow.fs").FileSystem.from_uri(
        f"s3://key:secret@{bucket}?{settings}&allow_bucket_creation=true"
    )
    filesystem.create_dir(bucket)
    return lambda path: f"s3://key:secret@{bucket}/{path}?{settings}"

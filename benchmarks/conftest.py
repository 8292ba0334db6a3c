"""Each benchmark adds a row of ratios to a table. A missed target is shown, and does not fail: machines are noisy."""

import multiprocessing
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from measure import figure, machine, rounds_for
from tabulate import tabulate

from cl_fast._synthetic import write_planted

TABLES = defaultdict(list)

# Otherwise cleanlab's times would include one import of it for each process of its pools.
multiprocessing.set_forkserver_preload(["cleanlab"])


def pytest_addoption(parser):
    parser.addoption(
        "--size", choices=("quick", "full"), default="quick", help="quick uses a 20th of the rows or fewer"
    )
    parser.addoption("--labels", type=Path, help="compare on this .npy file and --probs, and run nothing else")
    parser.addoption("--probs", type=Path)
    parser.addoption("--files", type=Path, help="keep the generated files in this folder, and use them again")


def pytest_configure(config):
    if (config.getoption("labels") is None) != (config.getoption("probs") is None):
        raise pytest.UsageError("Pass both --labels and --probs.")
    config.option.benchmark_quiet = True


def pytest_collection_modifyitems(config, items):
    own_files = config.getoption("labels") is not None
    items[:] = [item for item in items if (item.name == "test_own_files") == own_files]


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(f"\n{machine()}; size {config.getoption('size')}")
    for title, rows in TABLES.items():
        terminalreporter.write_line(f"\n{title}\n\n{tabulate(rows, 'keys', 'github', disable_numparse=True)}")


@pytest.fixture(scope="session")
def full(request):
    return request.config.getoption("size") == "full"


@pytest.fixture(scope="session")
def rows(full):
    return lambda count, quick=20: count if full or count <= 10_000 else count // quick


@pytest.fixture
def timed(benchmark):
    """Times cl_fast's side with pytest-benchmark: the best of several warm runs."""

    def run(function, rounds=None, setup=None):
        benchmark.pedantic(function, setup=setup, rounds=rounds or rounds_for(function))
        return benchmark.stats["min"]

    return run


@pytest.fixture
def record(request):
    def add(title, row):
        if "benchmark" in request.fixturenames:
            request.getfixturevalue("benchmark").extra_info[title] = row
        TABLES[title].append(
            {name: figure(value) if isinstance(value, float) else value for name, value in row.items()}
        )

    return add


@pytest.fixture
def folder(request):
    with tempfile.TemporaryDirectory(dir=request.config.getoption("files")) as path:
        yield Path(path)


@pytest.fixture
def files(request, folder):
    """Writes (labels.npy, pred_probs.npy) of a shape, a block at a time."""

    def write(n_rows, n_classes, dtype=np.float32):
        home = (request.config.getoption("files") or folder) / f"{n_rows}x{n_classes}-{np.dtype(dtype)}"
        if not home.exists():
            needed = 1.2 * n_rows * (n_classes * np.dtype(dtype).itemsize + 16)
            if shutil.disk_usage(folder).free < needed:
                pytest.skip(f"needs {needed / 1e9:.0f} GB free in {folder.parent}")
            draft = Path(tempfile.mkdtemp(dir=folder))
            write_planted(draft, n_rows, n_classes, dtype)[2].unlink()
            draft.rename(home)
        return home / "labels.npy", home / "pred_probs.npy"

    return write


@pytest.fixture(scope="module")
def spark():
    sql = pytest.importorskip("pyspark.sql")
    if not shutil.which("java"):
        pytest.skip("needs Java 17")
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.driver.memory": "4g"}
    session = sql.SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    yield session
    session.stop()

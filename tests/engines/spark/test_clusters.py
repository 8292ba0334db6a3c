"""Spark with executors in processes of their own, and through Spark Connect."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from spark_sessions import SPARK_MARKS, start
from support import METHODS, lib, python

import cl_fast
from cl_fast._synthetic import planted
from tests.engines.spark.shared import LAYOUTS, TABLE, check, check_annotated, expected

sql = pytest.importorskip("pyspark.sql", reason="needs the extra 'spark'")
pytestmark = SPARK_MARKS


def check_cleaned(df, result, local, folder, action):
    cl_fast.clean(df, result, folder / action, action=action)
    cl_fast.clean(TABLE, local, folder / f"local {action}", action=action)
    found, wanted = (pq.read_table(folder / name).sort_by("id") for name in (action, f"local {action}"))
    assert found.to_pylist() == wanted.to_pylist()


def check_other_master(session, master, folder):
    def fail_once(batches):
        marker = Path(folder, "failed")
        if master != "connect" and not marker.exists():
            marker.touch()
            raise RuntimeError("the one failure")
        yield from batches

    fail_once.__module__ = "__main__"  # sent by value, as executors cannot import the tests
    for index, settings in enumerate([{"threshold": 90}, *({"method": method} for method in METHODS)]):
        df = LAYOUTS[index % 3](session.createDataFrame(TABLE))
        result = cl_fast.spark.audit(df.mapInArrow(fail_once, df.schema), id_col="id", **settings)
        check(result, expected(id_col="id", **settings))
    check_annotated(result, expected(id_col="id", **settings))
    pq.write_table(TABLE, Path(folder, "a.parquet"))
    check(cl_fast.spark.audit(Path(folder, "a.parquet"), id_col="id"), expected(id_col="id"))
    result.save(Path(folder, "out"))
    check_cleaned(df, result, expected(id_col="id", **settings), Path(folder), "annotate")
    check_cleaned(session.createDataFrame(TABLE), expected(), expected(), Path(folder), "relabel")  # by position
    print(type(df).__module__)
    return result


@pytest.mark.parametrize("master", ["local-cluster[2,1,1024]", "connect"])
def test_other_masters(master, tmp_path):
    """A process holds one JVM, so these run in their own."""
    home = str(Path(sql.__file__).parents[1])
    code = f"""
import contextlib, cl_fast, pytest, spark_sessions
from tests.engines.spark.test_clusters import check_other_master
with contextlib.ExitStack() as stack:
    session = spark_sessions.start({master!r})
    stack.callback(session.stop)
    result = check_other_master(session, {master!r}, {str(tmp_path)!r})
with pytest.raises(cl_fast.InputError, match="session has stopped"):
    result.issues
"""
    printed = python(
        "-c", code, cwd=tmp_path, SPARK_HOME=home, SPARK_WORKER_DIR=str(tmp_path), SPARK_SCALA_VERSION="2.13"
    )
    assert ("connect" in printed) == (master == "connect") != (tmp_path / "failed").exists()
    assert cl_fast.load(tmp_path / "out").n_issues == expected(id_col="id", method="posterior").n_issues


def executors_with_scratch_files(spark):
    """The process of each executor that has some, and its folder of them."""
    found = {}
    psutil = lib("psutil")
    for process in psutil.Process(spark.sparkContext._gateway.proc.pid).children(recursive=True):
        with suppress(psutil.Error, KeyError, FileNotFoundError):  # it has just ended
            if "CoarseGrainedExecutorBackend" in " ".join(process.cmdline()):
                folders = process.environ()["SPARK_EXECUTOR_DIRS"].split(os.pathsep)
                if scratch := [each for folder in folders for each in Path(folder).rglob("cl_fast-*")]:
                    found[process.pid] = max(scratch, key=os.path.getmtime)
    return found


def audit_while_an_executor_dies(folder):
    from cl_fast._engines.spark.engine import SparkEngine

    spark = start("local-cluster[2,1,1024]", {"spark.task.cpus": "0.5"})
    labels, probs, _ = planted(8000, 100)
    table = pa.table({"label": labels, "probs": pa.array(list(probs), pa.list_(pa.float32()))})
    pq.write_table(table, path := f"{folder}/a.parquet", row_group_size=1000)
    expected = cl_fast.audit(table).issues.to_pydict()
    run = SparkEngine._run
    killed = []

    def run_and_kill(engine, *arguments):
        outcomes = run(engine, *arguments)
        executors = executors_with_scratch_files(spark)
        if executors and engine not in killed:
            assert len(set(executors.values())) == len(executors)
            process, scratch = executors.popitem()
            os.kill(process, signal.SIGKILL)
            shutil.rmtree(scratch, ignore_errors=True)  # Spark may be removing it too
            killed.append(engine)
        return outcomes

    SparkEngine._run = run_and_kill
    for source in (path, spark.createDataFrame(table)):
        assert cl_fast.spark.audit(source).issues.toArrow().to_pydict() == expected
    print(len(killed), "killed")


def test_an_executor_dies_between_passes(tmp_path):
    """Each executor has a scratch folder of its own, and a task has half a core."""
    code = f"import {__name__} as tests; tests.audit_while_an_executor_dies({str(tmp_path)!r})"
    home = str(Path(lib("pyspark").__file__).parent)
    environment = {"SPARK_HOME": home, "SPARK_WORKER_DIR": str(tmp_path), "SPARK_SCALA_VERSION": "2.13"}
    assert "2 killed" in python("-c", code, cwd=tmp_path, **environment)

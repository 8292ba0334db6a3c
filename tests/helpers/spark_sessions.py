"""Starts Spark on this machine."""

import os
import shutil
import socket
import sys

import pytest
from support import lib

SPARK_MARKS = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("java"), reason="needs Java 17"),
    pytest.mark.filterwarnings("ignore"),
]


def start(master, more_settings=()):
    sql = lib("pyspark.sql")
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "2", "spark.driver.host": "127.0.0.1"}
    settings["spark.ui.showConsoleProgress"] = "false"
    settings |= dict(more_settings)
    if master != "connect":
        return sql.SparkSession.builder.master(master).config(map=settings).getOrCreate()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings |= {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": str(port)}
    settings["spark.plugins"] = "org.apache.spark.sql.connect.SparkConnectPlugin"
    sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    from pyspark.sql.connect.session import SparkSession

    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"  # as builder.remote does, which refuses a server in this process
    session = SparkSession(f"sc://127.0.0.1:{port}")
    SparkSession._set_default_and_active_session(session)
    return session

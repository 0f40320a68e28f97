"""One small cluster for the folder: two executor processes of one core each, on loopback."""

import os
import shutil

import pytest


@pytest.fixture(scope="module")
def spark():
    pytest.importorskip("pyspark")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        pytest.skip("Spark needs Java")
    from featrec.spark import session

    # These JVMs live for a minute, which the optimizing compiler would not pay back.
    quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    config = {f"spark.{role}.extraJavaOptions": quick for role in ("driver", "executor")}
    with session("local-cluster[2,1,1024]", config | {"spark.locality.wait": "0"}) as running:
        yield running

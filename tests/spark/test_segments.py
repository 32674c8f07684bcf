"""A segment that cannot reach its driver, and tasks that run a second time, on a local Spark."""

import socket
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

pytest.importorskip("pyspark")

from fityard.algorithms.ipm_pa import Params
from fityard.data.matrix import SparseRows
from fityard.features.examples import Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard.settings import Settings
from fityard.store.files.folder import DataFolder
from fityard_workers.backends.spark import Spark
from fityard_workers.backends.spark.tasks import by_ring
from fityard_workers.backends.spark.workspace import workspace_of
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.ipm_pa import spark as ipm_pa_on_spark
from fityard_workers.solvers.ipm_pa.cpu import UncalibratedSolver
from fityard_workers.training.solver import Cluster, Task
from tests.support.processes import until


def trained(task):
    solver = UncalibratedSolver(Params(shards=2, epochs=3), task)
    try:
        return [solver.step().metrics for _ in range(3)], solver.model().weights.tolist()
    finally:
        solver.close()


def test_without_the_link_and_with_late_twins_of_its_tasks_the_model_is_the_same(
    tmp_path, monkeypatch
):
    random, folder = np.random.default_rng(0), DataFolder.of(Settings(data_dir=tmp_path))
    indices = (np.arange(5) * 10 + random.integers(10, size=(400, 5))).ravel()
    X = SparseRows(np.arange(0, 2001, 5), indices, None, 50)
    examples = Examples(X, random.integers(2, size=400, dtype=np.int32), np.arange(400))
    task = Task(
        TrainingSet(IdEncoder(np.arange(50)), examples, None, np.arange(2)), 0, "cpu", Threads(1)
    )
    checkpoints = []

    def unlinked_and_twice(work, all_pairs, context, segment):
        """Spark speculates only on another host, so the second attempt is made by hand."""

        def files():
            return {p: p.stat().st_mtime_ns for p in (folder.root / segment.group).iterdir()}

        segment = replace(segment, driver=silent.getsockname())
        outcome = by_ring(work, all_pairs, context, segment)
        adopted = files()
        by_ring(work, all_pairs, context, segment)
        checkpoints.append((adopted, files()))
        return outcome

    monkeypatch.setattr(ipm_pa_on_spark, "by_ring", unlinked_and_twice)
    monkeypatch.setenv("PYSPARK_PYTHON", "")  # starting Spark sets these two
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    spark = Spark("local[2]", {"spark.fityard.idleSeconds": "0"}, tmp_path)
    cluster = Cluster(spark, partial(workspace_of, folder, "job_0123456789abcdef"), 2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # ours, and not listening
        assert trained(replace(task, backend="spark", cluster=cluster)) == trained(task)
    ((adopted, later),) = checkpoints
    assert adopted.items() < later.items()
    until(lambda: spark._context is None, what="the idle context to stop")

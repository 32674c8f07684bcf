"""What the extensions cost: a long job's whole time, over that of its solver's steps."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.harness import Row, duration, service
from fityard.schemas.jobs import Job
from fityard.store.files.folder import DataFolder
from fityard_workers.backends.spark import Spark
from fityard_workers.engine.messages import Assignment, StopRequest, Succeeded
from fityard_workers.engine.train import TrainingJob
from fityard_workers.solvers.registry import SOLVERS, WARM_UPS
from tests.support.samples import classes, libsvm_text


def _times(job: Job, folder: DataFolder) -> tuple[dict[str, float], float]:
    solver: Any = SOLVERS[job.algorithm]
    step, stepping = solver.step, 0.0

    def timed(self: Any) -> Any:
        nonlocal stepping
        started = time.perf_counter()
        observation = step(self)
        stepping += time.perf_counter() - started
        return observation

    spark = Spark("local", {}, Path(tempfile.gettempdir()))
    with mock.patch.object(solver, "step", timed):
        answer = TrainingJob(Assignment(job, 1), folder, spark, lambda _: None, StopRequest()).run()
    assert isinstance(answer, Succeeded)
    return answer.outcome.timings, stepping


def run(quick: bool) -> Iterator[Row]:
    for warm_up in WARM_UPS.values():
        warm_up()
    with service() as serve:
        dataset = serve.api.upload(libsvm_text(*classes(rows=30_000, features=40)))
        for algorithm, epochs in (("ipm_pa", 10_000), ("mlp", 500)):
            epochs //= 10 if quick else 1
            job = Job(**serve.api.train(algorithm, dataset, params={"epochs": 1}))
            job.id, job.params["epochs"] = f"{job.id}-long", epochs
            timings, stepping = _times(job, DataFolder(serve.data_dir))
            whole, scoring = sum(timings.values()), timings["evaluate"] / stepping
            share, peer = whole / stepping - 1, f"its steps {duration(stepping)}"
            what = f"{algorithm}, 30,000 rows × {epochs:,} epochs, with all extensions"
            result = f"{share:+.1%}, of which {scoring:.1%} scores held-out rows"
            yield Row(what, duration(whole), peer, result, "3%", share < 0.03)

"""What the checks for leaks cost, as a share of the job that runs them."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.harness import Row, duration, service, upload
from benchmarks.service import census_file
from benchmarks.table_memory import table_file
from benchmarks.timing import timed
from fityard.evaluation.leaks import leak_warnings
from fityard.schemas.jobs import Job
from fityard.store.files.folder import DataFolder
from fityard_workers.backends.spark import Spark
from fityard_workers.engine import train
from fityard_workers.engine.messages import Assignment, StopRequest, Succeeded

REPEATS = 3


def _checking_seconds(job: Job, folder: DataFolder) -> float:
    """Run the job again in this process, and return the time of its checks alone."""
    spent = []

    def timed_checks(*arguments: Any) -> Any:
        spent.append(timed(leak_warnings, *arguments))
        return spent[-1].result

    spark = Spark("local", {}, Path(tempfile.gettempdir()))
    assignment = Assignment(job.model_copy(update={"id": f"{job.id}-again"}), 2)
    with mock.patch.object(train, "leak_warnings", timed_checks):
        answer = train.TrainingJob(assignment, folder, spark, lambda _: None, StopRequest()).run()
    assert isinstance(answer, Succeeded)
    return sum(run.seconds for run in spent)


def run(quick: bool) -> Iterator[Row]:
    rows = 20_000 if quick else 200_000
    workloads = [
        ("ipm_pa", census_file(), census_file().name, {}),
        ("ipm_pa", table_file(rows, classes=True), f"a table of {rows:,} rows", {"target": "y"}),
        ("lasso", table_file(rows), f"a table of {rows:,} rows", {"target": "y"}),
        ("lasso", table_file(300, levels=(5, 5)), "a table of 300 rows", {"target": "y"}),
    ]
    with service() as serve:
        for algorithm, path, what, fields in workloads:
            dataset = upload(serve, path)
            runs = [timed(serve.api.train, algorithm, dataset, **fields) for _ in range(REPEATS)]
            whole, job = min(run.seconds for run in runs), Job(**runs[0].result)
            checks = min(_checking_seconds(job, DataFolder(serve.data_dir)) for _ in range(REPEATS))
            times, share = (duration(checks), f"the job {duration(whole)}"), checks / whole
            yield Row(f"`{algorithm}` on {what}", *times, f"{share:.1%}", "5%", share < 0.05)

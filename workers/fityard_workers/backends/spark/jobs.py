"""The Spark jobs of one fit: they wait for executors, can be cancelled, and are repeated."""

import logging
import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from fityard.errors import Unavailable
from fityard_workers.backends.spark.checkpoints import Workspace
from fityard_workers.backends.spark.context import Spark, cause_of

ATTEMPTS = 4
POLL_SECONDS = 0.05
Given = TypeVar("Given")
Result = TypeVar("Result")
log = logging.getLogger(__name__)


class SparkJobs:
    """`check` raises if the fit is cancelled. `most_tasks` caps the tasks that run at once."""

    def __init__(
        self, spark: Spark, workspace: Workspace, most_tasks: int, check: Callable[[], None]
    ) -> None:
        self.spark, self.workspace = spark, workspace
        self.most_tasks, self.check = most_tasks, check
        self.elastic = spark.setting("spark.dynamicAllocation.enabled", "false").lower() == "true"
        self._executor_wait = float(spark.setting("spark.fityard.executorWaitSeconds", "120"))
        self._last_seen = time.monotonic()  # when there last was an executor
        self.failures: list[BaseException] = []  # since the last success
        self.warnings: dict[str, str] = {}  # the details, by code
        self._repeats = 0

    def await_slots(self) -> int:
        """Wait for an executor, and return how many tasks to run at once."""
        self.spark.context()
        self._last_seen = time.monotonic()
        if self.elastic:  # executors come only when tasks are waiting
            return self.most_tasks
        while not (slots := self._slots()):
            self._pause(0.2)
        return min(slots, self.most_tasks)

    def _slots(self) -> int:
        if slots := self.spark.slots():
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > self._executor_wait:
            raise Unavailable(
                "spark_unavailable",
                f"Spark gave no executor in {self._executor_wait:g} s. Check that the cluster has "
                "workers with free cores and memory, and that they can reach this worker.",
            )
        return slots

    @contextmanager
    def running(
        self, job: Callable[[Any, Given], Result], given: Given
    ) -> Iterator[Future[Result]]:
        """Call `job` with the SparkContext and `given`, in a thread. Leaving cancels it."""
        context, pool, name = self.spark.context(), ThreadPoolExecutor(2), secrets.token_hex(8)

        def run() -> Result:
            context.setJobGroup(name, "fityard")
            return job(context, given)

        def cancel() -> None:
            while not future.done():  # a cancel does nothing before the job has reached Spark
                context.cancelJobGroup(name)
                wait([future], 0.5)

        future = pool.submit(run)
        try:
            yield future
        finally:
            pool.submit(cancel)
            pool.shutdown(wait=False)

    def has_ended(self, future: Future[Any]) -> bool:
        """Wait a moment for a running job, and tell whether it has succeeded or failed."""
        ended = bool(wait([future], POLL_SECONDS).done)
        self.check()
        if not ended and time.monotonic() - self._last_seen > self._executor_wait / 10:
            self._slots()
        return ended

    def run(self, job: Callable[[Any, int], Result]) -> Result:
        """Return the result of `job`, which takes the SparkContext and the number of tasks."""
        while True:
            tasks = self.await_slots()
            with self.running(job, tasks) as future:
                while not self.has_ended(future):
                    continue
            if (failure := future.exception()) is None:
                self.failures.clear()
                return future.result()
            self.recover(failure)

    def recover(self, failure: BaseException) -> None:
        """Prepare to repeat a job that has failed, or give up. An outage of the store is free."""
        cause = cause_of(failure)
        if self.workspace.is_away():
            while self.workspace.is_away():
                self._pause(1.0)
        else:
            self.failures.append(failure)
        if len(self.failures) >= ATTEMPTS:
            raise Unavailable(
                "spark_failed",
                f"A segment failed {ATTEMPTS} times on Spark; the last time: {cause}. Executors "
                "need NumPy, SciPy and numba, and either obstore and the bucket's AWS_* variables, "
                "or the data folder under the same path as the worker.",
            ) from failure
        log.warning("Repeating a Spark segment: %s", cause)
        self._repeats += 1
        self.warnings["segment_repeated"] = (
            f"{self._repeats} Spark segments were repeated, which changes no result. "
            f"The last cause: {cause}."
        )
        self._pause(1.0)  # until Spark has noticed a lost executor

    def _pause(self, seconds: float) -> None:
        for _ in range(round(seconds / POLL_SECONDS)):
            time.sleep(POLL_SECONDS)
            self.check()

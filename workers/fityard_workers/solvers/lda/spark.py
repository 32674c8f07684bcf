"""The sampler on Spark, as the driver sees it: segments that report sweeps, and are retried."""

import logging
import secrets
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

from fityard.data.arrays import Array
from fityard.errors import Unavailable
from fityard_workers.backends.spark import Spark, cause_of
from fityard_workers.solvers.lda.cpu import Sweeps
from fityard_workers.solvers.lda.crew import word_counts
from fityard_workers.solvers.lda.ring import RingUnavailableError
from fityard_workers.solvers.lda.segments import Segment, by_ring, by_shuffle
from fityard_workers.solvers.lda.shelf import Checkpoint, Shelf

ATTEMPTS = 4
POLL_SECONDS = 0.05
log = logging.getLogger(__name__)


class SparkSampler:
    """`check` raises if the job is cancelled. `most_tasks` caps the tasks that run at once."""

    def __init__(
        self, spark: Spark, shelf: Shelf, most_tasks: int, check: Callable[[], None]
    ) -> None:
        self._spark, self._shelf, self._check = spark, shelf, check
        self._most_tasks = min(most_tasks, shelf.layout.parts)
        self._elastic = spark.setting("spark.dynamicAllocation.enabled", "false").lower() == "true"
        self._ring = not self._elastic and spark.setting("spark.fityard.rotation", "") != "shuffle"
        self._seconds = float(spark.setting("spark.fityard.segmentSeconds", "30"))
        self._patience = float(spark.setting("spark.fityard.executorWaitSeconds", "120"))
        self._checkpoint: Checkpoint | None = None
        self._reported = 0
        self.setbacks: list[str] = []  # why segments were repeated

    def sweeps(self, last: int) -> Sweeps:
        failures: list[Exception] = []
        while self._reported < last:
            self._await_executors()
            tasks = (
                self._most_tasks if self._elastic else min(self._most_tasks, self._spark.slots())
            )
            name, secret = secrets.token_hex(4), secrets.token_bytes(32)
            segment = Segment(
                self._shelf, self._checkpoint, name, last, max(tasks, 1), self._seconds, secret
            )
            failure = yield from self._attempt(segment)
            failures = [*failures, failure] if failure else []
            if failures:
                self._recover(failures)

    def _attempt(self, segment: Segment) -> Generator[dict[str, float], None, Exception | None]:
        context, read, served = self._spark.context(), 0, time.monotonic()
        pool = ThreadPoolExecutor(1)
        job: Future[Checkpoint] = pool.submit(
            by_ring if self._ring else by_shuffle, context, segment
        )
        try:
            while True:
                ended = bool(wait([job], POLL_SECONDS).done)
                self._check()
                if ended and job.exception() is None:
                    if self._checkpoint:
                        self._shelf.discard(self._checkpoint.name)
                    self._checkpoint = job.result()
                for sweep, metrics in self._shelf.reports(segment.name, read):
                    # The last sweep waits for its checkpoint, of which the model is made.
                    if sweep == segment.last and (not ended or job.exception()):
                        break
                    read, served = read + 1, time.monotonic()
                    if sweep > self._reported:  # a repeated segment gives the same sweeps again
                        self._reported = sweep
                        yield metrics
                if ended:
                    break
                if time.monotonic() - served > self._patience:
                    self._require_executors()
                    served = time.monotonic()
        finally:
            if not job.done():
                context.cancelAllJobs()
            pool.shutdown(wait=False)
        if isinstance(failure := job.exception(), Exception):
            self._shelf.discard(segment.name)
            return failure
        return None

    def _recover(self, failures: list[Exception]) -> None:
        cause = cause_of(failures[-1])
        if len(failures) >= ATTEMPTS:
            raise Unavailable(
                "spark_failed",
                f"A segment failed {ATTEMPTS} times on Spark; the last time: {cause}. Executors "
                "need NumPy and numba, and the data folder under the same path as the worker.",
            ) from failures[-1]
        log.warning("Repeating a Spark segment: %s", cause)
        self.setbacks.append(cause)
        if sum(RingUnavailableError.__name__ in str(failure) for failure in failures) >= 2:
            self._ring = False
        self._pause(1.0)  # until Spark has noticed a lost executor

    def _pause(self, seconds: float) -> None:
        for _ in range(round(seconds / POLL_SECONDS)):
            time.sleep(POLL_SECONDS)
            self._check()

    def _await_executors(self) -> None:
        self._spark.context()
        if self._elastic:  # they come only when tasks are waiting
            return
        deadline = time.monotonic() + self._patience
        while not self._spark.slots() and time.monotonic() < deadline:
            self._pause(0.2)
        self._require_executors()

    def _require_executors(self) -> None:
        if not self._spark.slots():
            raise Unavailable(
                "spark_unavailable",
                f"Spark gave no executor in {self._patience:g} s. Check that the cluster has "
                "workers with free cores and memory, and that they can reach this worker.",
            )

    def word_counts(self) -> Array:
        return word_counts(self._shelf.layout, partial(self._shelf.column, self._checkpoint))

    def document_counts(self) -> Iterator[Array]:
        assert self._checkpoint is not None
        return map(
            partial(self._shelf.documents, self._checkpoint), range(self._shelf.layout.parts)
        )

"""The sampler on Spark, as the driver sees it: segments that report sweeps, and are retried."""

import logging
import secrets
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from fityard.data.arrays import Array
from fityard.errors import Unavailable
from fityard_workers.backends.spark import Spark, cause_of
from fityard_workers.solvers.lda.checkpoints import Checkpoint, CheckpointStore, Report
from fityard_workers.solvers.lda.kernels import Prior
from fityard_workers.solvers.lda.ring import RingUnavailableError
from fityard_workers.solvers.lda.segments import Segment, by_ring, by_shuffle
from fityard_workers.solvers.lda.sweep import is_measured, word_counts

ATTEMPTS = 4
POLL_SECONDS = 0.05
log = logging.getLogger(__name__)


class SparkSampler:
    """A `cpu.Sampler` whose sweeps are done by Spark's executors.

    They run ahead in segments, and `sweep` returns as each sweep's report arrives. `check` raises
    if the job is cancelled. `most_tasks` caps the tasks that run at once. With `watched`, a segment
    ends at every measured sweep, so that the model can be scored there.
    """

    def __init__(
        self,
        spark: Spark,
        checkpoints: CheckpointStore,
        most_tasks: int,
        check: Callable[[], None],
        watched: bool,
    ) -> None:
        self._spark, self._checkpoints = spark, checkpoints
        self._check, self._watched = check, watched
        self._most_tasks = min(most_tasks, checkpoints.layout.parts)
        self._elastic = spark.setting("spark.dynamicAllocation.enabled", "false").lower() == "true"
        self._ring = not self._elastic and spark.setting("spark.fityard.rotation", "") != "shuffle"
        self._seconds = float(spark.setting("spark.fityard.segmentSeconds", "30"))
        self._executor_wait = float(spark.setting("spark.fityard.executorWaitSeconds", "120"))
        self._checkpoint: Checkpoint | None = None
        self._reports: Generator[Report, None, None] | None = None
        self._running = ""  # the name of the current segment
        self._latest = Report(0, {}, False)
        self.done = 0
        self.retry_causes: list[str] = []  # why segments were repeated

    @property
    def settled(self) -> bool:
        return self._checkpoint is not None and self._checkpoint.sweep == self.done

    def settle_soon(self) -> None:
        self._checkpoints.ask_to_end(self._running)

    def sweep(self, last: int) -> dict[str, float]:
        if self._reports is None:
            self._reports = self._segments(last)
        self.done += 1
        # A repeated segment gives the same sweeps again.
        self._latest = next(report for report in self._reports if report.sweep == self.done)
        return self._latest.metrics if is_measured(self.done, last) else {}

    def measure(self) -> dict[str, float]:
        return self._latest.metrics

    def close(self) -> None:
        if self._reports:
            self._reports.close()

    def _segments(self, last: int) -> Generator[Report, None, None]:
        """Run one segment after another, repeat those that fail, and yield reports."""
        failures: list[Exception] = []
        while True:
            self._await_executors()
            slots = self._most_tasks if self._elastic else max(self._spark.slots(), 1)
            coming = range(self.done, last + 1)
            segment = Segment(
                checkpoints=self._checkpoints,
                start=self._checkpoint,
                name=secrets.token_hex(4),
                last=last,
                until=next(s for s in coming if is_measured(s, last)) if self._watched else last,
                tasks=min(self._most_tasks, slots),
                seconds=self._seconds,
                secret=secrets.token_bytes(32),
            )
            failure = yield from self._attempt(segment)
            if failure:
                failures.append(failure)
                self._recover(failures)
            else:
                failures.clear()

    def _attempt(self, segment: Segment) -> Generator[Report, None, Exception | None]:
        """Run one segment and yield its reports. Return its error, if it fails."""
        context = self._spark.context()
        read, last_heard = 0, time.monotonic()
        self._running = segment.name
        pool = ThreadPoolExecutor(1)
        job = pool.submit(by_ring if self._ring else by_shuffle, context, segment)
        try:
            while True:
                ended = bool(wait([job], POLL_SECONDS).done)
                self._check()
                for report in self._checkpoints.reports(segment.name, read):
                    if report.ends_segment:  # it counts only once its checkpoint is whole
                        if not ended or job.exception():
                            break
                        self._replace_checkpoint(job.result())
                    read += 1
                    last_heard = time.monotonic()
                    yield report
                if ended:
                    break
                if time.monotonic() - last_heard > self._executor_wait:
                    self._require_executors()
                    last_heard = time.monotonic()
        finally:
            if not job.done():
                context.cancelAllJobs()
            pool.shutdown(wait=False)
        if isinstance(failure := job.exception(), Exception):
            self._checkpoints.discard(segment.name)
            return failure
        return None

    def _replace_checkpoint(self, checkpoint: Checkpoint) -> None:
        if self._checkpoint:
            self._checkpoints.discard(self._checkpoint.name)
        self._checkpoint = checkpoint

    def _recover(self, failures: list[Exception]) -> None:
        """Prepare to repeat a segment after `failures` in a row, or give up."""
        cause = cause_of(failures[-1])
        if len(failures) >= ATTEMPTS:
            raise Unavailable(
                "spark_failed",
                f"A segment failed {ATTEMPTS} times on Spark; the last time: {cause}. Executors "
                "need NumPy and numba, and the data folder under the same path as the worker.",
            ) from failures[-1]
        log.warning("Repeating a Spark segment: %s", cause)
        self.retry_causes.append(cause)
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
        deadline = time.monotonic() + self._executor_wait
        while not self._spark.slots() and time.monotonic() < deadline:
            self._pause(0.2)
        self._require_executors()

    def _require_executors(self) -> None:
        if not self._spark.slots():
            raise Unavailable(
                "spark_unavailable",
                f"Spark gave no executor in {self._executor_wait:g} s. Check that the cluster has "
                "workers with free cores and memory, and that they can reach this worker.",
            )

    def prior(self) -> Prior:
        return self._checkpoints.prior(self._checkpoint)

    def word_counts(self) -> Array:
        column = partial(self._checkpoints.column, self._checkpoint)
        return word_counts(self._checkpoints.layout, column)

    def document_counts(self) -> Iterator[Array]:
        assert self._checkpoint is not None
        documents = partial(self._checkpoints.documents, self._checkpoint)
        return map(documents, range(self._checkpoints.layout.parts))

    def state(self) -> dict[str, Any]:
        assert self._checkpoint is not None
        return self._checkpoints.state(self._checkpoint)

    def restore(self, state: dict[str, Any]) -> None:
        self.done = state["sweep"]
        self._checkpoint = Checkpoint("restored", self.done)
        self._checkpoints.put_state(state, self._checkpoint.name)

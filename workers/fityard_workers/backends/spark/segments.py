"""A fit of many steps, as the driver sees it: segments that run ahead, and report each step."""

import secrets
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from fityard.errors import Unavailable
from fityard_workers.backends.spark.checkpoints import DRIVER, Checkpoint
from fityard_workers.backends.spark.jobs import SparkJobs
from fityard_workers.backends.spark.link import DriverEnd, Report
from fityard_workers.backends.spark.ring import RingUnavailableError
from fityard_workers.backends.spark.tasks import Outcome, Segment

SegmentJob = Callable[[Any, Segment], Outcome]  # it takes the SparkContext


class Segments:
    """Runs a fit that has `parts` shards `by_ring`, or without a ring `by_shuffle`, if it can.

    `until` takes the next step, and gives the last that the same segment may do.
    """

    def __init__(
        self,
        jobs: SparkJobs,
        parts: int,
        until: Callable[[int], int],
        by_ring: SegmentJob,
        by_shuffle: SegmentJob | None = None,
    ) -> None:
        self._jobs, self._parts, self._until = jobs, parts, until
        self._job, self._by_shuffle = by_ring, by_shuffle
        self._link: DriverEnd | None = None
        self._reports = self._all_reports()
        self.checkpoint: Checkpoint | None = None
        self.done = 0  # steps
        if by_shuffle and jobs.spark.setting("spark.fityard.rotation", "") == "shuffle":
            self._job = by_shuffle
        elif jobs.elastic:
            self._fall_back(
                "Dynamic allocation forbids barrier stages",
                "Set spark.dynamicAllocation.enabled to false",
            )

    def _fall_back(self, cause: str, remedy: str) -> None:
        if self._by_shuffle is None:
            detail = f"{cause}, and this algorithm needs the ring. {remedy}, or use backend cpu."
            raise Unavailable("spark_unavailable", detail)
        self._job = self._by_shuffle
        self._jobs.warnings["spark_shuffle"] = (
            f"{cause}, so the job used Spark's shuffle, which gives the same model far more "
            f"slowly. {remedy}."
        )

    @property
    def settled(self) -> bool:
        """Whether `checkpoint` is that of the step `done`."""
        return self.checkpoint is not None and self.checkpoint.step == self.done

    def settle_soon(self) -> None:
        """Make `settled` hold after one of the next steps."""
        if self._link:
            self._link.ask_to_end()

    def step(self) -> dict[str, float]:
        """Wait for the next step, and return its metrics."""
        self.done += 1
        # A repeated segment reports the same steps again.
        return next(report for report in self._reports if report.step == self.done).metrics

    def start_at(self, step: int) -> Checkpoint:
        """Go on from a new checkpoint of `step`, whose arrays the caller must now save."""
        checkpoint = Checkpoint(self._jobs.workspace.new_group(), step, (DRIVER,) * self._parts)
        self._adopt(checkpoint)
        self.done = step
        return checkpoint

    def close(self) -> None:
        """Cancel the segment that is running, if one is."""
        self._reports.close()

    def _adopt(self, checkpoint: Checkpoint) -> None:
        if self.checkpoint:
            self._jobs.workspace.discard(self.checkpoint.group)
        self.checkpoint = checkpoint

    def _all_reports(self) -> Generator[Report, None, None]:
        """Run one segment after another, and repeat those that fail."""
        jobs = self._jobs
        while True:
            failure = yield from self._attempt()
            if failure is None:
                jobs.failures.clear()
                continue
            jobs.recover(failure)
            if sum(RingUnavailableError.__name__ in str(one) for one in jobs.failures) >= 2:
                self._fall_back(
                    "The executors could not connect to each other",
                    "Allow TCP between them on any port",
                )

    def _attempt(self) -> Generator[Report, None, BaseException | None]:
        """Run one segment and yield its reports. Return its error, if it fails."""
        jobs, setting = self._jobs, self._jobs.spark.setting
        tasks, secret = min(jobs.await_slots(), self._parts), secrets.token_bytes(32)
        host = setting("spark.driver.host", "127.0.0.1").strip("[]")
        own = setting("spark.driver.bindAddress", host), int(setting("spark.fityard.port", "0"))
        heard = 0
        with closing(DriverEnd(*own, secret)) as self._link:
            segment = Segment(
                start=self.checkpoint,
                group=jobs.workspace.new_group(),
                until=self._until(self.done),
                parts=self._parts,
                tasks=tasks,
                seconds=float(setting("spark.fityard.segmentSeconds", "30")),
                secret=secret,
                driver=(host, self._link.port),
            )
            with jobs.running(self._job, segment) as future:
                while not jobs.has_ended(future):
                    for report in self._link.reports():
                        heard += 1
                        yield report
        if failure := future.exception():
            jobs.workspace.discard(segment.group)
            return failure
        reports, checkpoint = future.result()
        yield from reports[heard:-1]
        self._adopt(checkpoint)
        yield reports[-1]
        return None

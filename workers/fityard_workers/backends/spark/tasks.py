"""A segment as its tasks see it: some consecutive steps of a fit, in one barrier stage."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fityard_workers.backends.spark.checkpoints import Checkpoint, task_name
from fityard_workers.backends.spark.link import Report, TaskEnd
from fityard_workers.backends.spark.ring import Ring, join_ring


@dataclass(frozen=True)
class Segment:
    """One attempt at some consecutive steps. Every task gets a copy."""

    start: Checkpoint | None
    group: str  # of the checkpoint that it writes
    until: int  # the last step that it may do
    parts: int  # the fit's shards
    tasks: int
    seconds: float  # it ends with the first step after this time
    secret: bytes  # admits a task to the ring, and to the driver
    driver: tuple[str, int]  # the address of the link

    def parts_of(self, rank: int) -> range:
        """Return the shards that belong to one task."""
        return range(self.parts * rank // self.tasks, self.parts * (rank + 1) // self.tasks)

    def checkpoint(self, step: int, writers: list[str]) -> Checkpoint:
        """Describe what the tasks have written, given their names by rank."""
        by_part = (name for rank, name in enumerate(writers) for _ in self.parts_of(rank))
        return Checkpoint(self.group, step, tuple(by_part))


class Outcome(NamedTuple):
    """What a segment returns through Spark."""

    reports: list[Report]
    checkpoint: Checkpoint


class RingTask:
    """One task of a segment. After each step it calls `ends_after`, and then `report`."""

    def __init__(self, segment: Segment, ring: Ring, link: TaskEnd | None) -> None:
        self.segment, self.ring, self._link = segment, ring, link
        self.name, self.parts = task_name(), segment.parts_of(ring.rank)
        self.reports: list[Report] = []
        self._deadline: float | None = None
        self._ends = False

    def start_clock(self) -> None:
        """Begin the segment's time now, so that loading does not use it up."""
        self._deadline = time.monotonic() + self.segment.seconds

    def ends_after(self, step: int) -> bool:
        """Tell whether this step is the segment's last. The first task decides for all."""
        assert self._deadline is not None
        due = False
        if self._link:
            due = self._link.asked_to_end() or time.monotonic() > self._deadline
        agreed = bool(self.ring.all_reduce(np.array([due], np.int32))[0])
        self._ends = agreed or step == self.segment.until
        return self._ends

    def report(self, step: int, metrics: dict[str, float]) -> None:
        """Tell the driver of a step. It hears of the last only once the checkpoint is whole."""
        if self._link:
            self.reports.append(Report(step, metrics))
            if not self._ends:
                self._link.send(self.reports[-1])


def by_ring(
    work: Callable[[RingTask], None], all_pairs: bool, context: Any, segment: Segment
) -> Outcome:
    """Run `work` in every task. It does the steps, and writes its parts of the checkpoint."""
    ranks = context.parallelize(range(segment.tasks), segment.tasks)
    results = ranks.barrier().mapPartitions(partial(_run, work, all_pairs, segment)).collect()
    reports = results[0][1]
    return Outcome(reports, segment.checkpoint(reports[-1].step, [name for name, _ in results]))


def _run(
    work: Callable[[RingTask], None], all_pairs: bool, segment: Segment, _: object
) -> Iterator[tuple[str, list[Report]]]:
    from pyspark import BarrierTaskContext

    context = BarrierTaskContext.get()
    rank = context.partitionId()
    host = context.getTaskInfos()[rank].address.rpartition(":")[0].strip("[]")
    # Spark's barrier takes up to a second, which a task that is alone can spare.
    gather = context.allGather if segment.tasks > 1 else lambda own: [own]
    with ExitStack() as stack:
        ring = stack.enter_context(join_ring(host, rank, gather, segment.secret, all_pairs))
        link = None
        if rank == 0:
            link = stack.enter_context(closing(TaskEnd(segment.driver, segment.secret)))
        task = RingTask(segment, ring, link)
        work(task)
    yield task.name, task.reports

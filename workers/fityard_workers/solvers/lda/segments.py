"""The Spark jobs that take the sampler from one checkpoint to the next, and their tasks.

Executors import this. It needs PySpark, NumPy and numba.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda.checkpoints import Checkpoint, Report, Shelf
from fityard_workers.solvers.lda.ring import join_ring
from fityard_workers.solvers.lda.sweep import Alone, Crew, Link, is_measured, metrics_of

Message = tuple[int, tuple[str, Any]]  # to a task: what it is, and itself


@dataclass(frozen=True)
class Segment:
    shelf: Shelf
    start: Checkpoint | None
    name: str  # of the checkpoint that it writes
    last: int  # the job's last sweep
    until: int  # the last that this segment may do
    tasks: int
    seconds: float
    secret: bytes

    @property
    def first(self) -> int:
        return 0 if self.start is None else self.start.sweep + 1

    def crew(self, rank: int, checkpoint: Checkpoint | None) -> Crew:
        parts = self.shelf.layout.parts
        shards = range(parts * rank // self.tasks, parts * (rank + 1) // self.tasks)
        return self.shelf.crew(shards, checkpoint)


def by_ring(context: Any, segment: Segment) -> Checkpoint:
    """Do as many sweeps as fit in the segment's time, in one barrier stage."""
    ranks = context.parallelize(range(segment.tasks), segment.tasks)
    return Checkpoint(
        segment.name, ranks.barrier().mapPartitions(partial(_ring_task, segment)).collect()[0]
    )


def _ring_task(segment: Segment, _: object) -> Iterator[int]:
    from pyspark import BarrierTaskContext

    task, shelf, threads = BarrierTaskContext.get(), segment.shelf, Threads(1)
    rank, deadline = task.partitionId(), time.monotonic() + segment.seconds
    crew = segment.crew(rank, segment.start)
    joining: AbstractContextManager[Link] = nullcontext(Alone())
    if segment.tasks > 1:
        host = task.getTaskInfos()[rank].address.rpartition(":")[0].strip("[]")
        sizes = shelf.layout.column_sizes
        joining = join_ring(host, rank, task.allGather, segment.secret, sizes)
    with joining as link:
        for sweep in range(segment.first, segment.until + 1):
            crew.sweep(sweep, link, threads)
            due = rank == 0 and (time.monotonic() > deadline or shelf.asked_to_end(segment.name))
            ends = bool(link.total(np.array([due], np.int32))[0]) or sweep == segment.until
            metrics = {}
            if ends or (sweep and is_measured(sweep, segment.last)):
                metrics = metrics_of(shelf.layout, crew.measure(link, threads), crew.totals)
            if rank == 0:
                shelf.report(segment.name, Report(sweep, metrics, ends))
            if ends:
                break
    shelf.put(crew, segment.name)
    yield sweep


def by_shuffle(context: Any, segment: Segment) -> Checkpoint:
    """Do one sweep with a shuffle after each diagonal. Tasks need neither a barrier nor sockets."""
    ranks = context.parallelize(range(segment.tasks), segment.tasks)
    crews = ranks.map(lambda rank: (rank, segment.crew(rank, segment.start)))
    for diagonal in range(segment.shelf.layout.parts):
        messages = crews.flatMap(partial(_sample_and_post, segment, diagonal))
        crews = messages.partitionBy(segment.tasks, int).mapPartitions(partial(_gather, diagonal))
    crews.foreach(lambda pair: segment.shelf.put(pair[1], segment.name))

    end = Checkpoint(segment.name, segment.first)
    link: Link = _FromShelf(segment.shelf, end)
    sums = ranks.map(lambda rank: segment.crew(rank, end).measure(link, Threads(1))).collect()
    metrics = metrics_of(segment.shelf.layout, np.sum(sums, axis=0), segment.shelf.totals(end))
    segment.shelf.report(segment.name, Report(end.sweep, metrics, True))
    return end


def _sample_and_post(segment: Segment, diagonal: int, pair: tuple[int, Crew]) -> Iterator[Message]:
    rank, crew = pair
    change = crew.sample(segment.first, diagonal, Threads(1))
    yield (rank - 1) % segment.tasks, ("column", crew.columns.pop(crew.turn(diagonal)[0]))
    yield rank, ("crew", crew)
    for other in range(segment.tasks):
        yield other, ("change", change)


def _gather(diagonal: int, messages: Iterable[Message]) -> Iterator[tuple[int, Crew]]:
    ranks, received = zip(*messages, strict=True)
    by_kind = dict(received)
    crew: Crew = by_kind["crew"]
    crew.columns[crew.turn(diagonal)[1]] = by_kind["column"]
    crew.totals += np.sum([item for kind, item in received if kind == "change"], axis=0)
    yield ranks[0], crew


@dataclass(frozen=True)
class _FromShelf:
    """Measuring changes no count, so each task can read the columns by itself."""

    shelf: Shelf
    checkpoint: Checkpoint

    def total(self, own: Array) -> Array:
        return own

    def rotate(self, leaving: Array, arriving: int) -> Array:
        return self.shelf.column(self.checkpoint, arriving)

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
from fityard_workers.solvers.lda import priors
from fityard_workers.solvers.lda.checkpoints import Checkpoint, CheckpointStore, Report
from fityard_workers.solvers.lda.ring import join_ring
from fityard_workers.solvers.lda.sweep import (
    Communicator,
    ShardGroup,
    SingleGroup,
    is_measured,
    metrics_of,
)

Message = tuple[int, tuple[str, Any]]  # the receiving task's rank, then a kind and the content


@dataclass(frozen=True)
class Segment:
    """One attempt at some consecutive sweeps. Every task gets a copy."""

    checkpoints: CheckpointStore
    start: Checkpoint | None
    name: str  # of the checkpoint that it writes
    last: int  # the job's last sweep
    until: int  # the last that this segment may do
    tasks: int
    seconds: float  # it ends with the first sweep after this time
    secret: bytes  # admits a neighbour to the ring

    @property
    def first(self) -> int:
        """The first sweep to do. Sweep 0 gives the tokens their first topics."""
        return 0 if self.start is None else self.start.sweep + 1

    def load_group(self, rank: int, checkpoint: Checkpoint | None) -> ShardGroup:
        """Load the shards that belong to the task `rank`."""
        parts = self.checkpoints.layout.parts
        shards = range(parts * rank // self.tasks, parts * (rank + 1) // self.tasks)
        return self.checkpoints.load_group(shards, checkpoint)


def by_ring(context: Any, segment: Segment) -> Checkpoint:
    """Do as many sweeps as fit in the segment's time, in one barrier stage."""
    ranks = context.parallelize(range(segment.tasks), segment.tasks)
    last_sweeps = ranks.barrier().mapPartitions(partial(_ring_task, segment)).collect()
    return Checkpoint(segment.name, last_sweeps[0])


def _ring_task(segment: Segment, _: object) -> Iterator[int]:
    """Sweep one task's shards, write them to the checkpoint, and yield the last sweep done."""
    from pyspark import BarrierTaskContext

    task = BarrierTaskContext.get()
    checkpoints, threads = segment.checkpoints, Threads(1)
    rank = task.partitionId()
    deadline = time.monotonic() + segment.seconds
    group = segment.load_group(rank, segment.start)
    joining: AbstractContextManager[Communicator] = nullcontext(SingleGroup())
    if segment.tasks > 1:
        host = task.getTaskInfos()[rank].address.rpartition(":")[0].strip("[]")
        sizes = checkpoints.layout.column_sizes
        joining = join_ring(host, rank, task.allGather, segment.secret, sizes)
    with joining as peers:
        for sweep in range(segment.first, segment.until + 1):
            group.sweep(sweep, peers, threads)
            # The first task decides and tells the others, so that all end with the same sweep.
            due = rank == 0 and (
                time.monotonic() > deadline or checkpoints.asked_to_end(segment.name)
            )
            ends = bool(peers.all_reduce(np.array([due], np.int32))[0]) or sweep == segment.until
            metrics = {}
            if ends or (sweep and is_measured(sweep, segment.last)):
                sums = group.measure(peers, threads)
                metrics = metrics_of(checkpoints.layout, group.prior, sums, group.totals)
            if rank == 0:
                checkpoints.report(segment.name, Report(sweep, metrics, ends))
            if ends:
                break
    checkpoints.put(group, segment.name)
    if rank == 0:
        checkpoints.put_prior(group.prior, segment.name)
    yield sweep


def by_shuffle(context: Any, segment: Segment) -> Checkpoint:
    """Do one sweep with a shuffle after each diagonal. Tasks need neither a barrier nor sockets."""
    checkpoints = segment.checkpoints
    ranks = context.parallelize(range(segment.tasks), segment.tasks)
    groups = ranks.map(lambda rank: (rank, segment.load_group(rank, segment.start)))
    for diagonal in range(checkpoints.layout.parts):
        messages = groups.flatMap(partial(_sample_and_send, segment, diagonal))
        groups = messages.partitionBy(segment.tasks, int).mapPartitions(partial(_gather, diagonal))
    seen = groups.flatMap(partial(_put_and_tally, segment)).collect()

    end, prior = Checkpoint(segment.name, segment.first), checkpoints.prior(segment.start)
    if seen:
        prior = priors.learnt(prior, priors.summed(seen), checkpoints.totals(end))
    checkpoints.put_prior(prior, segment.name)
    peers: Communicator = _FromCheckpoint(checkpoints, end)
    measured = ranks.map(lambda rank: segment.load_group(rank, end).measure(peers, Threads(1)))
    sums = np.sum(measured.collect(), axis=0)
    metrics = metrics_of(checkpoints.layout, prior, sums, checkpoints.totals(end))
    checkpoints.report(segment.name, Report(end.sweep, metrics, True))
    return end


def _put_and_tally(segment: Segment, pair: tuple[int, ShardGroup]) -> Iterator[priors.Histograms]:
    """Write a group to the checkpoint, and yield its histograms if the priors are due."""
    _, group = pair
    segment.checkpoints.put(group, segment.name)
    if group.layout.learns_after(segment.first):
        yield group.histograms(Threads(1))


def _sample_and_send(
    segment: Segment, diagonal: int, pair: tuple[int, ShardGroup]
) -> Iterator[Message]:
    """Sample one group's blocks of a diagonal, and yield its messages for the shuffle.

    The leaving column goes to the task before, the group goes to its own task, and the change in
    the topic totals goes to every task.
    """
    rank, group = pair
    change = group.sample(segment.first, diagonal, Threads(1))
    leaving, _ = group.moving_columns(diagonal)
    yield (rank - 1) % segment.tasks, ("column", group.columns.pop(leaving))
    yield rank, ("group", group)
    for other in range(segment.tasks):
        yield other, ("change", change)


def _gather(diagonal: int, messages: Iterable[Message]) -> Iterator[tuple[int, ShardGroup]]:
    """Put one task's group together again from the messages that were sent to it."""
    ranks, received = zip(*messages, strict=True)
    by_kind = dict(received)
    group: ShardGroup = by_kind["group"]
    _, arriving = group.moving_columns(diagonal)
    group.columns[arriving] = by_kind["column"]
    group.totals += np.sum([item for kind, item in received if kind == "change"], axis=0)
    yield ranks[0], group


@dataclass(frozen=True)
class _FromCheckpoint:
    """A `Communicator` for measuring, which reads each column from a checkpoint.

    Measuring changes no count, so the tasks need not talk. The driver adds up their sums.
    """

    checkpoints: CheckpointStore
    checkpoint: Checkpoint

    def all_reduce(self, own: Array) -> Array:
        return own

    def rotate(self, leaving: Array, arriving: int) -> Array:
        return self.checkpoints.column(self.checkpoint, arriving)

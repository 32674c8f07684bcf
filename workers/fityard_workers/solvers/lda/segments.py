"""The two ways in which Spark's tasks take the sampler from one checkpoint to the next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.spark.checkpoints import Checkpoint, part_key, task_name
from fityard_workers.backends.spark.link import Report
from fityard_workers.backends.spark.ring import Ring
from fityard_workers.backends.spark.tasks import Outcome, RingTask, Segment
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda import priors
from fityard_workers.solvers.lda.checkpoints import CheckpointStore
from fityard_workers.solvers.lda.layout import zeroed_counts
from fityard_workers.solvers.lda.sweep import (
    Communicator,
    ShardGroup,
    SingleGroup,
    is_measured,
    metrics_of,
)

Message = tuple[int, tuple[str, Any]]  # the receiving task's rank, then a kind and the content


def _first_sweep(segment: Segment) -> int:
    """Sweep 0 gives the tokens their first topics."""
    return 0 if segment.start is None else segment.start.step + 1


@dataclass(frozen=True)
class _OverRing:
    """A `Communicator` that passes each column to the task before."""

    ring: Ring
    column_sizes: Array

    def all_reduce(self, own: Array) -> Array:
        return self.ring.all_reduce(own)

    def rotate(self, leaving: Array, arriving: int) -> Array:
        return self.ring.exchange(leaving, zeroed_counts(int(self.column_sizes[arriving])))


def sweep_in_ring(checkpoints: CheckpointStore, last: int, task: RingTask) -> None:
    """Sweep one task's shards until the segment ends. `last` is the job's last sweep."""
    segment, layout, threads = task.segment, checkpoints.layout, Threads(1)
    group = checkpoints.load_group(task.parts, segment.start)
    peers = _OverRing(task.ring, layout.column_sizes) if segment.tasks > 1 else SingleGroup()
    task.start_clock()
    for sweep in range(_first_sweep(segment), segment.until + 1):
        group.sweep(sweep, peers, threads)
        ends, metrics = task.ends_after(sweep), {}
        if ends or (sweep and is_measured(sweep, last)):
            metrics = metrics_of(layout, group.prior, group.measure(peers, threads), group.totals)
        task.report(sweep, metrics)
        if ends:
            break
    checkpoints.put(group, segment.group, task.name)
    if task.ring.rank == 0:
        checkpoints.put_prior(group.prior, part_key(segment.group, task.name, "priors"))


def by_shuffle(checkpoints: CheckpointStore, context: Any, segment: Segment) -> Outcome:
    """Do one sweep with a shuffle after each diagonal. Tasks need neither a barrier nor sockets."""

    def load(checkpoint: Checkpoint | None, rank: int) -> ShardGroup:
        return checkpoints.load_group(segment.parts_of(rank), checkpoint)

    ranks = context.parallelize(range(segment.tasks), segment.tasks)
    groups = ranks.map(lambda rank: (rank, load(segment.start, rank)))
    for diagonal in range(checkpoints.layout.parts):
        messages = groups.flatMap(partial(_sample_and_send, segment, diagonal))
        groups = messages.partitionBy(segment.tasks, int).mapPartitions(partial(_gather, diagonal))
    written = groups.map(partial(_put_and_tally, checkpoints, segment)).collect()

    end = segment.checkpoint(_first_sweep(segment), [name for name, _ in written])
    prior, totals = checkpoints.prior(segment.start), checkpoints.totals(end)
    if checkpoints.layout.learns_after(end.step):
        prior = priors.learnt(prior, priors.summed([seen for _, seen in written]), totals)
    checkpoints.put_prior(prior, end.key("priors"))
    peers: Communicator = _FromCheckpoint(checkpoints, end)
    measured = ranks.map(lambda rank: load(end, rank).measure(peers, Threads(1)))
    metrics = metrics_of(checkpoints.layout, prior, np.sum(measured.collect(), axis=0), totals)
    return Outcome([Report(end.step, metrics)], end)


def _put_and_tally(
    checkpoints: CheckpointStore, segment: Segment, pair: tuple[int, ShardGroup]
) -> tuple[str, priors.Histograms | None]:
    """Write a group to the checkpoint. Return the writer, and histograms if the priors are due."""
    _, group = pair
    checkpoints.put(group, segment.group, task_name())
    due = group.layout.learns_after(_first_sweep(segment))
    return task_name(), group.histograms(Threads(1)) if due else None


def _sample_and_send(
    segment: Segment, diagonal: int, pair: tuple[int, ShardGroup]
) -> Iterator[Message]:
    """Sample one group's blocks of a diagonal, and yield its messages for the shuffle.

    The leaving column goes to the task before, the group goes to its own task, and the change in
    the topic totals goes to every task.
    """
    rank, group = pair
    change = group.sample(_first_sweep(segment), diagonal, Threads(1))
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

"""The epochs of one Spark task, which round exactly as those of `shards.Shards` do.

A task has some consecutive shards, and owns as large a share of the features. In a round, each
shard fetches its rows, asks the owners for the weights of those rows' features, learns, and sends
the weights back. An owner adds the changes in the order of the shards, whichever task has them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, row_spans, scratch_array
from fityard.data.pairs import Expansion
from fityard_workers.backends.spark.checkpoints import part_key
from fityard_workers.backends.spark.rows import StoredRows
from fityard_workers.backends.spark.tasks import RingTask
from fityard_workers.solvers.ipm_pa import kernels, mixing
from fityard_workers.solvers.ipm_pa.batch_rows import put_numbers_first, renumber, with_pairs
from fityard_workers.solvers.ipm_pa.feature_range import FeatureRange
from fityard_workers.solvers.ipm_pa.schedule import Plan, Schedule
from fityard_workers.solvers.ipm_pa.visit_order import VisitOrder
from fityard_workers.solvers.visits import Visits, Weighting

ROW_WEIGHTS, LEVELS = "row-weights", "levels"  # the names of arrays in the group of the rows


@dataclass(frozen=True)
class Fit:
    """All that a task is told. The plan has no weighting, since that is stored with the rows."""

    plan: Plan
    schedule: Schedule
    rows: StoredRows
    weighted: bool
    slab_rows: int  # threads sum the losses of so many rows at a time
    is_number: Array | None  # (width,), if threads would learn by `learn_binary_blocks`
    warm: bool = False

    def columns_of(self, part: int) -> slice:
        """Return the columns that go with one shard."""
        columns, shards = self.plan.columns, self.plan.shards
        return slice(columns * part // shards, columns * (part + 1) // shards)


class Batch(NamedTuple):
    """Some rows, whose features are renumbered so that they need only their own weights."""

    examples: tuple[Array, Array, Array | None, Array]  # CSR's arrays, and the classes
    expansion: Expansion
    wanted: list[Array]  # by owner: the columns, counted from that owner's first


def learn_in_ring(fit: Fit, task: RingTask) -> None:
    """Do epochs until the segment ends, and write this task's part of the checkpoint."""
    start = task.segment.start
    shards = _TaskShards(fit, task)
    task.start_clock()
    for epoch in range(start.step if start else 0, task.segment.until):
        metrics = shards.epoch(epoch)
        ends = task.ends_after(epoch + 1)
        task.report(epoch + 1, metrics)
        if ends:
            break
    shards.save()


class _TaskShards:
    def __init__(self, fit: Fit, task: RingTask) -> None:
        self._fit, self._task, self._ring = fit, task, task.ring
        self._plan, self._schedule, self._workspace = fit.plan, fit.schedule, fit.rows.workspace
        plan, segment = fit.plan, task.segment
        by_rank = [segment.parts_of(rank) for rank in range(segment.tasks)]
        self._firsts = np.array([fit.columns_of(parts[0]).start for parts in by_rank], np.uint32)
        self._turns = max(map(len, by_rank))  # every task must take part in every exchange
        self._gains = mixing.gain_tables(plan.shards, fit.schedule.rounds)
        self._damping = len(self._gains) - 1
        if segment.start is not None:
            self._damping = int(self._workspace.load(segment.start.key("damping"))[0])
        mixed = self._load("mixed")
        levels = np.zeros(len(mixed), np.uint8)
        if plan.adapts:
            keys = [f"{fit.rows.group}/{LEVELS}-{part}" for part in task.parts]
            levels = np.concatenate([self._workspace.load(key) for key in keys])
        self._own = FeatureRange(mixed, self._load("mean") if plan.average else None, levels)
        self._order = VisitOrder(fit.schedule.visits, self._visits(), plan.shuffle, plan.seed)

    def _visits(self) -> Visits | None:
        if not self._fit.weighted:
            return None
        weights = self._workspace.load(f"{self._fit.rows.group}/{ROW_WEIGHTS}")
        rows = scratch_array(len(weights), np.int64)
        for span in row_spans(len(rows)):
            rows[span] = np.arange(span.start, span.stop)
        return Visits(rows, np.empty(0), Weighting(by_row=weights), self._plan.seed)

    def _load(self, kind: str) -> Array:
        start, parts = self._task.segment.start, self._task.parts
        if start is None:
            size = self._fit.columns_of(parts[-1]).stop - self._fit.columns_of(parts[0]).start
            return np.zeros((size, self._plan.outputs), np.float32)
        return np.concatenate([self._workspace.load(start.key(kind, part)) for part in parts])

    def save(self) -> None:
        task, first = self._task, int(self._firsts[self._ring.rank])
        for part in task.parts:
            columns = self._fit.columns_of(part)
            for kind, weights in (("mixed", self._own.mixed), ("mean", self._own.mean)):
                if weights is not None:
                    key = part_key(task.segment.group, task.name, kind, part)
                    self._workspace.save(key, weights[columns.start - first : columns.stop - first])
        if self._ring.rank == 0:
            key = part_key(task.segment.group, task.name, "damping")
            self._workspace.save(key, np.array([self._damping]))

    def epoch(self, epoch: int) -> dict[str, float]:
        """Do an epoch, counted from 0, and return the metrics of all shards."""
        plan, schedule, own = self._plan, self._schedule, self._own
        self._order.begin(epoch)
        found = np.zeros((schedule.rounds, plan.shards, 2))  # the losses and the updates
        for round_ in range(schedule.rounds):
            self._learn_round(round_, found[round_])
            if plan.adapts and schedule.has_trial(round_):
                self._choose_damping(round_)
            if plan.shards > 1:
                own.mix(self._gains[self._damping])
            if own.mean is not None:
                rate = schedule.average_rate(epoch, round_, self._fit.warm)
                kernels.update_average(own.mean.ravel(), own.mixed.ravel(), rate, 0, own.mean.size)
        # Each number comes from one task, so the ring's sum is exact. `cumsum` adds in order.
        loss, updates = self._ring.all_reduce(found).reshape(-1, 2).cumsum(axis=0)[-1]
        return {"loss": float(loss) / schedule.visits, "updates": int(updates)}

    def _batch(self, rows: Array, is_number: Array | None = None) -> Batch:
        indptr, indices, values, classes = self._fit.rows.take(rows)
        if is_number is not None and values is not None:
            put_numbers_first(indptr, indices, values, is_number)
        expansion = self._plan.expansion
        if expansion.slots:
            indptr, indices, values = with_pairs(indptr, indices, values, expansion)
            expansion = expansion._replace(slots=0, normalize=False)
        columns = renumber(indices, self._plan.columns - 1)
        by_owner = np.split(columns, np.searchsorted(columns, self._firsts[1:]))
        wanted = [own - first for own, first in zip(by_owner, self._firsts, strict=True)]
        expansion = expansion._replace(width=len(columns) - 1)
        return Batch((indptr, indices, values, classes), expansion, wanted)

    def _fetch(self, asked: list[Array], owned: Array) -> Array:
        """Give each task the rows of `owned` that it `asked` for, and return what this one did."""
        return np.concatenate(self._ring.all_to_all([owned.take(one, axis=0) for one in asked]))

    def _learn_round(self, round_: int, found: Array) -> None:
        """Let this task's shards learn, and sum all changes. `found` is (shards, 2)."""
        returned: list[list[tuple[Array, Array]]] = [[] for _ in range(self._ring.tasks)]
        for turn in range(self._turns):
            shard = self._task.parts.start + turn
            is_ours = shard in self._task.parts
            rows = self._order[self._schedule.part(shard, round_) if is_ours else slice(0, 0)]
            batch = self._batch(rows, self._fit.is_number)
            asked = self._ring.all_to_all(batch.wanted)
            w = self._fetch(asked, self._own.mixed)
            if is_ours:
                found[shard] = self._learn(batch, len(rows), w.ravel())
            ends = np.cumsum([len(columns) for columns in batch.wanted])
            for rank, learnt in enumerate(self._ring.all_to_all(np.split(w, ends[:-1]))):
                returned[rank].append((asked[rank], learnt))
        for of_task in returned:
            for columns, learnt in of_task:
                if self._plan.shards == 1:  # there is no mix, and so none of its rounding
                    self._own.mixed[columns] = learnt
                else:
                    self._own.add(columns, learnt)

    def _learn(self, batch: Batch, rows: int, w: Array) -> tuple[float, int]:
        learn = kernels.learn_binary if self._plan.binary else kernels.learn_general
        at_once = self._fit.slab_rows if self._fit.is_number is None else max(rows, 1)
        loss, updates = 0.0, 0
        for span in row_spans(rows, at_once):
            order = np.arange(span.start, span.stop)
            found = learn(*batch.examples, order, w, self._plan.rule, batch.expansion)
            loss += found[0]
            updates += found[1]
        return loss, updates

    def _choose_damping(self, round_: int) -> None:
        """Score this task's trial rows, and add the losses of all tasks' rows in their order."""
        parts = [self._schedule.trial_part(shard, round_) for shard in self._task.parts]
        rows = np.concatenate([self._order[part] for part in parts])
        batch, own = self._batch(rows), self._own
        asked = self._ring.all_to_all(batch.wanted)
        change, mixed = (self._fetch(asked, owned).ravel() for owned in (own.change, own.mixed))
        levels = self._fetch(asked, own.levels).repeat(self._plan.outputs)
        weights = change[None], np.zeros_like(mixed), mixed
        state = weights, levels, self._gains, batch.expansion
        losses = np.empty((len(rows), len(self._gains)))
        for row in range(len(rows)):
            losses[row] = mixing.trial_losses(*batch.examples, np.array([row]), *state)
        losses = np.concatenate(self._ring.all_to_all([losses] * self._ring.tasks))
        total = np.zeros(len(self._gains))
        for span in row_spans(len(losses), self._fit.slab_rows):
            total += losses[span].cumsum(axis=0)[-1]
        self._damping = mixing.least_damping(total)

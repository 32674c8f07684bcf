"""The shards on Spark, as the driver sees them. `spark_task` has what the executors do."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fityard.data.arrays import Array, row_spans, scratch_array
from fityard.data.blocks import NUMBER, Blocks
from fityard.data.matrix import SparseRows
from fityard.features.rows import sparse_slabs
from fityard_workers.backends.spark.jobs import SparkJobs
from fityard_workers.backends.spark.rows import StoredRows
from fityard_workers.backends.spark.segments import Segments
from fityard_workers.backends.spark.tasks import Outcome, Segment, by_ring
from fityard_workers.solvers.ipm_pa import mixing
from fityard_workers.solvers.ipm_pa.schedule import Plan, Schedule
from fityard_workers.solvers.ipm_pa.spark_task import LEVELS, ROW_WEIGHTS, Fit, learn_in_ring
from fityard_workers.solvers.visits import UNWEIGHTED, Visits


class SparkShards:
    """Stands in for `shards.Shards`, up to the epoch `last`.

    Epochs run ahead, so the weights and the state are there only while `segments` is settled. With
    `watched`, that is after every epoch.
    """

    def __init__(
        self,
        jobs: SparkJobs,
        X: SparseRows | Blocks,
        classes: Array,
        training: Array,
        plan: Plan,
        last: int,
        watched: bool,
    ) -> None:
        self._workspace, self._plan = jobs.workspace, plan
        self.segments = Segments(
            jobs, plan.shards, lambda epoch: epoch if watched else last, self._segment
        )
        visits = Visits(training, classes, plan.weighting, plan.seed)
        slab_rows, is_number = visits.count, None
        if isinstance(X, Blocks):
            slab_rows = X.slab_rows
            if plan.binary and not X.has_words:
                is_number = np.zeros(X.width, bool)
                is_number[X.spans_of(NUMBER)[:, 0]] = True
        self._fit = Fit(
            plan=replace(plan, weighting=UNWEIGHTED),
            schedule=Schedule.of(plan, X, visits.count),
            rows=StoredRows.put(jobs.workspace, X, classes, training, jobs.check),
            weighted=visits.weighted,
            slab_rows=slab_rows,
            is_number=is_number,
        )
        if visits.weighted:
            self._put_row_weights(classes, training)
        if plan.adapts:
            self._put_levels(X, training, visits)

    def _put_row_weights(self, classes: Array, training: Array) -> None:
        weights = scratch_array(len(training), np.float64)
        for span in row_spans(len(training)):
            weights[span] = self._plan.weighting.of(training[span], classes)
        self._workspace.save(f"{self._fit.rows.group}/{ROW_WEIGHTS}", weights)

    def _put_levels(self, X: SparseRows | Blocks, training: Array, visits: Visits) -> None:
        """Measure the curvature on a sample, as threads do, but for one shard after another."""
        plan, fit = self._plan, self._fit
        if visits.weighted:
            positions = scratch_array(visits.count, np.int64)
            visits.fill(positions, 0)
            stride, parts = fit.schedule.curvature_sample(positions)
            parts = [training[part] for part in parts]
        else:
            stride, parts = fit.schedule.curvature_sample(training)
        total = np.zeros((1, plan.columns), np.float32)
        for part in parts:
            curvature = np.zeros(plan.columns, np.float32)
            for slab, rows, _ in sparse_slabs(X, part):
                mixing.add_curvature(*slab.arrays, rows, curvature, plan.rule, plan.expansion)
            total += curvature
        levels = np.empty((plan.columns, 1), np.uint8)
        mixing.take_levels(total, stride, levels, 0, plan.columns)
        for shard in range(plan.shards):
            key = f"{fit.rows.group}/{LEVELS}-{shard}"
            self._workspace.save(key, levels[fit.columns_of(shard), 0])

    def _segment(self, context: Any, segment: Segment) -> Outcome:
        return by_ring(partial(learn_in_ring, self._fit), True, context, segment)

    @property
    def epochs(self) -> int:
        return self.segments.done

    def epoch(self) -> tuple[float, int]:
        metrics = self.segments.step()
        return metrics["loss"], int(metrics["updates"])

    def _gathered(self, kind: str) -> Array:
        checkpoint = self.segments.checkpoint
        assert checkpoint is not None
        keys = [checkpoint.key(kind, part) for part in range(self._plan.shards)]
        return np.concatenate([self._workspace.load(key) for key in keys])

    @property
    def weights(self) -> Array:
        return self._gathered("mean" if self._plan.average else "mixed")

    def start_from(self, weights: Array) -> None:
        self._fit = replace(self._fit, warm=True)
        plain_mean = len(mixing.DAMPINGS) - 1
        self.restore({"epochs": 0, "caution": plain_mean, "mixed": weights, "mean": weights})

    def state(self) -> dict[str, Any]:
        assert self.segments.checkpoint is not None
        return {
            "epochs": self.epochs,
            "caution": int(self._workspace.load(self.segments.checkpoint.key("damping"))[0]),
            "mixed": self._gathered("mixed").ravel(),
            "mean": self._gathered("mean").ravel() if self._plan.average else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        checkpoint, plan = self.segments.start_at(state["epochs"]), self._plan
        self._workspace.save(checkpoint.key("damping"), np.array([state["caution"]]))
        for kind in ("mixed", "mean") if plan.average else ("mixed",):
            weights = np.asarray(state[kind], np.float32).reshape(-1, plan.outputs)
            for part in range(plan.shards):
                own = weights[self._fit.columns_of(part)]
                self._workspace.save(checkpoint.key(kind, part), own)

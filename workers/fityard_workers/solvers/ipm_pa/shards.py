"""The state of a run and one epoch of it: shards learn on threads, then mix, then average."""

import math
from typing import Any

import numpy as np

from fityard.data.arrays import Array, row_spans, scratch_array
from fityard.data.blocks import NUMBER, Blocks
from fityard.data.matrix import SparseRows
from fityard.features.rows import Slab, sparse_slabs
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.ipm_pa import kernels, mixing
from fityard_workers.solvers.ipm_pa.kernels import WINDOW_BLOCKS
from fityard_workers.solvers.ipm_pa.schedule import Plan, Schedule
from fityard_workers.solvers.visits import Visits

PARALLEL_WORK = 100_000  # entries or weights; for fewer, waking a thread costs more than it saves


class Shards:
    """The weights of every shard, their mix, and its running average.

    An epoch is cut into rounds. Each ends with a mix and a step of the average. `classes` is (all
    rows,), and `training` holds the numbers of the rows that train.
    """

    def __init__(
        self,
        rows: SparseRows | Blocks,
        classes: Array,
        training: Array,
        plan: Plan,
        threads: Threads,
    ) -> None:
        self._rows, self._classes, self._distinct = rows, classes, training
        self._plan, self._threads = plan, threads
        self.epochs = 0
        self._visits = Visits(training, classes, plan.weighting, plan.seed)
        if self._visits.weighted:
            training = scratch_array(self._visits.count, np.int64)
        self._training = training  # with weights, a row is here once for each visit of the epoch
        self._draw_visits()
        size = plan.columns * plan.outputs
        self._local = np.zeros((plan.shards, size), np.float32)
        self._mixed = self._local[0] if plan.shards == 1 else np.zeros(size, np.float32)
        self._mean = np.zeros(size, np.float32) if plan.average else self._mixed
        self._order = scratch_array(len(training), np.int64) if plan.shuffle else training
        self._spans = threads.spans(size, PARALLEL_WORK)
        if isinstance(rows, Blocks):
            self._number_features = rows.spans_of(NUMBER)[:, 0].astype(np.uint64)

        self._schedule = Schedule.of(plan, rows, len(training))
        self._rounds = self._schedule.rounds
        self._parallel = self._schedule.work / self._rounds >= PARALLEL_WORK
        self._gains = mixing.gain_tables(plan.shards, self._rounds)
        self._damping = len(self._gains) - 1  # the plain mean
        self._levels = self._measure_curvature() if plan.adapts else np.zeros(size, np.uint8)
        self._warm = False

    def start_from(self, weights: Array) -> None:
        """Begin with an earlier model's `weights` in place of zeros, in the average too."""
        self._local[:] = self._mixed[:] = self._mean[:] = weights.ravel()
        self._warm = True

    @property
    def weights(self) -> Array:
        """The model's weights, (columns, outputs), intercept last. An epoch changes them."""
        return self._mean.reshape(-1, self._plan.outputs)

    def state(self) -> dict[str, Any]:
        """Return the snapshot. The damping is stored under the key `caution`.

        Between epochs every shard holds the mixed weights, and the order of the rows follows from
        the seed, so neither needs saving.
        """
        own = {"epochs": self.epochs, "caution": self._damping, "mixed": self._mixed}
        return own | {"mean": self._mean if self._plan.average else None}

    def restore(self, state: dict[str, Any]) -> None:
        self.epochs, self._damping = state["epochs"], state["caution"]
        self._local[:] = state["mixed"]
        self._mixed[:] = state["mixed"]
        if self._plan.average:
            self._mean[:] = state["mean"]

    def epoch(self) -> tuple[float, int]:
        """Return the mean loss of the rows as they were met, and how many changed the weights."""
        self._draw_visits()
        if self._plan.shuffle:
            self._shuffle()
        loss, updates = 0.0, 0
        for round_ in range(self._rounds):
            for shard_loss, shard_updates in self._learn_round(round_):
                loss += shard_loss
                updates += shard_updates
            if self._plan.adapts and self._schedule.has_trial(round_):
                self._choose_damping(round_)
            self._mix(self._schedule.average_rate(self.epochs, round_, self._warm))
        self.epochs += 1
        return loss / len(self._order), updates

    def _part(self, shard: int, round_: int) -> Array:
        return self._order[self._schedule.part(shard, round_)]

    def _draw_visits(self) -> None:
        if self._visits.weighted:
            self._visits.fill(self._training, self.epochs)
            for span in row_spans(len(self._training)):
                self._training[span] = self._distinct[self._training[span]]

    def _shuffle(self) -> None:
        blocks, key = kernels.shuffled_blocks(len(self._order), self._plan.seed, self.epochs)
        key = np.uint64(key)
        self._threads.map(
            lambda span: kernels.shuffle_windows(self._training, blocks, key, self._order, *span),
            self._threads.spans(math.ceil(len(blocks) / WINDOW_BLOCKS), 2),
        )

    def _learn_round(self, round_: int) -> list[tuple[float, int]]:
        def learn(shard: int) -> tuple[float, int]:
            return self._learn(self._part(shard, round_), self._local[shard])

        shards = range(self._plan.shards)
        return self._threads.map(learn, shards) if self._parallel else list(map(learn, shards))

    def _learn(self, order: Array, w: Array) -> tuple[float, int]:
        """Pass over the rows in `order`, changing `w`. Return their summed loss and the updates."""
        X, settings = self._rows, (self._plan.rule, self._plan.expansion)
        if self._plan.binary and isinstance(X, Blocks) and not X.has_words:
            cells = X.numbers, self._number_features, X.codes
            return kernels.learn_binary_blocks(*cells, self._classes, order, w, *settings)
        learn = kernels.learn_binary if self._plan.binary else kernels.learn_general
        loss, updates = 0.0, 0
        for slab in sparse_slabs(X, order):
            found = learn(*slab.X.arrays, self._classes_of(slab), slab.own_rows, w, *settings)
            loss += found[0]
            updates += found[1]
        return loss, updates

    def _classes_of(self, slab: Slab) -> Array:
        """Return the class of each row of `slab.X`."""
        return self._classes if slab.X is self._rows else self._classes[slab.rows]

    def _measure_curvature(self) -> Array:
        """Return each weight's level of curvature, from a sample of the rows."""
        plan = self._plan
        # The shards' weights are still zero, so they serve as scratch space.
        scratch, columns = self._local, len(self._mixed) // plan.outputs
        stride, parts = self._schedule.curvature_sample(self._training)

        def measure(shard: int) -> None:
            for X, rows, _ in sparse_slabs(self._rows, parts[shard]):
                mixing.add_curvature(*X.arrays, rows, scratch[shard], plan.rule, plan.expansion)

        self._threads.map(measure, range(plan.shards))
        levels = np.empty((columns, plan.outputs), np.uint8)
        self._threads.map(
            lambda span: mixing.take_levels(self._local, stride, levels, *span),
            self._threads.spans(columns, PARALLEL_WORK),
        )
        return levels.ravel()

    def _choose_damping(self, round_: int) -> None:
        """Take the least damping that does well enough on rows of the next round."""
        parts = (self._schedule.trial_part(shard, round_) for shard in range(self._plan.shards))
        rows = np.concatenate([self._order[part] for part in parts])
        weights = self._local, self._mixed, self._mixed
        state = weights, self._levels, self._gains, self._plan.expansion
        losses = np.zeros(len(self._gains))
        for slab in sparse_slabs(self._rows, rows):
            examples = *slab.X.arrays, self._classes_of(slab), slab.own_rows
            losses += mixing.trial_losses(*examples, *state)
        self._damping = mixing.least_damping(losses)

    def _mix(self, rate: float) -> None:
        gains = self._gains[self._damping]

        def mix(span: tuple[int, int]) -> None:
            if self._plan.shards > 1:
                mixing.mix(self._local, self._mixed, self._levels, gains, *span)
            if self._plan.average:
                kernels.update_average(self._mean, self._mixed, rate, *span)

        self._threads.map(mix, self._spans)

"""The state of a run and one epoch of it: shards learn on threads, then mix, then average."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fityard.data.arrays import Array, row_spans, scratch_array
from fityard.data.blocks import NUMBER, Blocks
from fityard.data.matrix import SparseRows
from fityard.data.pairs import Expansion
from fityard.features.rows import Slab, sparse_slabs
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.ipm_pa import kernels, mixing
from fityard_workers.solvers.ipm_pa.kernels import WINDOW_BLOCKS, Rule
from fityard_workers.solvers.visits import UNWEIGHTED, Visits, Weighting

MAX_ROUNDS = 128
EPOCHS_OF_A_START = 10  # in the average, a warm start counts as if so many epochs had led to it
CURVATURE_ROWS, MAX_STRIDE = 50_000, 17  # a sample suffices: only common features are damped
TRIAL_ROWS, TRIALS_AN_EPOCH = 512, 4
PARALLEL_WORK = 100_000  # entries or weights; for fewer, waking a thread costs more than it saves


@dataclass(frozen=True)
class Plan:
    """The settings of a run, in the form that the kernels take."""

    rule: Rule
    expansion: Expansion
    outputs: int  # 1 for two classes
    shards: int
    accelerated: bool
    average: bool
    shuffle: bool
    seed: int
    weighting: Weighting = UNWEIGHTED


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
        expansion = plan.expansion
        size = (expansion.width + expansion.slots + 1) * plan.outputs
        self._local = np.zeros((plan.shards, size), np.float32)
        self._mixed = self._local[0] if plan.shards == 1 else np.zeros(size, np.float32)
        self._mean = np.zeros(size, np.float32) if plan.average else self._mixed
        self._order = scratch_array(len(training), np.int64) if plan.shuffle else training
        self._spans = threads.spans(size, PARALLEL_WORK)
        self._binary = plan.outputs == 1 and not expansion.slots
        if isinstance(rows, Blocks):
            self._number_features = rows.spans_of(NUMBER)[:, 0].astype(np.uint64)

        length = rows.entries / len(rows) + 1
        work = len(training) * (length * length / 2 if expansion.slots else length) * plan.outputs
        self._rounds = _rounds(plan, len(training), work / size)
        self._parallel = work / self._rounds >= PARALLEL_WORK
        self._gains = mixing.gain_tables(plan.shards, self._rounds)
        self._damping = len(self._gains) - 1  # the plain mean
        self._adapts = plan.accelerated and plan.shards > 1
        self._levels = self._measure_curvature() if self._adapts else np.zeros(size, np.uint8)
        self._mixes_of_start = 0

    def start_from(self, weights: Array) -> None:
        """Begin with an earlier model's `weights` in place of zeros, in the average too."""
        self._local[:] = self._mixed[:] = self._mean[:] = weights.ravel()
        self._mixes_of_start = EPOCHS_OF_A_START * self._rounds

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
            if self._adapts and round_ % max(2, self._rounds // TRIALS_AN_EPOCH) == 0:
                self._choose_damping(round_)
            self._mix(self._mixes_of_start + self.epochs * self._rounds + round_)
        self.epochs += 1
        return loss / len(self._order), updates

    def _part(self, shard: int, round_: int) -> Array:
        """A shard is a stretch of the epoch's order, and a round takes a piece of each."""
        number, parts = shard * self._rounds + round_, self._plan.shards * self._rounds
        size = len(self._order)
        return self._order[size * number // parts : size * (number + 1) // parts]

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
        if self._binary and isinstance(X, Blocks) and not X.has_words:
            cells = X.numbers, self._number_features, X.codes
            return kernels.learn_binary_blocks(*cells, self._classes, order, w, *settings)
        learn = kernels.learn_binary if self._binary else kernels.learn_general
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
        stride = min(max(len(self._training) // CURVATURE_ROWS, 1), MAX_STRIDE)
        parts = np.array_split(self._training[::stride].copy(), plan.shards)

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
        shards, coming = self._plan.shards, (round_ + 1) % self._rounds
        share = math.ceil(TRIAL_ROWS / shards)
        rows = np.concatenate([self._part(shard, coming)[:share] for shard in range(shards)])
        state = self._local, self._mixed, self._levels, self._gains, self._plan.expansion
        losses = np.zeros(len(self._gains))
        for slab in sparse_slabs(self._rows, rows):
            examples = *slab.X.arrays, self._classes_of(slab), slab.own_rows
            losses += mixing.trial_losses(*examples, *state)
        self._damping = int(np.argmax(losses <= mixing.TOLERATED_LOSS * losses.min()))

    def _mix(self, earlier_mixes: int) -> None:
        # Mix t counts in proportion to t, so the poor early ones fade whatever the run's length.
        rate, gains = 2 / (earlier_mixes + 2), self._gains[self._damping]

        def mix(span: tuple[int, int]) -> None:
            if self._plan.shards > 1:
                mixing.mix(self._local, self._mixed, self._levels, gains, *span)
            if self._plan.average:
                kernels.update_average(self._mean, self._mixed, rate, *span)

        self._threads.map(mix, self._spans)


def _rounds(plan: Plan, rows: int, work_per_weight: float) -> int:
    """Count an epoch's rounds: as many as keep the mixing cheap beside the learning.

    Only the data decides, so that every machine gives the same model.
    """
    if not plan.accelerated or (plan.shards == 1 and not plan.average):
        return 1
    affordable = int(work_per_weight / (4 * plan.shards))
    return max(2, min(affordable, rows // max(16 * plan.shards, 64), MAX_ROUNDS))

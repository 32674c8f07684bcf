"""What threads and Spark must agree on: a run's settings, and how an epoch is cut into rounds."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.pairs import Expansion
from fityard.data.sparse import SparseRows
from fityard_workers.solvers.ipm_pa.kernels import Rule
from fityard_workers.solvers.visits import UNWEIGHTED, Weighting

MAX_ROUNDS = 128
EPOCHS_OF_A_START = 10  # in the average, a warm start counts as if so many epochs had led to it
CURVATURE_ROWS, MAX_STRIDE = 50_000, 17  # a sample suffices: only common features are damped
TRIAL_ROWS, TRIALS_AN_EPOCH = 512, 4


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

    @property
    def columns(self) -> int:
        """The rows of the weights: one for each feature, each slot of pairs and the intercept."""
        return self.expansion.width + self.expansion.slots + 1

    @property
    def binary(self) -> bool:
        """Whether the faster kernels apply, which take two classes and no pairs."""
        return self.outputs == 1 and not self.expansion.slots

    @property
    def adapts(self) -> bool:
        """Whether the mix weighs each feature by its curvature."""
        return self.accelerated and self.shards > 1


@dataclass(frozen=True)
class Schedule:
    """An epoch has `visits` to rows. A shard is a stretch of them, and a round a piece of each."""

    visits: int
    shards: int
    rounds: int
    work: float  # about how many products an epoch takes

    @classmethod
    def of(cls, plan: Plan, X: SparseRows | Blocks, visits: int) -> Self:
        length = X.entries / len(X) + 1
        work = visits * (length * length / 2 if plan.expansion.slots else length) * plan.outputs
        rounds = _rounds(plan, visits, work / (plan.columns * plan.outputs))
        return cls(visits, plan.shards, rounds, work)

    def part(self, shard: int, round_: int) -> slice:
        """Return the visits that one shard learns from in one round."""
        number, parts = shard * self.rounds + round_, self.shards * self.rounds
        return slice(self.visits * number // parts, self.visits * (number + 1) // parts)

    def has_trial(self, round_: int) -> bool:
        """Tell whether an adapting mix chooses its damping anew after this round."""
        return round_ % max(2, self.rounds // TRIALS_AN_EPOCH) == 0

    def trial_part(self, shard: int, round_: int) -> slice:
        """Return a shard's share of the visits that judge that choice. They are its next ones."""
        coming = self.part(shard, (round_ + 1) % self.rounds)
        return slice(
            coming.start, min(coming.stop, coming.start + math.ceil(TRIAL_ROWS / self.shards))
        )

    def average_rate(self, epoch: int, round_: int, warm: bool) -> float:
        """Mix t counts in proportion to t, so poor early ones fade whatever the run's length."""
        epochs = epoch + EPOCHS_OF_A_START if warm else epoch
        return 2 / (epochs * self.rounds + round_ + 2)

    def curvature_sample(self, visited: Array) -> tuple[int, list[Array]]:
        """Return the stride of a sample of the (visits,) rows, and each shard's part of it."""
        stride = min(max(self.visits // CURVATURE_ROWS, 1), MAX_STRIDE)
        return stride, np.array_split(visited[::stride].copy(), self.shards)


def _rounds(plan: Plan, rows: int, work_per_weight: float) -> int:
    """Count an epoch's rounds: as many as keep the mixing cheap beside the learning.

    Only the data decides, so that every machine gives the same model.
    """
    if not plan.accelerated or (plan.shards == 1 and not plan.average):
        return 1
    affordable = int(work_per_weight / (4 * plan.shards))
    return max(2, min(affordable, rows // max(16 * plan.shards, 64), MAX_ROUNDS))

"""The solver of `ipm_pa`, on threads or on Spark. One step is one epoch."""

import math
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from fityard.algorithms.ipm_pa import LinearClassifier, Params, compressed
from fityard.data.blocks import Blocks
from fityard.data.matrix import SparseRows
from fityard.data.pairs import expansion_of
from fityard.evaluation import side_splits
from fityard.features.examples import Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard.schemas.base import Notice
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.ipm_pa.kernels import Rule
from fityard_workers.solvers.ipm_pa.schedule import Plan
from fityard_workers.solvers.ipm_pa.shards import Shards
from fityard_workers.solvers.ipm_pa.spark import SparkShards
from fityard_workers.solvers.side_fit import SideFit
from fityard_workers.solvers.visits import Weighting
from fityard_workers.training.solver import Observation, Solver, State, Task

ROWS_A_WEIGHT = 10  # with so many outside the commonest class, a fit flatters its own rows little
SMALL_WORK = 250_000  # products of an epoch. A twin may always do so many, in a millisecond
MOST_ROWS_IN_FOLDS = 3000
TWIN_SHARE, LEAST_TWIN_ROWS = 1 / 16, 2048  # of one shard's rows, since a twin takes one thread


class UncalibratedSolver(Solver):
    """Learns the weights, and nothing else."""

    unit = "epoch"

    def __init__(self, params: Params, task: Task) -> None:
        train, self._classes = task.data.train, task.data.classes
        X = compressed(train.X)
        self._params, self._width = params, X.width
        self.total = params.epochs
        self._plan = Plan(
            rule=Rule(params.C, 0.0) if params.variant == "pa1" else Rule(math.inf, 0.5 / params.C),
            expansion=expansion_of(X, params.degree, params.normalize, params.fit_intercept),
            outputs=len(self._classes) if len(self._classes) > 2 else 1,
            shards=params.shards or 1,
            accelerated=params.mixing == "accelerated",
            average=params.average,
            shuffle=params.shuffle,
            seed=task.seed,
            weighting=Weighting(train.weight, task.data.class_weights),
        )
        self.warnings: list[Notice] = []
        self._shards: Shards | SparkShards
        with ExitStack() as resources:
            given = X, train.y, train.rows, self._plan
            if task.cluster is None:
                self._shards = Shards(*given, task.threads)
            else:
                jobs = resources.enter_context(task.cluster.jobs(task.check, self.warnings))
                self._shards = SparkShards(jobs, *given, self.total, task.watched)
                resources.callback(self._shards.segments.close)
                self.scorable = task.watched  # or else the weights stay on the executors
            if isinstance(task.init, LinearClassifier):
                self._shards.start_from(task.init.weights)
            self._resources = resources.pop_all()

    def settle_soon(self) -> None:
        if isinstance(self._shards, SparkShards):
            self._shards.segments.settle_soon()

    def close(self) -> None:
        self._resources.close()

    def step(self) -> Observation:
        loss, updates = self._shards.epoch()
        if isinstance(self._shards, SparkShards):
            self.settled = self._shards.segments.settled
        finished = self._shards.epochs >= self.total
        return Observation({"loss": loss, "updates": updates}, "completed" if finished else None)

    def state(self) -> State:
        return self._shards.state()

    def restore(self, state: State) -> None:
        self._shards.restore(state)

    def model(self) -> LinearClassifier:
        params = self._params
        return LinearClassifier(
            self._shards.weights, self._classes, self._width, params.degree, params.normalize
        )


class IpmPaSolver(UncalibratedSolver):
    """Learns the weights from all training rows, and the probabilities from a side fit."""

    def __init__(self, params: Params, task: Task) -> None:
        X = compressed(task.data.train.X)
        task = replace(task, data=replace(task.data, train=replace(task.data.train, X=X)))
        super().__init__(params, task)
        self._task = task
        try:
            # The twins are small, and learn in this process on either back end.
            self._side = SideFit(replace(task, cluster=None), self._side_splits(X), self._twin)
        except BaseException:
            self.close()
            raise

    def _side_splits(self, X: SparseRows | Blocks) -> list[side_splits.SideSplit]:
        data, seed = self._task.data, self._task.seed
        rows, weights = len(data.train.rows), self._plan.columns * self._plan.outputs
        if _independent_rare_rows(data) >= ROWS_A_WEIGHT * weights:
            return side_splits.by_itself(data, seed)
        row_work = (X.entries / len(X) + 1) ** self._params.degree * self._plan.outputs
        affordable = SMALL_WORK / row_work
        if rows <= min(affordable, MOST_ROWS_IN_FOLDS) and weights <= SMALL_WORK:
            return side_splits.by_folds(data, seed)
        share = TWIN_SHARE * rows / (self._params.shards or 1)
        return side_splits.by_twin(data, round(max(share, affordable, LEAST_TWIN_ROWS)), seed)

    def _twin(self, task: Task) -> UncalibratedSolver:
        """Build a solver whose scores, from fewer rows, come out about as large as the model's.

        So its steps may be longer. An accelerated mix acts much like a single shard.
        """
        params, rows = self._params, len(task.data.train.rows)
        shards = min(params.shards or 1, rows) if params.mixing == "uniform" else 1
        C = params.C * len(self._task.data.train.rows) / rows
        return UncalibratedSolver(params.model_copy(update={"C": C, "shards": shards}), task)

    def step(self) -> Observation:
        observation = super().step()
        self._side.advance(self._shards.epochs)
        return observation

    def state(self) -> State:
        return super().state() | {"side_fit": self._side.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        if "side_fit" in state:  # a snapshot of release 0.2 has none
            self._side.restore(state["side_fit"])
        self._side.advance(self._shards.epochs)

    def model(self) -> LinearClassifier:
        model = super().model()
        return replace(model, decision=self._side.decision(model, LinearClassifier.scores))


def _independent_rare_rows(data: TrainingSet) -> float:
    """Estimate how many training rows are outside the commonest class. A group counts once."""
    train = data.train
    sample = side_splits.thinned(train.rows, side_splits.OWN_POOL)
    y = train.y[sample]
    rare = sample[y != np.bincount(y).argmax()]
    if data.dependence.groups is not None:
        return len(np.unique(data.dependence.groups[rare]))
    return len(rare) * len(train.rows) / len(sample)


def warm_up() -> None:
    """Run the kernels for the two common kinds of values. Those for float64 load on first use."""
    for values, degree in ((None, 1), (None, 2), (np.ones(2, "f4"), 1), (np.ones(2, "f4"), 2)):
        X = SparseRows(np.arange(3), np.arange(2), values, 2)
        examples = Examples(X, np.arange(2, dtype=np.int32), np.arange(2))
        data = TrainingSet(IdEncoder(np.arange(2)), examples, None, np.arange(2))
        solver = IpmPaSolver(Params(shards=2, degree=degree), Task(data, 0, "cpu", Threads(1)))
        solver.step()
        solver.model().evaluate(examples)

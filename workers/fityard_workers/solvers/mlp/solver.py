"""The solver of `mlp`. One step is one epoch."""

from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from fityard.algorithms.mlp import MOST_EPOCHS, Params
from fityard.algorithms.mlp_model import Perceptron
from fityard.data.arrays import frozen
from fityard.data.blocks import CODE, NUMBER, Blocks
from fityard.data.matrix import Encoded, SparseRows
from fityard.errors import BadInput
from fityard.evaluation import side_splits
from fityard.features.examples import Examples
from fityard.schemas.base import Notice
from fityard.schemas.jobs import EarlyStopping
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.device import HOST
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.mlp.fitting import Fitting, Plan, TrainingRows
from fityard_workers.solvers.mlp.optimizers import PUBLISHED
from fityard_workers.solvers.mlp.scaling import EarlierNetwork
from fityard_workers.solvers.side_fit import SideFit
from fityard_workers.solvers.visits import Weighting
from fityard_workers.training.extensions import LearningRateDecay
from fityard_workers.training.solver import Observation, Solver, Task
from fityard_workers.training.stopping import early_stopping
from fityard_workers.training.trainer import Extension

# From so many training rows on, a few are kept back for the side fit, which spares it a twin.
MANY_ROWS = 10_000
BACK_SHARE, LEAST_BACK, MOST_BACK = 0.02, 1000, 20_000
LEAST_WATCHED = 10  # the loss of fewer rows would stop a run by chance


class UncalibratedSolver(Solver):
    """Trains the network, and nothing else."""

    unit = "epoch"

    def __init__(self, params: Params, task: Task) -> None:
        assert params.batch_size is not None  # resolved at submission
        assert params.learning_rate is not None
        self._task, self._rate, self._decay = task, params.learning_rate, params.lr_decay
        self.total, self.rate_scale = params.epochs or MOST_EPOCHS, 1.0
        train, hidden = task.data.train, tuple(params.hidden)
        weighting = Weighting(train.weight, task.data.class_weights)
        training = TrainingRows(train.X, train.y, train.rows, len(task.data.classes), weighting)
        plan = Plan(hidden, params.batch_size, params.optimizer, params.weight_decay, task.seed)
        if isinstance(task.init, Perceptron):
            plan = replace(plan, init=_earlier_network(task.init, training))
        self._fitting = Fitting(task.device, task.threads, training, plan)
        if self._decay and self._decay.every >= self.total:
            detail = (
                f"lr_decay first acts after epoch {self._decay.every}, and the job ends with "
                f"epoch {self.total}. Lower `every`, or resume with more epochs."
            )
            self.warnings = [Notice(code="decay_unused", detail=detail)]

    def extensions(self) -> list[Extension]:
        decay = self._decay
        return [LearningRateDecay(self, decay.factor, decay.every)] if decay else []

    def step(self) -> Observation:
        with blas_threads(1):
            loss = self._fitting.epoch(self._rate * self.rate_scale, self._task.check)
        finished = self._fitting.epochs >= self.total
        return Observation({"loss": loss}, "completed" if finished else None)

    def model(self) -> Perceptron:
        data = self._task.data
        names = data.classes, np.array(data.targets, np.str_)
        return Perceptron(self._fitting.layers(), *names, **self._fitting.scalings())

    def state(self) -> dict[str, Any]:
        return self._fitting.state() | {"rate_scale": self.rate_scale}

    def restore(self, state: dict[str, Any]) -> None:
        self._fitting.restore(state)
        self.rate_scale = state["rate_scale"]


def _earlier_network(init: Perceptron, training: TrainingRows) -> EarlierNetwork:
    """A matrix's record does not say how many targets it has, so that is checked only here."""
    theirs, ours = len(init.layers[-1][1]), training.classes or training.y[0].size
    if theirs != ours:
        detail = f"init: The model has {theirs} targets, and y has {ours}. Give the same columns."
        raise BadInput("targets_differ", detail)
    return EarlierNetwork(init.layers, init.input_scaling, init.target_scaling)


class MlpSolver(UncalibratedSolver):
    """Trains the network, with a side fit that gives probabilities and tells when to stop.

    The side fit scores some training rows with a network that has not learnt them. With `patience`,
    their loss is the metric `inner_loss`, and the run ends with the epoch at which it was least.
    """

    def __init__(self, params: Params, task: Task) -> None:
        self._params, self._whole = params, task
        self._start(may_hold_back=True)

    def _start(self, may_hold_back: bool) -> None:
        params, task = self._params, self._whole
        data, rows = task.data, len(task.data.train.rows)
        self._side: SideFit[UncalibratedSolver] | None = None
        self._holds_back = self._stops = False
        if len(data.classes) or params.patience:
            count = min(max(round(BACK_SHARE * rows), LEAST_BACK), MOST_BACK)
            wanted = may_hold_back and rows >= MANY_ROWS
            if wanted and (parts := side_splits.held_back(data, count, task.seed)):
                own_rows, splits = parts
                task, self._holds_back = task.on_rows(own_rows), True
            else:
                splits = side_splits.by_twin(data, MANY_ROWS, task.seed)
            unseen = self._holds_back or splits[0].twin_rows is not None
            watchable = unseen and len(splits[0].scored) >= LEAST_WATCHED
            # The job's own `early_stopping` takes the place of `patience`.
            self._stops = bool(params.patience) and watchable and not task.stops_early
            if len(data.classes) or self._stops:
                self._side = SideFit(task, splits, lambda part: UncalibratedSolver(params, part))
        super().__init__(params, task)

    def extensions(self) -> list[Extension]:
        if not (self._stops and self._params.patience):
            return super().extensions()
        rule = EarlyStopping(metric="inner_loss", patience=self._params.patience, min_delta=0.0)
        params = self._params.model_dump()
        stopping = early_stopping(rule, lambda arrays: Perceptron.restore(arrays, params))
        return [*super().extensions(), *stopping]

    @np.errstate(all="ignore")
    def _inner_loss(self, side: SideFit[UncalibratedSolver]) -> float | None:
        """Return the loss that training lowers, of the side fit's rows, or None if it overflows."""
        model, weights = super().model(), side.weights
        outputs = side.scores(model, Perceptron.forward)
        if model.target_scaling is None:  # a classifier, whose outputs are log probabilities
            losses = -outputs[np.arange(len(outputs)), side.actual]
            if (by_class := self._task.data.class_weights) is not None:
                weights = weights * by_class[side.actual]
        else:
            errors = (outputs - side.actual.reshape(outputs.shape)) / model.target_scaling[1]
            losses = np.mean(errors**2, axis=1)
        loss = float(np.average(losses, weights=weights))
        return loss if np.isfinite(loss) else None

    def _advance_side(self) -> None:
        if self._side:
            for twin in self._side.twins:
                twin.rate_scale = self.rate_scale
            self._side.advance(self._fitting.epochs)

    def step(self) -> Observation:
        observation = super().step()
        self._advance_side()
        if self._side and self._stops:
            observation.metrics["inner_loss"] = self._inner_loss(self._side)
        return observation

    def model(self) -> Perceptron:
        model = super().model()
        if self._side is None or not len(model.classes):
            return model
        return replace(model, decision=self._side.decision(model, Perceptron.forward))

    def state(self) -> dict[str, Any]:
        side = {"side_fit": self._side.state()} if self._side else {}
        return super().state() | side | {"holds_back": self._holds_back}

    def restore(self, state: dict[str, Any]) -> None:
        """A run of release 0.2 had no side fit. It goes on with all its rows, and gains a twin."""
        if self._holds_back and not state.get("holds_back"):
            self._start(may_hold_back=False)
        super().restore(state)
        if self._side and "side_fit" in state:
            self._side.restore(state["side_fit"])
        self._advance_side()


def warm_up() -> None:
    """Load the kernels of each optimiser and each kind of rows before the first job."""
    X, rows = np.eye(8), np.arange(8)
    designs: list[Encoded] = [X, X.astype(np.float32)]
    for values in (None, np.ones(8, np.float32), np.ones(8)):
        designs.append(SparseRows(np.arange(9), rows, values, 8))
    layout, codes = np.array([[NUMBER, 0, 1], [CODE, 1, 9]]), 1 + rows[:, None].astype(np.int32)
    designs.append(Blocks(frozen(layout), frozen(X[:, :1]), frozen(codes)))
    for design, name in zip(designs, cycle(PUBLISHED)):
        fitting = Fitting(HOST, Threads(1), TrainingRows(design, X[0], rows), Plan((2,), 4, name))
        fitting.epoch(0.1)
        model = Perceptron(fitting.layers(), np.empty(0), np.empty(0))
        model.evaluate(Examples(design, X[0], rows))

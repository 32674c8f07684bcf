"""Extensions that end a run before its solver would."""

import math
from collections.abc import Callable

from fityard.algorithms.base import Model
from fityard.data.arrays import Array
from fityard.evaluation.metrics import higher_is_better
from fityard.schemas.base import Metrics
from fityard.schemas.jobs import EarlyStopping
from fityard_workers.training.solver import State
from fityard_workers.training.trainer import Extension, Phase, Run
from fityard_workers.training.triggers import every_steps, on_best

Rebuild = Callable[[dict[str, Array]], Model]


class TimeLimit(Extension):
    """Counts this job's own training, over all its attempts."""

    phase = Phase.GUARD

    def __init__(self, seconds: float) -> None:
        self.trigger, self._seconds = every_steps(1), seconds

    def __call__(self, run: Run) -> None:
        if run.elapsed - run.inherited.elapsed < self._seconds:
            return
        if run.solver.settled:
            run.stop("time_limit")
        else:
            run.solver.settle_soon()


class Patience(Extension):
    """Marks each new best, and stops after `patience` values in a row that are none."""

    phase = Phase.JUDGE

    def __init__(self, rule: EarlyStopping) -> None:
        assert rule.metric is not None  # resolved at submission
        self.trigger, self._rule, self._metric = every_steps(1), rule, rule.metric
        self._sign = 1 if higher_is_better(rule.metric) else -1
        self._best: float | None = None
        self._waited = 0

    @property
    def name(self) -> str:
        return f"Patience of {self._metric}"  # a job that resumes with another starts afresh

    def __call__(self, run: Run) -> None:
        if (value := run.metrics.get(self._metric)) is None:
            return
        better = self._best is None or self._sign * (value - self._best) > self._rule.min_delta
        if better and math.isfinite(value):
            self._best, self._waited, run.best_step = value, 0, run.step
            return
        self._waited += 1
        if self._waited >= self._rule.patience:
            run.stop("early_stopped")

    def state(self) -> State:
        return {"best": self._best, "waited": self._waited}

    def restore(self, state: State) -> None:
        """A run resumed with its patience spent gets all of it again, and the same best."""
        self._best = state["best"]
        self._waited = state["waited"] if state["waited"] < self._rule.patience else 0


class KeepBest(Extension):
    phase = Phase.JUDGE

    def __init__(self, rebuild: Rebuild) -> None:
        self.trigger, self._rebuild = on_best, rebuild
        self._kept: State = {}

    def __call__(self, run: Run) -> None:
        arrays = {name: array.copy("K") for name, array in run.solver.model().arrays().items()}
        self._kept = {"arrays": arrays, "metrics": run.metrics | {"best_step": run.step}}

    def choice(self) -> tuple[Model, Metrics] | None:
        return (self._rebuild(self._kept["arrays"]), self._kept["metrics"]) if self._kept else None

    def state(self) -> State:
        return self._kept

    def restore(self, state: State) -> None:
        self._kept = state


def early_stopping(rule: EarlyStopping, rebuild: Rebuild) -> list[Extension]:
    return [Patience(rule), KeepBest(rebuild)]

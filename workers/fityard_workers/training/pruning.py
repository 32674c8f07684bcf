"""The extension that ends a sweep's weak trials early. `fityard.tuning.halving` sets its bars."""

from collections.abc import Mapping

from fityard.evaluation.metrics import higher_is_better
from fityard_workers.training.solver import State
from fityard_workers.training.trainer import Extension, Phase, Run
from fityard_workers.training.triggers import Moment, every_steps


class Pruner(Extension):
    """Stops a run whose `metric` misses the bar of a rung. `rungs` has them by step.

    A run that keeps its best model is judged by its best value, and any other by its latest.
    Some solvers are scored only now and then, so a rung is judged at the first value from it on.
    """

    phase, watches = Phase.JUDGE, True

    def __init__(self, metric: str, rungs: Mapping[int, float | None]) -> None:
        self.trigger, self._metric, self._rungs = every_steps(1), metric, rungs
        self._sign = 1 if higher_is_better(metric) else -1
        self._best: float | None = None
        self.reached: dict[int, float] = {}

    def awaits_value(self, now: Moment, before: Moment) -> bool:
        """A trigger for the steps at which a rung is still to be judged."""
        return any(step <= now.step and step not in self.reached for step in self._rungs)

    def __call__(self, run: Run) -> None:
        if (value := run.metrics.get(self._metric)) is None:
            return
        if self._best is None or not run.best_step or self._sign * (value - self._best) > 0:
            self._best = value
        for step, bar in self._rungs.items():
            if step <= run.step and step not in self.reached:
                self.reached[step] = self._best
                if bar is not None and self._sign * (self._best - bar) < 0:
                    run.stop("pruned")
                    return

    def state(self) -> State:
        return {"best": self._best, "reached": [list(pair) for pair in self.reached.items()]}

    def restore(self, state: State) -> None:
        self._best, self.reached = state["best"], dict(state["reached"])

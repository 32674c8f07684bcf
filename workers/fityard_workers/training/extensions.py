"""What happens between the steps of every run."""

from collections.abc import Callable
from typing import Protocol

from fityard.evaluation.regression import with_rmse
from fityard.features.examples import Examples
from fityard.schemas.base import Metrics
from fityard.schemas.jobs import Progress
from fityard_workers.training.overflow import diverged, first_not_finite, require_finite_scores
from fityard_workers.training.solver import Cancelled, State
from fityard_workers.training.trainer import Extension, Phase, Run
from fityard_workers.training.triggers import (
    Trigger,
    any_of,
    at_end,
    every_seconds,
    every_steps,
    thinning,
)

FOR_THE_HISTORY = thinning(128)  # the steps at which a run is scored unless it is told others


class Cancellation(Extension):
    phase = Phase.GUARD

    def __init__(self, requested: Callable[[], bool]) -> None:
        self.trigger, self._requested = every_steps(1), requested

    def __call__(self, run: Run) -> None:
        if self._requested():
            raise Cancelled


class DivergenceGuard(Extension):
    phase = Phase.GUARD

    def __init__(self) -> None:
        self.trigger = every_steps(1)

    def __call__(self, run: Run) -> None:
        if name := first_not_finite(run.metrics):
            raise diverged(f"{name} became {run.metrics[name]} in {run.solver.unit} {run.step}")


class Evaluator(Extension):
    """Adds the `val_` metrics. If one is not finite, the rows of `train` help to tell why.

    It does so at the end, and before that at `every_step` or else whenever `wanted` says.
    """

    phase = Phase.MEASURE

    def __init__(
        self,
        held_out: Examples,
        every_step: bool = False,
        train: Examples | None = None,
        wanted: Trigger = FOR_THE_HISTORY,
    ) -> None:
        self.trigger = every_steps(1) if every_step else any_of(wanted, at_end)
        self._held_out, self._train = held_out, train

    def __call__(self, run: Run) -> None:
        if run.solver.scorable or run.stop_reason:
            with run.timing("evaluate"):
                model = run.solver.model()
                scores = with_rmse(model.evaluate(self._held_out))
            metrics = {f"val_{name}": value for name, value in scores.items()}
            require_finite_scores(metrics, model, self._held_out, self._train)
            run.metrics |= metrics


class HasRate(Protocol):
    rate_scale: float


class LearningRateDecay(Extension):
    phase = Phase.JUDGE

    def __init__(self, solver: HasRate, factor: float, every: int) -> None:
        self.trigger, self._solver, self._factor = every_steps(every), solver, factor

    def __call__(self, run: Run) -> None:
        self._solver.rate_scale *= self._factor


class Log(Extension):
    """Keeps the history, which thins out so that it stays small."""

    phase = Phase.RECORD

    def __init__(self) -> None:
        self.trigger = any_of(thinning(512), at_end)
        self.latest: Metrics = {}
        self.entries: list[Metrics] = []
        self._taken = 0

    def __call__(self, run: Run) -> None:
        self.latest = self.latest | run.metrics
        self.entries.append({"step": run.step, "elapsed": round(run.elapsed, 6), **run.metrics})

    @property
    def seconds(self) -> float:
        """How long the run had lasted at the latest entry."""
        return float(self.entries[-1]["elapsed"] or 0) if self.entries else 0.0

    def take(self) -> list[Metrics]:
        """Return the entries that are new since the last call."""
        first, self._taken = self._taken, len(self.entries)
        return self.entries[first:]

    def state(self) -> State:
        return {"entries": self.entries, "latest": self.latest}

    def restore(self, state: State) -> None:
        """All count as new, since some may not have reached the store, which drops repeats."""
        self.entries, self.latest = state["entries"], state["latest"]


class Snapshot(Extension):
    """Saves the run every few seconds, and at once for a worker that is `leaving`.

    A `resumable` run also saves its last step, which is what `resume` goes on from.
    """

    phase, needs_model = Phase.SNAPSHOT, True

    def __init__(
        self,
        seconds: float,
        save: Callable[[State], None],
        leaving: Callable[[], bool] = lambda: False,
        resumable: bool = True,
    ) -> None:
        self.trigger = any_of(every_seconds(seconds), lambda *_: leaving())
        if resumable:
            self.trigger = any_of(self.trigger, at_end)
        self._save, self._leaving = save, leaving

    def __call__(self, run: Run) -> None:
        with run.timing("save"):
            self._save(run.state())
        if self._leaving() and not run.stop_reason:
            raise Cancelled


class ProgressReport(Extension):
    phase = Phase.PUBLISH

    def __init__(self, log: Log, send: Callable[[Progress, Metrics, list[Metrics]], None]) -> None:
        self.trigger, self._log, self._send = every_seconds(0.1), log, send

    def __call__(self, run: Run) -> None:
        self._send(progress_of(run), self._log.latest, self._log.take())


def progress_of(run: Run) -> Progress:
    solver = run.solver
    total = run.step if run.stop_reason == "converged" else max(solver.total, run.step)
    eta = None if solver.open_ended else round((total - run.step) * run.elapsed / run.step, 3)
    eta = 0 if run.stop_reason else eta
    return Progress(done=run.step, total=total, unit=solver.unit, eta_seconds=eta)

"""What happens between the steps of every run."""

import math
import time
from collections.abc import Callable

from fityard.errors import BadInput
from fityard.features.examples import Examples
from fityard.schemas.base import Metrics
from fityard.schemas.jobs import Progress
from fityard_workers.training.solver import Cancelled
from fityard_workers.training.trainer import Extension, Phase, Run
from fityard_workers.training.triggers import any_of, at_end, every_seconds, every_steps, thinning

RECORDED = any_of(thinning(512), at_end)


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
        for name, value in run.metrics.items():
            if value is not None and not math.isfinite(value):
                raise diverged(f"{name} became {value} in {run.solver.unit} {run.step}")


def diverged(symptom: str) -> BadInput:
    return BadInput(
        "diverged", f"Training diverged: {symptom}. Scale the data, or take smaller steps."
    )


class Evaluator(Extension):
    phase = Phase.MEASURE

    def __init__(self, held_out: Examples, each_step: bool) -> None:
        self.trigger, self._held_out = RECORDED if each_step else at_end, held_out

    def __call__(self, run: Run) -> None:
        started = time.perf_counter()
        scores = run.solver.model().evaluate(self._held_out)
        run.metrics |= {f"val_{name}": value for name, value in scores.items()}
        run.evaluating += time.perf_counter() - started


class Log(Extension):
    phase = Phase.RECORD

    def __init__(self) -> None:
        self.trigger = RECORDED
        self.latest: Metrics = {}
        self._unsent: list[Metrics] = []

    def __call__(self, run: Run) -> None:
        self.latest = self.latest | run.metrics
        self._unsent.append({"step": run.step, "elapsed": round(run.elapsed, 6), **run.metrics})

    def take(self) -> list[Metrics]:
        entries, self._unsent = self._unsent, []
        return entries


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

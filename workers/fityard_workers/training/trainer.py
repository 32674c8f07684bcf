"""The one training loop. A solver steps; extensions do everything else."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import IntEnum

from fityard.schemas.base import Metrics
from fityard.schemas.jobs import StopReason
from fityard_workers.training.solver import Solver
from fityard_workers.training.triggers import Moment, Trigger


@dataclass
class Run:
    """What the extensions see, and may add to."""

    solver: Solver
    step: int = 0
    metrics: Metrics = field(default_factory=dict)  # of this step
    stop_reason: StopReason | None = None
    evaluating: float = 0.0  # seconds
    started: float = field(default_factory=time.perf_counter)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.started


class Phase(IntEnum):
    """The order within a step: what writes metrics comes before what reads them."""

    GUARD = 0
    MEASURE = 1
    RECORD = 2
    PUBLISH = 3


class Extension(ABC):
    phase: Phase
    trigger: Trigger

    @abstractmethod
    def __call__(self, run: Run) -> None: ...

    def close(self) -> None:  # noqa: B027 (most have nothing to clean up)
        """Clean up. It is called however the run ends."""


def train(solver: Solver, extensions: Iterable[Extension]) -> Run:
    ordered = sorted(extensions, key=lambda extension: extension.phase)
    last_ran = [Moment()] * len(ordered)
    run = Run(solver)
    with ExitStack() as cleanup:
        cleanup.callback(solver.close)
        for extension in ordered:
            cleanup.callback(extension.close)
        while run.stop_reason is None:
            run.metrics, run.stop_reason = solver.step()
            run.step += 1
            for position, extension in enumerate(ordered):
                now = Moment(run.step, run.elapsed, run.stop_reason is not None)
                if extension.trigger(now, last_ran[position]):
                    extension(run)
                    last_ran[position] = now
    return run

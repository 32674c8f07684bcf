"""A run in progress, and the extensions that act on it between a solver's steps."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum

from fityard.algorithms.base import Model
from fityard.schemas.base import Metrics
from fityard.schemas.jobs import StopReason
from fityard_workers.training.stepper import State, Stepper
from fityard_workers.training.triggers import Moment, Trigger


class Phase(IntEnum):
    """The order within a step. Within a phase, extensions run in the order given."""

    GUARD = 0  # may stop or fail the run
    MEASURE = 1  # adds metrics
    JUDGE = 2  # acts on them
    RECORD = 3
    PUBLISH = 4
    SNAPSHOT = 5


class Extension(ABC):
    """Something to do between steps. Its `trigger` says at which, and its `phase` in what order."""

    phase: Phase
    trigger: Trigger
    needs_model = False  # then it waits for a step at which the solver has settled
    watches = False  # then it wants the held-out metrics along the way, even if they are costly

    @property
    def name(self) -> str:
        """Its state is kept under this."""
        return type(self).__name__

    @abstractmethod
    def __call__(self, run: "Run") -> None:
        """Act on the step that has just been made."""

    def choice(self) -> tuple[Model, Metrics] | None:
        """Return a model and its metrics, if the run is to end with those and not the last."""
        return None

    def state(self) -> State:
        """Return what a snapshot must keep of this extension."""
        return {}

    def restore(self, state: State) -> None:  # noqa: B027 (most have no state)
        """Take up what `state` returned."""

    def close(self) -> None:  # noqa: B027 (most have nothing to clean up)
        """Clean up. It is called however the run ends."""


class Run:
    """A run in progress: what the extensions see, and may add to."""

    def __init__(self, solver: Stepper, extensions: Iterable[Extension]) -> None:
        self.solver = solver
        self._extensions = sorted(extensions, key=lambda extension: extension.phase)
        self._last_ran = dict.fromkeys(self._extensions, Moment())
        self.step = self.best_step = 0
        self.metrics: Metrics = {}  # of this step
        self.stop_reason: StopReason | None = None
        self.aside = {"evaluate": 0.0, "save": 0.0}  # seconds that were not training
        self.inherited = Moment()  # where the job that this one resumes ended
        self._origin = time.perf_counter()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._origin

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Count the time of a block as `evaluate` or `save`, and not as training."""
        started = time.perf_counter()
        yield
        self.aside[phase] += time.perf_counter() - started

    def stop(self, reason: StopReason) -> None:
        """End the run with this step, unless it ends anyway."""
        if self.stop_reason is None:
            self.stop_reason = reason
            self.metrics |= self.solver.closing_metrics()

    def result(self) -> tuple[Model, Metrics]:
        """Return the model and metrics that an extension has chosen, or else the last ones."""
        for extension in self._extensions:
            if choice := extension.choice():
                return choice
        return self.solver.model(), self.metrics

    def advance(self) -> None:
        """Make one step, and call the extensions that are due."""
        self.metrics, self.stop_reason = self.solver.step()
        self.step += 1
        now = Moment(self.step, self.elapsed, self.best_step, self.stop_reason is not None)
        for extension in self._extensions:
            # An earlier extension may have marked a new best, or stopped the run.
            if self.best_step != now.best_step or (self.stop_reason and not now.last):
                now = now._replace(best_step=self.best_step, last=self.stop_reason is not None)
            if not extension.trigger(now, self._last_ran[extension]):
                continue
            if extension.needs_model and not self.solver.settled:
                self.solver.settle_soon()
            else:
                self._last_ran[extension] = now
                extension(self)

    def state(self) -> State:
        """Return a snapshot: all that later steps and extensions depend on."""
        return {
            "moment": [self.step, self.elapsed, self.best_step],
            "inherited": list(self.inherited),
            "metrics": self.metrics,
            "stop_reason": self.stop_reason,
            "solver": self.solver.state(),
            "extensions": {
                e.name: {"last_ran": list(self._last_ran[e]), "own": e.state()}
                for e in self._extensions
            },
        }

    def restore(self, state: State, same_job: bool) -> None:
        """Go on from a snapshot: of an earlier attempt, or of the end of another job."""
        now = Moment(*state["moment"])
        self.step, self.best_step, self.metrics = now.step, now.best_step, state["metrics"]
        self._origin = time.perf_counter() - now.elapsed
        self.inherited = Moment(*state["inherited"]) if same_job else now
        self.stop_reason = state["stop_reason"] if same_job else None
        self.solver.restore(state["solver"])
        for extension in self._extensions:
            saved = state["extensions"].get(extension.name)
            self._last_ran[extension] = Moment(*saved["last_ran"]) if saved else now
            if saved:
                extension.restore(saved["own"])

    def close(self) -> None:
        with ExitStack() as cleanup:  # each runs even if another fails
            cleanup.callback(self.solver.close)
            for extension in self._extensions:
                cleanup.callback(extension.close)

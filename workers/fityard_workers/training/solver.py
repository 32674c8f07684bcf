"""What the Trainer needs of a solver."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from fityard.algorithms.base import Model
from fityard.data.arrays import ArrayFolder
from fityard.data.dataset import Dataset
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import Backend, StopReason
from fityard_workers.backends.device import HOST, Device
from fityard_workers.backends.spark import Spark
from fityard_workers.backends.threads import Threads

if TYPE_CHECKING:
    from fityard_workers.training.trainer import Extension

State = dict[str, Any]  # nested JSON values and NumPy arrays


class Cancelled(Exception):
    """The job is no longer wanted from this run."""


class Cluster(NamedTuple):
    spark: Spark
    workspace: Callable[[], AbstractContextManager[ArrayFolder]]  # a folder that executors see
    most_tasks: int


@dataclass(frozen=True)
class Task:
    data: TrainingSet
    seed: int
    backend: Backend
    threads: Threads
    device: Device = HOST
    inputs: Mapping[str, Dataset] = field(default_factory=dict)  # that the parameters name, by id
    cluster: Cluster | None = None
    cancelled: Callable[[], bool] = lambda: False
    watched: bool = False  # early stopping wants the model along the way

    def check(self) -> None:
        """For a solver that waits within a step."""
        if self.cancelled():
            raise Cancelled


class Observation(NamedTuple):
    metrics: Metrics
    stop_reason: StopReason | None = None


class Solver(ABC):
    unit: str  # what a step is called
    total: int  # steps that are planned
    open_ended = False  # it runs until it converges, so `total` is only a limit
    scorable = True  # this step's model is worth scoring. The last one is scored in any case
    settled = True  # `model` and `state` are those of this step
    warnings: Sequence[Notice] = ()

    @abstractmethod
    def step(self) -> Observation:
        """Do one step. The last one says why it is the last."""

    @abstractmethod
    def model(self) -> Model:
        """Return the model so far. It may share memory with the solver, until the next step."""

    def settle_soon(self) -> None:  # noqa: B027 (most always have)
        """Have a step come soon at which `settled` holds."""

    def closing_metrics(self) -> Metrics:
        """Return what the last step would have reported too, had it known that it was the last."""
        return {}

    def extensions(self) -> "Sequence[Extension]":
        return ()

    def state(self) -> State:
        """Return all that later steps depend on. Only an algorithm with a `length` is asked."""
        return {}

    def restore(self, state: State) -> None:  # noqa: B027
        """Take up what `state` returned, before the first step."""

    def close(self) -> None:  # noqa: B027 (most hold nothing)
        """Release what the solver holds. It is called however the run ends."""


Observations = Generator[Observation, None, None]


class ScriptedSolver(Solver):
    """A solver whose steps are the yields of a generator."""

    def __init__(self) -> None:
        self.warnings: list[Notice] = []
        self._steps = self.script()

    @abstractmethod
    def script(self) -> Observations: ...

    def step(self) -> Observation:
        return next(self._steps)

    def close(self) -> None:
        self._steps.close()

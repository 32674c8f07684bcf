"""What the Trainer needs of a solver."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from fityard.algorithms.base import Model
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Metrics
from fityard.schemas.jobs import Backend, StopReason
from fityard_workers.backends.threads import Threads


@dataclass(frozen=True)
class Task:
    data: TrainingSet
    seed: int
    backend: Backend
    threads: Threads


class Observation(NamedTuple):
    metrics: Metrics
    stop_reason: StopReason | None = None


class Solver(ABC):
    unit: str  # what a step is called
    total: int  # steps that are planned

    @abstractmethod
    def step(self) -> Observation:
        """Do one step. The last one says why it is the last."""

    @abstractmethod
    def model(self) -> Model:
        """Return the model so far. It may share memory with the solver, until the next step."""

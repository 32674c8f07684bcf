"""The base classes of solvers, and what a solver is given to work with."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from fityard.algorithms.base import Model
from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Backend
from fityard_workers.backends.device import HOST, Device
from fityard_workers.backends.spark import Spark
from fityard_workers.backends.spark.checkpoints import Workspace
from fityard_workers.backends.spark.jobs import SparkJobs
from fityard_workers.backends.threads import Threads
from fityard_workers.training.run import Extension
from fityard_workers.training.stepper import Observation as Observation
from fityard_workers.training.stepper import State as State
from fityard_workers.training.stepper import Stepper


class Cancelled(Exception):
    """The job is no longer wanted from this run."""


class Cluster(NamedTuple):
    """A Spark cluster, for the back end `spark`."""

    spark: Spark
    workspace: Callable[[], AbstractContextManager[Workspace]]
    most_tasks: int

    @contextmanager
    def jobs(self, check: Callable[[], None], warnings: list[Notice]) -> Iterator[SparkJobs]:
        """Lend the cluster to one fit. At the end, `warnings` gains what went wrong on it."""
        with self.spark.in_use(), self.workspace() as workspace:
            jobs = SparkJobs(self.spark, workspace, self.most_tasks, check)
            yield jobs
            warnings += [Notice(code=code, detail=text) for code, text in jobs.warnings.items()]


@dataclass(frozen=True)
class Task:
    """The data of one fit, and what it may compute on."""

    data: TrainingSet
    seed: int
    backend: Backend
    threads: Threads
    device: Device = HOST
    inputs: Mapping[str, Dataset] = field(default_factory=dict)  # that the parameters name, by id
    cluster: Cluster | None = None
    cancelled: Callable[[], bool] = lambda: False
    watched: bool = False  # early stopping or pruning wants the model along the way
    init: Model | None = None  # to start from. It has the features and the classes of `data`
    stops_early: bool = False  # the job has a rule of its own for that

    def on_rows(self, rows: Array) -> Self:
        """Return the same task with only these training rows."""
        return replace(self, data=replace(self.data, train=replace(self.data.train, rows=rows)))

    def check(self) -> None:
        """Raise Cancelled if the fit is no longer wanted. A long step calls this as it goes."""
        if self.cancelled():
            raise Cancelled


class Solver(Stepper):
    """An algorithm's way to its model. It is built from the algorithm's parameters and a `Task`."""

    def extensions(self) -> Sequence[Extension]:
        """Return extensions that every run of this solver is to have."""
        return ()


Observations = Generator[Observation, None, None]


class ScriptedSolver(Solver):
    """A solver whose steps are the yields of a generator."""

    def __init__(self) -> None:
        self.warnings: list[Notice] = []
        self._steps = self.script()

    @abstractmethod
    def script(self) -> Observations:
        """Yield each step's observation. The last has a stop reason."""

    def step(self) -> Observation:
        return next(self._steps)

    def close(self) -> None:
        self._steps.close()

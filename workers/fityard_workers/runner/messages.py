"""What a worker and its engine say to each other. The engine never touches Redis."""

from dataclasses import dataclass

from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import Backend, Job, Outcome, Progress


@dataclass(frozen=True)
class Assignment:
    job: Job
    threads: int


@dataclass(frozen=True)
class Stop:
    """Give up the present job at its next step."""


@dataclass(frozen=True)
class Ready:
    obstacles: dict[Backend, str | None]  # None where a back end works


@dataclass(frozen=True)
class Report:
    progress: Progress
    metrics: Metrics
    history: list[Metrics]


@dataclass(frozen=True)
class Succeeded:
    outcome: Outcome
    history: list[Metrics]
    model: bytes
    in_file: bool  # the model grows with the rows, and would bloat Redis


@dataclass(frozen=True)
class Failed:
    error: Notice
    history: list[Metrics]


@dataclass(frozen=True)
class Stopped:
    pass


Answer = Ready | Report | Succeeded | Failed | Stopped

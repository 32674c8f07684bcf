"""What a worker and its engine say to each other. The engine never touches Redis."""

from dataclasses import dataclass, field

from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import Backend, Job, Outcome, PredictOutcome, Progress
from fityard.schemas.models import ModelInfo
from fityard_workers.backends.finding import Finding


@dataclass(frozen=True)
class Baseline:
    """A stored model that a job compares with, starts from, or predicts with."""

    info: ModelInfo
    content: bytes | None  # None if it is a file, which the engine can read itself
    # Those of its training datasets that are the one from which the job holds its rows out.
    same_datasets: frozenset[str]


@dataclass(frozen=True)
class Assignment:
    job: Job
    threads: int
    baselines: dict[str, Baseline] = field(default_factory=dict)  # those of its gate that exist
    init: Baseline | None = None
    model: Baseline | None = None  # of a predict job


@dataclass(frozen=True)
class Stop:
    """Give up the present job at its next step."""

    snapshot: bool = False  # first save what another attempt can go on from


@dataclass
class StopRequest:
    """Where the engine's listener leaves a Stop for the running job."""

    message: Stop | None = None


@dataclass(frozen=True)
class Ready:
    findings: dict[Backend, Finding]


@dataclass(frozen=True)
class Report:
    progress: Progress
    metrics: Metrics
    history: list[Metrics]


@dataclass(frozen=True)
class Succeeded:
    outcome: Outcome
    history: list[Metrics]
    model: bytes | None  # None for a trial that cannot win
    in_file: bool  # the model grows with the rows, and would bloat Redis
    resumable: bool = True  # another job may go on from its last snapshot


@dataclass(frozen=True)
class Predicted:
    """A predict job's output is stored, and waits for the record that makes it visible."""

    outcome: PredictOutcome


@dataclass(frozen=True)
class Failed:
    error: Notice
    history: list[Metrics]


@dataclass(frozen=True)
class Stopped:
    pass


Answer = Ready | Report | Succeeded | Predicted | Failed | Stopped

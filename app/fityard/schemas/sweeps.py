"""Sweeps: a search for a job's best parameters or algorithm, and how far it has come."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from fityard.schemas.access import ADMIN, Owner
from fityard.schemas.base import Input, Metrics, Notice, Problem
from fityard.schemas.jobs import FINAL_STATES, Job, JobRequest, State
from fityard.schemas.spaces import Space
from fityard.schemas.webhooks import Delivery, Notify

AUTO = "auto"
MOST_TRIALS, MOST_PARALLEL, MOST_SECONDS = 1000, 64, 30 * 86_400
EXAMPLE: dict[str, Any] = {
    "job": {"algorithm": "ipm_pa", "dataset": "ds_4f1c9a7be02d58c3"},
    "space": {"C": {"low": 0.001, "high": 10, "log": True}, "degree": [1, 2]},
    "trials": 4,
}


class SweepRequest(Input):
    """A job to tune. Its `algorithm` may be `auto`, which tries each that suits the target."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    job: JobRequest = Field(description="Its `params` stay fixed. The winner runs as this job.")
    space: Space | None = Field(
        None, min_length=1, max_length=32, description="By parameter; by default the algorithm's."
    )
    metric: str | None = Field(
        None,
        description="By default val_auc, val_log_loss, val_r2, val_deviance or val_perplexity.",
    )
    trials: int | None = Field(
        None, ge=1, le=MOST_TRIALS, description="The most to run; by default 40, and 100 for auto."
    )
    time_limit: float | None = Field(
        None,
        gt=0,
        le=MOST_SECONDS,
        description="Seconds from now, after which the final job starts; for auto 60 by default.",
    )
    parallel: int | None = Field(
        None,
        ge=1,
        le=MOST_PARALLEL,
        description="The most trials queued or running; by default one more than the workers.",
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Of the search. The job has its own.")
    prune: bool | None = Field(
        None, description="Whether weak trials stop early; by default yes, but not for lda's space."
    )
    notify: Notify = None


class TrialCounts(BaseModel):
    """How many trials have ended in each way. `running` includes those that are queued."""

    done: int = 0
    pruned: int = 0
    failed: int = 0
    running: int = 0
    cancelled: int = Field(0, exclude_if=lambda count: count == 0, description="Left out if 0.")

    @property
    def ended(self) -> int:
        """How many are no longer queued or running."""
        return self.done + self.pruned + self.failed + self.cancelled


class Placing(BaseModel):
    """A trial on the leaderboard."""

    job: str
    number: int
    algorithm: str
    params: dict[str, Any] = Field(description="Those that the sweep chose. Empty: the defaults.")
    value: float = Field(description="Of the sweep's metric.")
    metrics: Metrics = Field({}, description="Others worth a look, such as lda's coherence.")
    seconds: float


class Sweep(BaseModel):
    """A request to tune with its defaults filled in, and its trials and its result so far."""

    id: str = Field(examples=["swp_7c31e0b95a4df268"])
    name: str | None = Field(description="This and the next three are its job's.")
    labels: dict[str, str]
    algorithm: str
    dataset: str
    owner: Owner = ADMIN
    job: dict[str, Any] = Field(description="As posted.")
    space: Space | None = Field(description="Null for auto, which searches each algorithm's own.")
    algorithms: list[str] = Field(description="Those that it tries, in their order.")
    metric: str
    max_trials: int
    time_limit: float | None
    parallel: int
    seed: int
    prune: bool
    notify: str | None = None
    state: State = "queued"
    passed: bool | None = Field(None, description="What `require=pass` asks. Null until it ends.")
    waiting_for: str | None = Field(None, description="Set while no worker has the back end.")
    trials: TrialCounts = TrialCounts()
    best: str | None = Field(None, description="The job of the leading trial, which has a model.")
    leaderboard: list[Placing] = Field([], description="The leader, and then the best others.")
    final_job: str | None = Field(
        None, description="The id of the winner's job, once it is queued."
    )
    final: Job | None = Field(None, description="That job, once it has ended.")
    model: str | None = Field(None, description="That job's.")
    warnings: list[Notice] = []
    error: Notice | None = None
    delivery: Delivery | None = Field(None, description="Set once one with `notify` has ended.")
    created_at: datetime
    finished_at: datetime | None = None

    @property
    def finished(self) -> bool:
        """Whether the sweep has succeeded, failed or been cancelled."""
        return self.state in FINAL_STATES

    def objection(self) -> Notice | None:
        """Return why the sweep has not passed, or None. It passes as its final job does."""
        if self.final is not None:
            return self.final.objection()
        if not self.finished:
            waiting = f", and waits for {self.waiting_for}" if self.waiting_for else ""
            detail = f"{self.id} is still {self.state}{waiting}. Wait longer."
            return Notice(code="not_finished", detail=detail)
        cause = f"failed: {self.error.detail}" if self.error else "was cancelled."
        return Notice(code="job_failed", detail=f"{self.id} {cause}")


class SweepRejection(Problem):
    """The error with which `require=pass` answers for a sweep that has not passed."""

    sweep: Sweep | None = None

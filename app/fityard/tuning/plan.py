"""What the service remembers of a sweep, beside the document that it shows."""

from typing import Any, Literal

from pydantic import BaseModel

from fityard.schemas.access import AS_ADMIN, Caller
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import JobRequest
from fityard.schemas.spaces import Space

Ending = Literal["done", "pruned", "failed", "cancelled"]
Point = dict[str, Any]  # a value for each dimension of a space, or nothing for the defaults


class Arm(BaseModel):
    """An algorithm that the sweep tries."""

    job: dict[str, Any]  # the final job's request, but for the parameters in `space`
    space: Space
    whole_numbers: list[str]  # those of its ranges
    defaults_first: bool
    steps: int | None  # the usual length of a run, if it has steps to prune by
    in_full: bool = False  # every point is tried, in order

    @property
    def algorithm(self) -> str:
        return str(self.job["algorithm"])

    def request(self, params: dict[str, Any]) -> JobRequest:
        """Return the request of the job with these parameters."""
        return JobRequest.model_validate(self.job | {"params": params})


class TrialRecord(BaseModel):
    """A trial, with what later decisions need of it, since a user may delete its job."""

    job: str
    arm: int
    point: Point
    ending: Ending | None = None
    value: float | None = None
    reached: dict[int, float] = {}
    metrics: Metrics = {}
    seconds: float = 0.0
    model: str | None = None


class Plan(BaseModel):
    """The arms and the trials of a sweep."""

    arms: list[Arm]
    folds: int | None  # of each trial
    judged_rows: int  # about how many rows give a trial its value
    rarer_share: float = 0.5  # of them, outside the commonest class
    holds: list[str]  # the datasets and models that cannot be deleted before it ends
    caller: Caller = AS_ADMIN  # who submitted it, and so its jobs
    trials: list[TrialRecord] = []
    first_error: Notice | None = None
    stopping: Literal["cancelled", "failed"] | None = None  # it ends so once its jobs have

    def of_arm(self, arm: int) -> list[TrialRecord]:
        return [trial for trial in self.trials if trial.arm == arm]

    @property
    def open_trials(self) -> list[TrialRecord]:
        """Those that are queued or running."""
        return [trial for trial in self.trials if trial.ending is None]

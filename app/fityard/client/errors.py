"""What the client raises."""

from fityard.schemas.jobs import Job
from fityard.schemas.sweeps import Sweep


class ServiceError(Exception):
    """A refusal, with the service's `code`, `detail` and `status`, which is None if none came."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code, self.detail, self.status = code, detail, status

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class Unreachable(ServiceError):
    """The service stayed away, or stayed busy, through every retry."""


class NotPassed(ServiceError):
    """The job failed, failed its gate, stopped short, or has not finished in time.

    For a `sweep`, `job` is its final job, or None if it did not come so far.
    """

    def __init__(self, code: str, detail: str, job: Job | None, sweep: Sweep | None = None) -> None:
        super().__init__(code, detail, 409)
        self.job, self.sweep = job, sweep
        self.args = (code, detail, job, sweep)  # from which pickle rebuilds it

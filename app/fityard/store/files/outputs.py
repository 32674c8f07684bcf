"""The outputs of predict jobs: for each attempt a group, with the rows as CSV and as Parquet.

An attempt stores only its own group, so one that was taken for dead spoils nothing. The job's
record says which attempt has succeeded.
"""

from contextlib import ExitStack
from pathlib import Path
from typing import get_args

from fityard.data.arrays import ArrayFolder
from fityard.errors import Conflict
from fityard.schemas.jobs import Job, OutputFormat
from fityard.store.files.artifacts import OUTPUTS
from fityard.store.files.folder import MUST_SHARE, DataFolder


def output_key(job: str, attempt: int) -> str:
    """Return the key of the group that an attempt at a job stores."""
    return f"{OUTPUTS}/{job}-{attempt}"


def file_name(format: OutputFormat) -> str:
    """Return the name of one format's file within a group."""
    return f"predictions.{format}"


def _file_key(job: Job, format: OutputFormat) -> str:
    return f"{output_key(job.id, job.attempt)}/{file_name(format)}"


def _missing(job: Job) -> Conflict:
    detail = f"The output of {job.id} is missing. {MUST_SHARE} If it is lost, run the job again."
    return Conflict("output_file_missing", detail)


class OutputFiles:
    """Stores, opens and deletes the outputs of predict jobs."""

    def __init__(self, folder: DataFolder) -> None:
        self._artifacts = folder.artifacts

    def put(self, job: Job, staged: ArrayFolder) -> None:
        """Store the files in `staged`, named by `file_name`, as those of the job's attempt."""
        self._artifacts.put(output_key(job.id, job.attempt), staged.path)

    def open(self, job: Job, format: OutputFormat, held: ExitStack) -> Path:
        """Return a local path with a job's output, which stays until `held` closes."""
        try:
            return held.enter_context(self._artifacts.open(_file_key(job, format)))
        except FileNotFoundError:
            raise _missing(job) from None

    def require(self, job: Job) -> None:
        """Raise Conflict unless the output of a job that has succeeded is there in each format."""
        if not all(self._artifacts.exists(_file_key(job, one)) for one in get_args(OutputFormat)):
            raise _missing(job)

    def remove(self, job: str, *attempts: int) -> None:
        """Delete what these attempts at a job have stored, if anything."""
        for attempt in attempts:
            self._artifacts.delete(output_key(job, attempt))

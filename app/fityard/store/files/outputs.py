"""The outputs of predict jobs: for each attempt a group, with the rows as CSV and as Parquet.

An attempt stores only its own group, so one that was taken for dead spoils nothing. The job's
record says which attempt has succeeded.
"""

from pathlib import Path

from fityard.data.arrays import ArrayFolder
from fityard.errors import Conflict
from fityard.schemas.jobs import Job, OutputFormat
from fityard.store.files.artifacts import OUTPUTS
from fityard.store.files.folder import DataFolder


def output_key(job: str, attempt: int) -> str:
    """Return the key of the group that an attempt at a job stores."""
    return f"{OUTPUTS}/{job}-{attempt}"


def file_name(format: OutputFormat) -> str:
    """Return the name of one format's file within a group."""
    return f"predictions.{format}"


class OutputFiles:
    """Stores, opens and deletes the outputs of predict jobs."""

    def __init__(self, folder: DataFolder) -> None:
        self._artifacts = folder.artifacts

    def put(self, job: Job, staged: ArrayFolder) -> None:
        """Store the files in `staged`, named by `file_name`, as those of the job's attempt."""
        self._artifacts.put(output_key(job.id, job.attempt), staged.path)

    def open(self, job: Job, format: OutputFormat) -> Path:
        """Return a local path with the output of a job that has succeeded."""
        try:
            return self._artifacts.open(f"{output_key(job.id, job.attempt)}/{file_name(format)}")
        except FileNotFoundError:
            raise Conflict(
                "output_file_missing",
                f"The output of {job.id} is not in the data folder. The API and every worker must "
                "share FITYARD_DATA_DIR. If the file is lost, run the job again.",
            ) from None

    def remove(self, job: str, *attempts: int) -> None:
        """Delete what these attempts at a job have stored, if anything."""
        for attempt in attempts:
            self._artifacts.delete(output_key(job, attempt))

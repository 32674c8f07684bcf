"""Refusing what plainly cannot fit in memory. Each estimate is a lower bound."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.errors import BadInput, size_text
from fityard.features.selection import Selection
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.service import WorkerInfo


def require_fits(
    algorithm: Algorithm[Any],
    job: Job,
    dataset: DatasetInfo,
    selection: Selection,
    workers: list[WorkerInfo],
) -> None:
    """Refuse a job that needs more memory than any running worker with its back end has.

    The job is let through if there is no such worker, or if one does not report its memory.
    """
    sizes = [worker.memory for worker in workers if job.backend in worker.backends]
    if not sizes or None in sizes:
        return
    # How many words a text has is known only once it is read.
    has_text = algorithm.task == "documents" or any(c.type == "text" for c in dataset.columns or ())
    width = 0 if dataset.kind == "table" and has_text else selection.width
    needed = algorithm.least_bytes(job, dataset, width)
    largest = max(filter(None, sizes))
    if needed > largest:
        raise BadInput(
            "too_large_to_train",
            f"This job needs at least {size_text(needed)} of memory, and the largest worker has "
            f"{size_text(largest)}. Use smaller `params` or less data, or start a larger worker.",
        )

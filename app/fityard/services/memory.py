"""Refusing what plainly cannot fit in memory. Each estimate is a lower bound.

Mapped files do not count, since the system can drop their pages. So a dataset's size matters only
through what is made from it: products of its columns, and a few numbers for each row.
"""

from typing import Any

from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.classification import count_classes
from fityard.errors import BadInput, size_text
from fityard.evaluation.splits import held_out_rows
from fityard.features.selection import feature_columns
from fityard.schemas.jobs import Job
from fityard.schemas.service import WorkerInfo

IDLE_ENGINE_BYTES = 128 << 20  # its libraries and kernels take at least so much


def require_fits(
    algorithm: Algorithm[Any], job: Job, submission: Submission, workers: list[WorkerInfo]
) -> None:
    """Refuse a job that needs more memory than any running worker with its back end has.

    The job is let through if there is no such worker, or if one does not report its memory.
    """
    sizes = [worker.memory for worker in workers if job.backend in worker.backends]
    if not sizes or None in sizes:
        return
    training = "train", "Use smaller `params`, or fewer features or rows"
    scoring = "score its held-out rows", "Hold out fewer with `validation`"
    needed, (purpose, remedy) = max(
        (_training_bytes(algorithm, job, submission), training),
        (_scoring_bytes(algorithm, submission), scoring),
    )
    largest = max(filter(None, sizes))
    if needed + IDLE_ENGINE_BYTES > largest:
        raise BadInput(
            "too_large_to_train",
            f"This job needs at least {size_text(needed)} of memory to {purpose}. The largest "
            f"worker has {size_text(largest)}, of which its idle engine takes over "
            f"{size_text(IDLE_ENGINE_BYTES)}. {remedy}, or start a larger worker.",
        )


def _training_bytes(algorithm: Algorithm[Any], job: Job, submission: Submission) -> int:
    _, dataset, _, selection = submission
    # How many words a text has is known only once it is read.
    columns = feature_columns(dataset, selection)
    has_text = algorithm.task == "documents" or any(column.type == "text" for column in columns)
    width = selection.width
    if dataset.kind == "table" and has_text:
        width = selection.origin.encoder.width if selection.origin else 0
    return algorithm.least_bytes(job, dataset, width) + algorithm.data_bytes(job, submission)


def _scoring_bytes(algorithm: Algorithm[Any], submission: Submission) -> int:
    """Count the float64 of all held-out rows' scores, and of what the metrics make of them."""
    request, dataset, validation, selection = submission
    rows = held_out_rows(selection.task, dataset.rows, request.validation)
    if validation is not None:
        rows = validation.rows
    if selection.task == "classification":
        classes = count_classes(dataset, None, selection.target)
        return 8 * rows * (2 if algorithm.model.maps_scores else classes + 1)
    return 8 * rows * 3 if selection.task == "regression" else 0

"""Checks at submission of `weight`, `refit` and folds, which not every job can follow."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.errors import BadInput
from fityard.schemas.jobs import Job
from fityard.schemas.splits import rule_of


def require_followable(algorithm: Algorithm[Any], job: Job, holds_out: bool) -> None:
    """Refuse a field that would have no effect on this job."""
    if job.weight is not None and not algorithm.takes_weights:
        raise BadInput("invalid_field", f"weight: {algorithm.name} takes no weights. Leave it out.")
    if job.refit and (isinstance(job.validation, str) or not holds_out):
        raise BadInput(
            "invalid_field",
            "refit: None of the dataset's rows are held out, so the model trains on all of them "
            "anyway. Leave it out, or give `validation` a share.",
        )
    if job.trains_again and hasattr(algorithm, "prepare"):
        field = "validation.folds" if rule_of(job.validation).folds else "refit"
        raise BadInput(
            "invalid_field",
            f"{field}: The plug-in {algorithm.name} splits its rows itself, in `prepare`, and so "
            "trains only once. Leave the field out.",
        )

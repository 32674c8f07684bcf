"""Checks of `resume` at submission: a run goes on only with the same data and the same shape."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.errors import BadInput
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Job, JobRequest

SAME_DATA = (
    "dataset",
    "target",
    "features",
    "validation",
    "seed",
    "exclude",
    "encode",
    "weight",
    "class_weight",
    "positive",
    "threshold",
    "refit",
    "init",
)


def require_steps(algorithm: Algorithm[Any], request: JobRequest) -> None:
    """Refuse the fields that only an algorithm with epochs and snapshots can follow."""
    for field in ("early_stopping", "snapshot_every", "resume"):
        able = algorithm.has_snapshots if field == "snapshot_every" else algorithm.length
        if not able and getattr(request, field) is not None:
            raise BadInput(
                "invalid_field",
                f"{field}: {algorithm.name} solves to a tolerance and has no epochs, so this "
                "would have no effect. Leave it out.",
            )


def _cannot_resume(message: str) -> BadInput:
    return BadInput("cannot_resume", f"resume: {message}")


def require_training(parent: Job) -> None:
    """Refuse to go on from a job that has trained nothing."""
    if parent.kind != "train":
        raise _cannot_resume(f"{parent.id} is a {parent.kind} job. Name one that has trained.")
    if parent.trial:
        raise _cannot_resume(f"{parent.id} is a trial. Name the final job of {parent.sweep}.")


def inherit(request: JobRequest, parent: Job) -> JobRequest:
    """Take from `parent` what the request leaves out."""
    if parent.state != "succeeded":
        raise _cannot_resume(f"{parent.id} is {parent.state}. Name a job that has succeeded.")
    if parent.trains_again:
        raise _cannot_resume(
            f"{parent.id} trained several times, for its folds or its refit. Start a new job, "
            "with its model as `init`."
        )
    if parent.algorithm != request.algorithm:
        raise _cannot_resume(f"{parent.id} is a job of {parent.algorithm}. Name that algorithm.")
    omitted = {*SAME_DATA, "early_stopping"} - request.model_fields_set
    taken = {field: getattr(parent, field) for field in omitted}
    return request.model_copy(update=taken | {"params": parent.params | request.params})


def restart_warning(algorithm: Algorithm[Any], job: Job, parent: Job) -> Notice:
    """Tell that a job takes the data and parameters of `parent`, but not its snapshot."""
    assert algorithm.length is not None
    detail = (
        f"{parent.id} chose its own number of {algorithm.length}, so this job trains its "
        f"{job.params[algorithm.length]} from the start. To go on from that job's last step, "
        f"leave params.{algorithm.length} out, or give more than {parent.params[algorithm.length]}."
    )
    return Notice(code="resume_restarts", detail=detail)


def require_same_shape(algorithm: Algorithm[Any], job: Job, parent: Job) -> None:
    """Refuse a job with other data than `parent`, or with other parameters that shape the model."""
    assert algorithm.length is not None
    fixed = sorted({*parent.params, *job.params} - algorithm.adjustable - {algorithm.length})
    pairs = [(field, getattr(parent, field), getattr(job, field)) for field in SAME_DATA]
    # A job of an earlier release lacks the parameters that came later, and ran with their defaults.
    defaults = {name: field.default for name, field in algorithm.params.model_fields.items()}
    theirs = defaults | parent.params
    pairs += [(f"params.{name}", theirs.get(name), job.params.get(name)) for name in fixed]
    for field, before, now in pairs:
        if before != now:
            raise _cannot_resume(
                f"{field} was {str(before)[:80]} and is now {str(now)[:80]}. A run goes on only "
                "with the same data and shape: leave the field out, or start a new job."
            )


def require_continuation(algorithm: Algorithm[Any], job: Job, parent: Job) -> None:
    """Refuse a job that would not be a longer run of `parent`."""
    assert algorithm.length is not None and parent.progress is not None
    require_same_shape(algorithm, job, parent)
    if job.params[algorithm.length] <= parent.progress.done:
        raise _cannot_resume(
            f"{parent.id} has done {parent.progress.done} {algorithm.length} already. "
            f"params.{algorithm.length} is the total, so give more than that."
        )

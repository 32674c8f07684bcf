"""Every change of a job's state.

    | From              | Function  | To                                                   |
    |-------------------|-----------|------------------------------------------------------|
    | nothing           | `submit`  | queued                                               |
    | a backup          | `restore` | its final state, or else queued                      |
    | queued            | `start`   | running                                              |
    | running           | `succeed` | succeeded                                            |
    | running           | `deliver` | succeeded, for a predict job                         |
    | running           | `requeue` | queued, or failed once it was cut off too often      |
    | queued or running | `fail`    | failed                                               |
    | queued or running | `cancel`  | cancelled                                            |
    | a final state     | `delete`  | nothing                                              |

Each function edits a `Change` and commits it, within a transaction that the caller has opened:
`JobStore` for users and the reaper, and `Attempts` for workers. If another process changes the job
first, the function is called again on the new record, so it has no effect outside the transaction.
"""

from collections.abc import Sequence

from fityard.errors import Conflict
from fityard.evaluation.promotion import Standing
from fityard.schemas.access import Caller
from fityard.schemas.base import Metrics, Notice, now
from fityard.schemas.jobs import Job, Outcome, PredictOutcome, Progress, State
from fityard.schemas.models import ModelInfo
from fityard.store.aliases import AliasRecord, AliasStore
from fityard.store.jobs.records import Change
from fityard.store.models import ModelStore, StagedModel
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline
from fityard.store.redis.connection import clock

MAX_CRASHES = 3
SHARED_WITH_MODEL = {"algorithm", "dataset", "target", "validation", "seed", "params", "metrics"}
SHARED_WITH_MODEL |= {"weight", "refit", "name", "labels", "owner"}


def submit(change: Change) -> None:
    """Put a new job into its owner's line."""
    change.job.state = "queued"
    change.commit()


def restore(change: Change, history: list[Metrics]) -> None:
    """Store a job from a backup. One that had not finished is queued again."""
    if change.job.finished:
        change.commit()
    else:
        submit(change)
    change.append_history(history)


def start(change: Change, worker: str, backend: str, lease_seconds: float) -> None:
    """Begin a new attempt with a fresh lease, if the job is still queued for that back end.

    That uses up its owner's turn. Nothing starts for a key that is at its `max_running`.
    """
    job = change.job
    if job.state != "queued" or job.backend != backend or _is_at_its_cap(change.pipe, job.owner):
        return
    job.state = "running"
    job.waiting_for = None
    job.attempt += 1
    job.started_at = job.started_at or now()
    job.timings = {"queued": max(0.0, (job.started_at - job.created_at).total_seconds())}
    change.metadata.worker = worker
    time = clock(change.pipe)
    change.commit()
    change.pipe.zadd(keys.LEASES, {job.id: time + lease_seconds})
    change.pipe.hset(keys.turns(backend), job.owner, time)


def _is_at_its_cap(pipe: Pipeline, owner: str) -> bool:
    """The transaction fails if another of a capped owner's jobs starts meanwhile."""
    if (cap := pipe.hget(keys.MAX_RUNNING, owner)) is None:
        return False
    pipe.watch(keys.running(owner))
    return pipe.scard(keys.running(owner)) >= int(cap)


def succeed(
    change: Change,
    outcome: Outcome,
    history: Sequence[Metrics],
    model: StagedModel | None,
    models: ModelStore,
    aliases: AliasStore,
) -> None:
    """Finish the job, publish its staged model, and move the alias that it is to promote.

    A trial that cannot win its sweep has no model.
    """
    job = change.job
    job.state = "succeeded"  # before `objection`, which looks at the state
    job.stop_reason = outcome.stop_reason
    job.progress, job.metrics, job.gate = outcome.progress, outcome.metrics, outcome.gate
    job.positive = outcome.positive
    job.warnings += outcome.warnings
    job.timings |= outcome.timings
    if job.trial:
        job.trial.reached = outcome.reached
    if model is None:
        _end(change, "succeeded", history=history)
        return
    job.model = model.id
    info = ModelInfo(
        id=model.id,
        job=job.id,
        dataset_sha256=change.metadata.dataset_sha256,
        init=job.init_model,
        held_out_rows=outcome.held_out_rows,
        positive=outcome.positive,
        threshold=outcome.threshold,
        trained_until=outcome.trained_until,
        earlier_training=outcome.earlier_training,
        bytes=model.size,
        created_at=now(),
        **job.model_dump(include=SHARED_WITH_MODEL),
    )
    before = after = None
    if job.promote and job.objection() is None:
        before = aliases.watch(change.pipe, job.promote)
        after = _promoted(job, info, before, Caller(name=job.owner, role=change.metadata.role))
    _end(change, "succeeded", history=history)
    models.publish(change.pipe, info, outcome.summary, model)
    if before and after:
        aliases.write(change.pipe, after, before.model)


def deliver(change: Change, outcome: PredictOutcome) -> None:
    """Finish a predict job, which makes the output that this attempt has stored visible."""
    job, rows = change.job, outcome.output.rows
    job.output, job.drift, job.stop_reason = outcome.output, outcome.drift, "completed"
    job.progress = Progress(done=rows, total=rows, unit="row", eta_seconds=0)
    job.warnings += outcome.warnings
    job.timings |= outcome.timings
    _end(change, "succeeded")


def requeue(change: Change, crash: str | None) -> None:
    """Give a running job its old place in the queue, or fail it after too many crashes.

    `crash` says how the attempt was cut off. An orderly shutdown gives None, and does not count.
    """
    if crash is not None:
        change.metadata.crashes += 1
    if change.metadata.crashes >= MAX_CRASHES:
        detail = (
            f"The job was cut off {MAX_CRASHES} times; the last time, {crash}. "
            "If memory ran out, use a smaller job or a larger worker."
        )
        fail(change, Notice(code="worker_crashed", detail=detail))
    else:
        change.job.state = "queued"
        change.commit()


def fail(change: Change, error: Notice, history: Sequence[Metrics] = ()) -> None:
    """End the job with `error`, and record the steps that it had not yet reported."""
    _end(change, "failed", error, history)


def cancel(change: Change) -> None:
    """End the job, unless it has ended. Its worker notices when it next renews the lease."""
    if not change.job.finished:
        _end(change, "cancelled")


def delete(change: Change) -> None:
    """Remove the record and the history of a finished job. Its model stays, not its output."""
    job = change.job
    if not job.finished:
        raise Conflict(
            "job_not_finished",
            f"{job.id} is {job.state}. POST /jobs/{job.id}/cancel, then delete it.",
        )
    change.erase()


def _end(
    change: Change, state: State, error: Notice | None = None, history: Sequence[Metrics] = ()
) -> None:
    job = change.job
    job.state, job.error = state, error
    job.waiting_for = None
    job.finished_at = now()
    if job.gate and state != "succeeded":
        job.gate.passed = False
    new_steps = change.take_new_steps(history)
    change.commit()
    change.append_history(new_steps)


def _promoted(job: Job, model: ModelInfo, alias: AliasRecord, caller: Caller) -> AliasRecord | None:
    """Return the alias as the job moves it, or None, and note the outcome in the job.

    A model takes an alias only from the model that it was compared with.
    """
    if alias.alias and not caller.may_change(alias.alias.owner):
        detail = (
            f"{alias.alias.owner} has made the alias {job.promote} since this job was submitted, "
            "so it is left as it is. Give the model another alias."
        )
        job.warnings.append(Notice(code="not_owner", detail=detail))
        return None
    gate, current = job.gate, alias.model
    job.promoted = gate is None or all(
        check.baseline == current
        for check in gate.checks
        if check.rule == "no_worse_than" and gate.rules[check.metric].no_worse_than == job.promote
    )
    if not job.promoted:
        detail = (
            f"{job.promote} was {f'moved to {current}' if current else 'deleted'} while this job "
            "ran, so it is left as it is. Run the job again to compare afresh."
        )
        job.warnings.append(Notice(code="alias_moved", detail=detail))
        return None
    checks = gate.checks if gate else []
    new = Standing.of(model, [check for check in checks if check.baseline == current])
    warnings = alias.warnings_for(new)
    job.warnings += warnings
    return alias.moved("promote", new, job.id, job.owner, warnings)

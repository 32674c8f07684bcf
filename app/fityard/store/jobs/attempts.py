"""What workers do to jobs.

A worker's writes name the attempt that it claimed, and count only while that attempt runs. So a
worker that was taken for dead, or whose job was cancelled, can change nothing when it wakes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from fityard.schemas.aliases import Alias
from fityard.schemas.base import Metrics, Notice, now
from fityard.schemas.jobs import Job, Outcome, Progress
from fityard.schemas.models import ModelInfo
from fityard.store.aliases import AliasStore
from fityard.store.jobs.lifecycle import JobStore
from fityard.store.jobs.records import Change
from fityard.store.models import ModelStore, Staged
from fityard.store.redis import keys
from fityard.store.redis.connection import clock

MAX_CRASHES = 3
SHARED_WITH_MODEL = {"algorithm", "dataset", "target", "validation", "seed", "params", "metrics"}
RENEW = """
local held = redis.call('HMGET', KEYS[1], 'state', 'attempt')
if held[1] ~= 'running' or held[2] ~= ARGV[2] then return 0 end
local time = redis.call('TIME')
redis.call('ZADD', KEYS[2], time[1] + time[2] / 1e6 + ARGV[3], ARGV[1])
return 1
"""


class Lease(NamedTuple):
    job: str
    attempt: int


class Attempts:
    def __init__(
        self,
        redis: Any,
        jobs: JobStore,
        models: ModelStore,
        aliases: AliasStore,
        lease_seconds: float,
    ) -> None:
        self._jobs, self._models, self._aliases = jobs, models, aliases
        self._lease_seconds, self._renew = lease_seconds, redis.register_script(RENEW)

    def claim(self, name: str, worker: str, backend: str) -> Job | None:
        """Start a new attempt, unless the job is no longer waiting for that back end."""

        def decide(change: Change) -> None:
            job = change.job
            if job.state != "queued" or job.backend != backend:
                return
            job.state, job.waiting_for, job.attempt = "running", None, job.attempt + 1
            job.started_at = job.started_at or now()
            job.timings = {"queued": max(0.0, (job.started_at - job.created_at).total_seconds())}
            change.custody.worker = worker
            lease_end = clock(change.pipe) + self._lease_seconds
            change.commit()
            change.pipe.zadd(keys.LEASES, {name: lease_end})

        # Judged by the record: when a reply is lost, `decide` runs again on its own claim.
        change = self._jobs.change(name, decide)
        ours = change and change.job.state == "running" and change.custody.worker == worker
        return change.job if change and ours else None

    def renew(self, lease: Lease) -> bool:
        """Extend the lease. False means that the job is no longer this attempt's."""
        held = [keys.record("job", lease.job), keys.LEASES]
        return bool(self._renew(held, [lease.job, lease.attempt, self._lease_seconds]))

    def _under(self, lease: Lease, decide: Callable[[Change], None]) -> Change | None:
        def fenced(change: Change) -> None:
            if change.job.state == "running" and change.job.attempt == lease.attempt:
                decide(change)

        return self._jobs.change(lease.job, fenced)

    def report(
        self, lease: Lease, progress: Progress, metrics: Metrics, history: list[Metrics]
    ) -> None:
        def decide(change: Change) -> None:
            change.job.progress, change.job.metrics = progress, metrics
            fresh = _take_new_steps(change, history)
            change.commit()
            change.append_history(fresh)

        self._under(lease, decide)

    def succeed(
        self, lease: Lease, outcome: Outcome, history: list[Metrics], model: Staged
    ) -> bool:
        """Finish the job, publish its staged model and move its alias: all or none."""

        def decide(change: Change) -> None:
            job = change.job
            job.progress, job.metrics, job.gate = outcome.progress, outcome.metrics, outcome.gate
            job.state, job.stop_reason, job.model = "succeeded", outcome.stop_reason, model.id
            job.warnings += outcome.warnings
            job.timings |= outcome.timings
            before = None
            if job.promote and job.objection() is None:
                before = self._aliases.watch(change.pipe, job.promote)
                _decide_promotion(job, before)
            fresh = _take_new_steps(change, history)
            change.end("succeeded")
            change.append_history(fresh)
            info = ModelInfo(
                id=model.id,
                job=job.id,
                dataset_sha256=change.custody.dataset_sha256,
                bytes=model.size,
                created_at=now(),
                **job.model_dump(include=SHARED_WITH_MODEL),
            )
            self._models.publish(change.pipe, info, outcome.summary, model)
            if job.promote and job.promoted:
                alias = Alias(name=job.promote, model=model.id, updated_at=now())
                self._aliases.move(change.pipe, alias, before)

        change = self._under(lease, decide)
        return change is not None and change.job.model == model.id

    def fail(self, lease: Lease, error: Notice, history: list[Metrics]) -> None:
        def decide(change: Change) -> None:
            fresh = _take_new_steps(change, history)
            change.end("failed", error)
            change.append_history(fresh)

        self._under(lease, decide)

    def release(self, lease: Lease, crash: str | None = None) -> None:
        """Give the job back. An orderly shutdown names no `crash`, and none is counted."""
        self._under(lease, lambda change: requeue(change, crash))

    def tidy(self, lease: Lease) -> None:
        """Remove what an attempt saved before it learnt that its job had ended."""
        if (job := self._jobs.find(lease.job)) is None or job.state in ("cancelled", "failed"):
            self._jobs.snapshots.remove(*lease)


def _decide_promotion(job: Job, current: str | None) -> None:
    """A model takes an alias only from the model that it was compared with."""
    gate = job.gate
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


def requeue(change: Change, crash: str | None) -> None:
    change.custody.crashes += crash is not None
    if change.custody.crashes >= MAX_CRASHES:
        detail = (
            f"The job was cut off {MAX_CRASHES} times; the last time, {crash}. "
            "If memory ran out, use a smaller job or a larger worker."
        )
        change.end("failed", Notice(code="worker_crashed", detail=detail))
    else:
        change.job.state = "queued"
        change.commit(enqueue="front")


def _take_new_steps(change: Change, history: list[Metrics]) -> list[Metrics]:
    """A second attempt repeats the steps of the first exactly, so each is recorded once."""
    fresh = [entry for entry in history if int(entry["step"] or 0) > change.custody.last_step]
    if fresh:
        change.custody.last_step = int(fresh[-1]["step"] or 0)
    return fresh

"""Every change of a job's state.

A worker's writes name the attempt that it claimed, and count only while that attempt runs. So a
worker that was taken for dead, or whose job was cancelled, can change nothing when it wakes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic_core import to_json

from fityard.errors import Conflict, Gone, NotFound, QueueFull
from fityard.schemas.aliases import Alias
from fityard.schemas.base import Metrics, Notice, now
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, Outcome, Progress, State
from fityard.schemas.models import ModelInfo
from fityard.store import keys
from fityard.store.aliases import AliasStore
from fityard.store.connection import clock
from fityard.store.job_records import Change, Custody, change_job
from fityard.store.models import ModelStore, Staged
from fityard.store.receipts import Receipt
from fityard.store.records import document
from fityard.store.snapshots import Snapshots
from fityard.store.tickets import Tickets

MAX_CRASHES = 3
RACERS = 200  # more submissions than can be under way at once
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


class JobStore:
    def __init__(
        self,
        redis: Any,
        models: ModelStore,
        aliases: AliasStore,
        snapshots: Snapshots,
        lease_seconds: float,
    ) -> None:
        self._redis, self._models, self.snapshots = redis, models, snapshots
        self._aliases, self.lease_seconds = aliases, lease_seconds
        self.tickets = Tickets(redis)
        self._renew = redis.register_script(RENEW)

    def change(self, name: str, decide: Callable[[Change], None]) -> Change | None:
        change = change_job(self._redis, self.tickets, name, decide)
        if change and change.committed and change.job.finished:
            self._drop_snapshots(change.job, change.erased)
        return change

    def _drop_snapshots(self, job: Job, erased: bool) -> None:
        """The end of a job that succeeded stays for `resume`, as long as the job does."""
        self.snapshots.remove(job.id, job.attempt, job.state == "succeeded" and not erased)

    def tidy(self, lease: Lease) -> None:
        """Remove what an attempt saved before it learnt that its job had ended."""
        if (job := self.find(lease.job)) is None or job.state in ("cancelled", "failed"):
            self.snapshots.remove(*lease)

    def find(self, name: str) -> Job | None:
        doc = document(self._redis, "job", name)
        return None if doc is None else Job.model_validate_json(doc)

    def replay(self, receipt: Receipt) -> Job | None:
        """Return the job that an Idempotency-Key has made already."""
        if (name := receipt.earlier_job(self._redis)) is None:
            return None
        if job := self.find(name):
            return job
        detail = f"Idempotency-Key: It made {name}, which was deleted since. Use a new key."
        raise Gone("job_deleted", detail)

    def create(
        self,
        job: Job,
        needs: list[DatasetInfo],
        any_backend: bool,
        max_queued: int,
        receipt: Receipt | None = None,
    ) -> Job:
        """Store and enqueue `job`, unless a request with the same receipt was quicker."""
        queue = keys.index("job", "state", "queued")
        with self._redis.pipeline(transaction=False) as pipe:
            sequence, queued = pipe.incr(keys.SEQUENCE).zcard(queue).execute()
        datasets = {info.id: keys.record("dataset", info.id) for info in needs}

        def write(pipe: Any) -> bool:
            if pipe.exists(keys.record("job", job.id)):  # written, but the reply was lost
                return True
            if receipt and receipt.earlier_job(pipe):
                return False
            if queued + RACERS >= max_queued:  # only then, since every claim changes the queue
                pipe.watch(queue)
                if pipe.zcard(queue) >= max_queued:
                    detail = f"{max_queued} jobs are queued, the most allowed. Try again shortly."
                    raise QueueFull("queue_full", detail)
            for name, key in datasets.items():
                if not pipe.exists(key):
                    raise NotFound("dataset", name)
            custody = Custody(
                sequence=sequence,
                datasets=list(datasets),
                any_backend=any_backend,
                dataset_sha256=needs[0].sha256,
            )
            Change(pipe, self.tickets, job, custody, new=True).commit(enqueue="back")
            if receipt:
                receipt.keep(pipe, job.id)
            return True

        watched = [*datasets.values(), *([receipt.record] if receipt else [])]
        if self._redis.transaction(write, *watched, value_from_callable=True):
            return job
        assert receipt is not None
        return self.replay(receipt) or self.create(job, needs, any_backend, max_queued, receipt)

    def adopt(self, job: Job, custody: Custody, history: list[Metrics]) -> None:
        """Store a job from a backup."""
        custody.sequence, custody.ticket = self._redis.incr(keys.SEQUENCE), None
        job.state = job.state if job.finished else "queued"
        with self._redis.pipeline() as pipe:
            change = Change(pipe, self.tickets, job, custody, new=True)
            change.commit(None if job.finished else "back")
            _append_history(change, history)
            pipe.execute()

    def cancel(self, name: str) -> Job:
        def decide(change: Change) -> None:
            if not change.job.finished:
                end(change, "cancelled")

        if (change := self.change(name, decide)) is None:
            raise NotFound("job", name)
        return change.job

    def delete(self, name: str) -> None:
        def decide(change: Change) -> None:
            if not change.job.finished:
                raise Conflict(
                    "job_not_finished",
                    f"{name} is {change.job.state}. POST /jobs/{name}/cancel, then delete it.",
                )
            change.erase()

        if self.change(name, decide) is None:
            raise NotFound("job", name)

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
            lease_end = clock(change.pipe) + self.lease_seconds
            change.commit()
            change.pipe.zadd(keys.LEASES, {name: lease_end})

        # Judged by the record: when a reply is lost, `decide` runs again on its own claim.
        change = self.change(name, decide)
        ours = change and change.job.state == "running" and change.custody.worker == worker
        return change.job if change and ours else None

    def renew(self, lease: Lease) -> bool:
        """Extend the lease. False means that the job is no longer this attempt's."""
        held = [keys.record("job", lease.job), keys.LEASES]
        return bool(self._renew(held, [lease.job, lease.attempt, self.lease_seconds]))

    def _under(self, lease: Lease, decide: Callable[[Change], None]) -> Change | None:
        def fenced(change: Change) -> None:
            if change.job.state == "running" and change.job.attempt == lease.attempt:
                decide(change)

        return self.change(lease.job, fenced)

    def report(
        self, lease: Lease, progress: Progress, metrics: Metrics, history: list[Metrics]
    ) -> None:
        def decide(change: Change) -> None:
            change.job.progress, change.job.metrics = progress, metrics
            fresh = _take_new_steps(change, history)
            change.commit()
            _append_history(change, fresh)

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
            end(change, "succeeded")
            _append_history(change, fresh)
            info = ModelInfo(
                id=model.id,
                job=job.id,
                dataset_sha256=change.custody.dataset_sha256,
                bytes=model.size,
                created_at=now(),
                **job.model_dump(include=SHARED_WITH_MODEL),
            )
            self._models.publish(change.pipe, info, outcome.summary, model.in_file)
            if job.promote and job.promoted:
                alias = Alias(name=job.promote, model=model.id, updated_at=now())
                self._aliases.move(change.pipe, alias, before)

        change = self._under(lease, decide)
        return change is not None and change.job.model == model.id

    def fail(self, lease: Lease, error: Notice, history: list[Metrics]) -> None:
        def decide(change: Change) -> None:
            fresh = _take_new_steps(change, history)
            end(change, "failed", error)
            _append_history(change, fresh)

        self._under(lease, decide)

    def release(self, lease: Lease, crash: str | None = None) -> None:
        """Give the job back. An orderly shutdown names no `crash`, and none is counted."""
        self._under(lease, lambda change: requeue(change, crash))


def end(change: Change, state: State, error: Notice | None = None) -> None:
    job = change.job
    job.state, job.error, job.waiting_for, job.finished_at = state, error, None, now()
    if job.gate and state != "succeeded":
        job.gate.passed = False
    change.commit()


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
        end(change, "failed", Notice(code="worker_crashed", detail=detail))
    else:
        change.job.state = "queued"
        change.commit(enqueue="front")


def _take_new_steps(change: Change, history: list[Metrics]) -> list[Metrics]:
    """A second attempt repeats the steps of the first exactly, so each is recorded once."""
    fresh = [entry for entry in history if int(entry["step"] or 0) > change.custody.last_step]
    if fresh:
        change.custody.last_step = int(fresh[-1]["step"] or 0)
    return fresh


def _append_history(change: Change, entries: list[Metrics]) -> None:
    for entry in entries:
        doc = to_json(entry, inf_nan_mode="null")
        change.pipe.xadd(keys.history(change.job.id), {"doc": doc}, id=f"{entry['step']}-1")

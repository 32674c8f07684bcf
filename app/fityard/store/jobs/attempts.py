"""What workers do to jobs.

A worker's writes name the attempt that it claimed, and count only while that attempt runs. So a
worker that was taken for dead, or whose job was cancelled, can change nothing when it wakes.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from fityard.errors import Conflict
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import Backend, Job, Outcome, PredictOutcome, Progress
from fityard.store.aliases import AliasStore
from fityard.store.jobs import lifecycle
from fityard.store.jobs.job_store import JobStore
from fityard.store.jobs.records import Change
from fityard.store.models import ModelStore, StagedModel
from fityard.store.redis import keys
from fityard.store.redis.clients import Redis

RENEW = """
local held = redis.call('HMGET', KEYS[1], 'state', 'attempt')
if held[1] ~= 'running' or held[2] ~= ARGV[2] then return 0 end
local time = redis.call('TIME')
redis.call('ZADD', KEYS[2], time[1] + time[2] / 1e6 + ARGV[3], ARGV[1])
return 1
"""


class Lease(NamedTuple):
    """Names the attempt at a job on whose behalf a worker writes."""

    job: str
    attempt: int


class Attempts:
    """Claims jobs, and records what becomes of them while their lease is held."""

    def __init__(
        self,
        redis: Redis,
        jobs: JobStore,
        models: ModelStore,
        aliases: AliasStore,
        lease_seconds: float,
    ) -> None:
        self._jobs, self._models, self._aliases = jobs, models, aliases
        self._lease_seconds = lease_seconds
        self._renew = redis.register_script(RENEW)

    def claim_next(self, worker: str, backend: Backend) -> Job | None:
        """Start an attempt at the job whose turn it is, or return None if none can start."""
        tried: set[str] = set()  # another worker may be quicker
        while True:
            heads = (line.head for line in self._jobs.queues.lines(backend) if line.startable)
            if (name := next((head for head in heads if head not in tried), None)) is None:
                return None
            tried.add(name)
            with suppress(Conflict):  # a job of a newer release must not hold up other owners
                if job := self.claim(name, worker, backend):
                    return job

    def claim(self, name: str, worker: str, backend: str) -> Job | None:
        """Start an attempt and return its job, or None if that is not queued for `backend`."""
        start = partial(
            lifecycle.start, worker=worker, backend=backend, lease_seconds=self._lease_seconds
        )
        change = self._jobs.change(name, start)
        # The record decides, because after a lost reply `start` runs again and finds its own claim.
        if change and change.job.state == "running" and change.metadata.worker == worker:
            return change.job
        return None

    def renew(self, lease: Lease) -> bool:
        """Extend the lease. False means that the job is no longer this attempt's."""
        held = [keys.record("job", lease.job), keys.LEASES]
        return bool(self._renew(held, [lease.job, lease.attempt, self._lease_seconds]))

    def _while_held(self, lease: Lease, decide: Callable[[Change], None]) -> Change | None:
        """Apply `decide` only if the lease's attempt is the one that is running."""

        def fenced(change: Change) -> None:
            if change.job.state == "running" and change.job.attempt == lease.attempt:
                decide(change)

        return self._jobs.change(lease.job, fenced)

    def report(
        self, lease: Lease, progress: Progress, metrics: Metrics, history: list[Metrics]
    ) -> None:
        """Record a running job's progress, its latest metrics and the new steps of its history."""

        def decide(change: Change) -> None:
            change.job.progress, change.job.metrics = progress, metrics
            new_steps = change.take_new_steps(history)
            change.commit()
            change.append_history(new_steps)

        self._while_held(lease, decide)

    def succeed(
        self, lease: Lease, outcome: Outcome, history: list[Metrics], model: StagedModel | None
    ) -> bool:
        """Finish the job with its staged model, and tell whether that model was published."""

        def decide(change: Change) -> None:
            lifecycle.succeed(change, outcome, history, model, self._models, self._aliases)

        change = self._while_held(lease, decide)
        return change is not None and model is not None and change.job.model == model.id

    def deliver(self, lease: Lease, outcome: PredictOutcome) -> None:
        """Finish a predict job with the output that this attempt has stored, or remove that."""
        self._while_held(lease, lambda change: lifecycle.deliver(change, outcome))
        self.tidy(lease)

    def fail(self, lease: Lease, error: Notice, history: list[Metrics]) -> None:
        """End the job with `error`, unless the lease is lost."""
        self._while_held(lease, lambda change: lifecycle.fail(change, error, history))

    def release(self, lease: Lease, crash: str | None = None) -> None:
        """Queue the job again. `crash` says what cut it off, and is None for a shutdown."""
        self._while_held(lease, lambda change: lifecycle.requeue(change, crash))

    def tidy(self, lease: Lease) -> None:
        """Remove what an attempt saved before it learnt that its job had ended."""
        job = self._jobs.find(lease.job)
        if job is None or job.state in ("cancelled", "failed"):
            self._jobs.snapshots.remove(lease.job, lease.attempt)
        if job is None or (job.state, job.attempt) != ("succeeded", lease.attempt):
            self._jobs.outputs.remove(lease.job, lease.attempt)

"""A job's record, and the one transaction through which it changes.

The record is watched while a change is decided. The change, the indexes, the lease and RQ's
ticket are then written together or not at all.
"""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import to_json

from fityard.schemas.base import Metrics, Notice, now
from fityard.schemas.jobs import Job, State
from fityard.schemas.versions import FORMATS, require_readable
from fityard.store.jobs.changes import note_change
from fityard.store.jobs.queue import Tickets
from fityard.store.redis import keys
from fityard.store.redis.when_full import transact_when_full
from fityard.store.service_metrics import count_end


class Custody(BaseModel):
    """What the service knows of a job and does not show."""

    sequence: int
    datasets: list[str]  # none can be deleted before the job ends
    any_backend: bool  # the request said `auto`
    dataset_sha256: str | None = None  # for the model's record
    ticket: str | None = None
    worker: str | None = None
    crashes: int = 0
    last_step: int = -1  # in the history


class Change:
    """Edit `job` and `custody`, call `commit`, and then add further commands to `pipe`."""

    def __init__(self, pipe: Any, tickets: Tickets, job: Job, custody: Custody, new: bool) -> None:
        self.pipe, self.job, self.custody = pipe, job, custody
        self._tickets = tickets
        self._old_state = None if new else job.state
        self._old_backend, self._waited = job.backend, not new and job.waiting_for is not None
        self.committed = self.erased = False

    def commit(self, enqueue: Literal["front", "back"] | None = None) -> None:
        pipe, job, custody = self.pipe, self.job, self.custody
        pipe.multi()
        if custody.ticket and (enqueue or job.state != "queued"):
            self._tickets.void(pipe, self._old_backend, custody.ticket)
            custody.ticket = None
        if enqueue:
            custody.ticket = self._tickets.issue(pipe, job.backend, job.id, enqueue == "front")
        fields = {
            "format": FORMATS["job"],
            "doc": job.model_dump_json(),
            "state": job.state,
            "attempt": job.attempt,
            "custody": custody.model_dump_json(),
        }
        pipe.hset(keys.record("job", job.id), mapping=fields)
        if self._old_state is None:
            self._register()
        if job.state != self._old_state:
            self._move()
        if self._waited:
            pipe.zrem(keys.waiting(self._old_backend), job.id)
            pipe.srem(keys.MOVABLE, job.id).srem(keys.WAITING_OF_0_2, job.id)
        if job.waiting_for is not None:
            self._note_waiting()
        if job.backend != self._old_backend:
            pipe.unlink(keys.history(job.id))
        note_change(pipe, job.id, job.state)
        self.committed = True

    def move_to_cpu(self) -> None:
        """Another back end takes other steps, so the history starts again.

        If there is a snapshot to go on from, that brings back the steps which led to it.
        """
        self.job.backend, self.job.progress, self.job.metrics = "cpu", None, {}
        self.custody.last_step = -1

    def end(self, state: State, error: Notice | None = None) -> None:
        job = self.job
        job.state, job.error, job.waiting_for, job.finished_at = state, error, None, now()
        if job.gate and state != "succeeded":
            job.gate.passed = False
        self.commit()

    def append_history(self, entries: list[Metrics]) -> None:
        for entry in entries:
            doc = to_json(entry, inf_nan_mode="null")
            self.pipe.xadd(keys.history(self.job.id), {"doc": doc}, id=f"{entry['step']}-1")

    def erase(self) -> None:
        job = self.job
        self.pipe.multi()
        self.pipe.unlink(keys.record("job", job.id), keys.history(job.id))
        for index in [*_fixed_indexes(job), keys.index("job", "state", job.state)]:
            self.pipe.zrem(index, job.id)
        note_change(self.pipe, job.id, "deleted")
        self.committed = self.erased = True

    def _register(self) -> None:
        pipe, job = self.pipe, self.job
        for index in _fixed_indexes(job):
            pipe.zadd(index, {job.id: self.custody.sequence})
        for dataset in self.custody.datasets:
            pipe.sadd(keys.dataset_users(dataset), job.id)
        if job.queue_timeout is not None and not job.finished:
            deadline = job.created_at + timedelta(seconds=job.queue_timeout)
            pipe.zadd(keys.DEADLINES, {job.id: deadline.timestamp()})

    def _note_waiting(self) -> None:
        """Index the job by all that could end its wait, so that no sweep has to read it."""
        pipe, job = self.pipe, self.job
        since = job.created_at.timestamp() if job.queue_timeout is None else math.inf
        pipe.zadd(keys.waiting(job.backend), {job.id: since})
        if self.custody.any_backend and job.backend != "cpu":
            pipe.sadd(keys.MOVABLE, job.id)
        if job.attempt and job.queue_timeout is not None:  # its first deadline went at its start
            pipe.zadd(keys.DEADLINES, {job.id: now().timestamp() + job.queue_timeout})

    def _move(self) -> None:
        pipe, job = self.pipe, self.job
        pipe.zadd(keys.index("job", "state", job.state), {job.id: self.custody.sequence})
        if self._old_state is not None:
            pipe.zrem(keys.index("job", "state", self._old_state), job.id)
            pipe.zrem(keys.LEASES if self._old_state == "running" else keys.DEADLINES, job.id)
        if job.finished:
            count_end(pipe, job)
            for dataset in self.custody.datasets:
                pipe.srem(keys.dataset_users(dataset), job.id)


def _fixed_indexes(job: Job) -> list[str]:
    labels = [keys.index("job", "label", f"{key}:{value}") for key, value in job.labels.items()]
    return [keys.index("job"), keys.index("job", "algorithm", job.algorithm), *labels]


def change_job(
    redis: Any, tickets: Tickets, name: str, decide: Callable[[Change], None], when_full: bool
) -> Change | None:
    """Let `decide` change a job, again if another process was quicker. None if there is no job.

    With `when_full`, the change is made even if Redis is out of memory.
    """
    key = keys.record("job", name)

    def attempt(pipe: Any) -> Change | None:
        version, doc, custody = pipe.hmget(key, "format", "doc", "custody")
        if doc is None:
            return None
        require_readable(version, "job")
        job = Job.model_validate_json(doc)
        change = Change(pipe, tickets, job, Custody.model_validate_json(custody), new=False)
        decide(change)
        return change

    if when_full:
        return transact_when_full(redis, attempt, key)
    result: Change | None = redis.transaction(attempt, key, value_from_callable=True)
    return result

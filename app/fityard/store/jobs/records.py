"""A job's record, and the one transaction through which it changes.

The record is watched while a change is decided. The change, the indexes, the lease, the place in
the queue and the webhook's message are then written together or not at all.
`lifecycle` decides the states.
"""

import math
from collections.abc import Callable, Sequence
from datetime import timedelta

from pydantic import BaseModel
from pydantic_core import to_json

from fityard.schemas.access import Role
from fityard.schemas.base import Metrics, now
from fityard.schemas.jobs import Job
from fityard.schemas.versions import FORMATS
from fityard.store import outbox
from fityard.store.jobs.changes import note_change
from fityard.store.jobs.lines import place_of
from fityard.store.jobs.queue import JobQueues
from fityard.store.redis import keys
from fityard.store.redis.clients import Fields, Pipeline, Redis, transact
from fityard.store.redis.records import readable
from fityard.store.redis.when_full import transact_when_full
from fityard.store.service_metrics import count_deletion, count_end


class JobMetadata(BaseModel):
    """What the service knows of a job and does not show."""

    sequence: int  # its place in lists
    datasets: list[str]  # none can be deleted before the job ends
    any_backend: bool  # the request said `auto`
    dataset_sha256: str | None = None  # for the model's record
    role: Role = "admin"  # of its owner, which says whose aliases it may move
    place: str | None = None  # in its back end's lines, while it is queued
    worker: str | None = None
    crashes: int = 0
    last_step: int = -1  # the latest step that the history holds


class Change:
    """A job within its transaction.

    Edit `job` and `metadata`, call `commit`, and then add further commands to `pipe`. Nothing is
    written unless `commit` or `erase` is called.
    """

    def __init__(
        self, pipe: Pipeline, queues: JobQueues, job: Job, metadata: JobMetadata, new: bool
    ) -> None:
        self.pipe, self.job, self.metadata = pipe, job, metadata
        self._queues = queues
        self._old_state = None if new else job.state
        self._old_backend = job.backend
        self._waited = not new and job.waiting_for is not None
        self.committed = self.erased = False

    def commit(self) -> None:
        """Write the record, and all that must agree with it."""
        pipe, job, metadata = self.pipe, self.job, self.metadata
        if not pipe.explicit_transaction:  # a sweep queues its jobs within its own
            pipe.multi()
        self._keep_its_place()
        if job.finished:
            job.passed = job.objection() is None
        if job.finished and job.state != self._old_state:
            outbox.post(pipe, job)
        fields: Fields = {
            "format": FORMATS["job"],
            "doc": job.model_dump_json(),
            "state": job.state,
            "attempt": job.attempt,
            keys.JOB_METADATA: metadata.model_dump_json(),
            keys.JOB_PLACE: metadata.place or "",
        }
        pipe.hset(keys.record("job", job.id), mapping=fields)
        if self._old_state is None:
            self._register()
        if job.state != self._old_state:
            self._reindex_state()
        if self._waited:
            pipe.zrem(keys.waiting(self._old_backend), job.id)
            pipe.srem(keys.MOVABLE, job.id)
        if job.waiting_for is not None:
            self._note_waiting()
        if job.backend != self._old_backend:
            pipe.unlink(keys.history(job.id))
        note_change(pipe, job.id, job.state, job.kind)
        self.committed = True

    def _keep_its_place(self) -> None:
        """See that the job is in its back end's lines just while it is queued."""
        job, metadata = self.job, self.metadata
        if metadata.place and (job.state != "queued" or job.backend != self._old_backend):
            self._queues.leave(self.pipe, self._old_backend, metadata.place, job.state == "running")
            metadata.place = None
        if job.state == "queued" and metadata.place is None:
            metadata.place = place_of(job, metadata.sequence)
            self._queues.join(self.pipe, job.backend, metadata.place)

    def move_to_cpu(self) -> None:
        """Give the job to the cpu back end, and start its history again.

        Another back end takes other steps. If there is a snapshot to go on from, that brings back
        the steps which led to it.
        """
        self.job.backend, self.job.progress, self.job.metrics = "cpu", None, {}
        self.metadata.last_step = -1

    def take_new_steps(self, history: Sequence[Metrics]) -> list[Metrics]:
        """Return the entries that the history lacks, and count them as recorded from now on.

        A later attempt repeats the steps of an earlier one exactly, so each is recorded once.
        Call this before `commit`, and `append_history` after it.
        """
        new = [entry for entry in history if int(entry["step"] or 0) > self.metadata.last_step]
        if new:
            self.metadata.last_step = int(new[-1]["step"] or 0)
        return new

    def append_history(self, entries: list[Metrics]) -> None:
        """Add entries to the job's history, in the order of their steps."""
        for entry in entries:
            doc = to_json(entry, inf_nan_mode="null")
            self.pipe.xadd(keys.history(self.job.id), {"doc": doc}, id=f"{entry['step']}-1")

    def erase(self) -> None:
        """Delete the record, its history and its places in the indexes."""
        job = self.job
        self.pipe.multi()
        self.pipe.unlink(keys.record("job", job.id), keys.history(job.id))
        for index in [*_fixed_indexes(job), keys.index("job", "state", job.state)]:
            self.pipe.zrem(index, job.id)
        count_deletion(self.pipe, job)
        note_change(self.pipe, job.id, "deleted", job.kind)
        self.committed = self.erased = True

    def _register(self) -> None:
        pipe, job = self.pipe, self.job
        for index in _fixed_indexes(job):
            pipe.zadd(index, {job.id: self.metadata.sequence})
        for users in self._users_sets():
            pipe.sadd(users, job.id)
        if job.queue_timeout is not None and not job.finished:
            deadline = job.created_at + timedelta(seconds=job.queue_timeout)
            pipe.zadd(keys.DEADLINES, {job.id: deadline.timestamp()})

    def _note_waiting(self) -> None:
        """Index the job by all that could end its wait, so that the reaper need not read it."""
        pipe, job = self.pipe, self.job
        since = job.created_at.timestamp() if job.queue_timeout is None else math.inf
        pipe.zadd(keys.waiting(job.backend), {job.id: since})
        if self.metadata.any_backend and job.backend != "cpu":
            pipe.sadd(keys.MOVABLE, job.id)
        if job.attempt and job.queue_timeout is not None:  # its first deadline went at its start
            pipe.zadd(keys.DEADLINES, {job.id: now().timestamp() + job.queue_timeout})

    def _reindex_state(self) -> None:
        pipe, job = self.pipe, self.job
        pipe.zadd(keys.index("job", "state", job.state), {job.id: self.metadata.sequence})
        if self._old_state is not None:
            pipe.zrem(keys.index("job", "state", self._old_state), job.id)
            pipe.zrem(keys.LEASES if self._old_state == "running" else keys.DEADLINES, job.id)
        if job.state == "running":
            pipe.sadd(keys.running(job.owner), job.id)
        elif self._old_state == "running":
            pipe.srem(keys.running(job.owner), job.id)
        if job.finished:
            count_end(pipe, job)
            for users in self._users_sets():
                pipe.srem(users, job.id)
        if job.finished and job.sweep and self._old_state is not None:
            pipe.set(keys.latest_end(job.sweep), job.id)
            pipe.zadd(keys.DUE_SWEEPS, {job.sweep: now().timestamp()}, lt=True)
            pipe.publish(keys.SWEEP_WAKE_UPS, job.sweep)

    def _users_sets(self) -> list[str]:
        """Name the sets that keep the job's datasets and the model it needs from being deleted."""
        needed = filter(None, [*self.metadata.datasets, self.job.needed_model])
        return list(map(keys.users_of, needed))


def _fixed_indexes(job: Job) -> list[str]:
    facets = [("label", f"{key}:{value}") for key, value in job.labels.items()]
    facets += [("algorithm", job.algorithm), ("owner", job.owner)]
    if job.sweep:
        facets.append(("sweep", job.sweep))
    return [keys.all_jobs(job.kind), *(keys.index("job", *facet) for facet in facets)]


def change_job(
    redis: Redis, queues: JobQueues, name: str, decide: Callable[[Change], None], when_full: bool
) -> Change | None:
    """Let `decide` change a job, again if another process was quicker. None if there is no job.

    With `when_full`, the change is made even if Redis is out of memory.
    """
    key = keys.record("job", name)

    def attempt(pipe: Pipeline) -> Change | None:
        fields = readable("job", pipe.hmget(key, "format", "doc", keys.JOB_METADATA))
        if fields is None:
            return None
        doc, metadata = fields
        job = Job.model_validate_json(doc)
        change = Change(pipe, queues, job, JobMetadata.model_validate_json(metadata), new=False)
        decide(change)
        return change

    if when_full:
        return transact_when_full(redis, attempt, key)
    return transact(redis, attempt, key)

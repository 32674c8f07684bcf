"""The reaper's care of queued jobs: back ends that come and go, and timeouts.

A round costs by what is due, and not by what waits. It compares the sizes of Redis's indexes, and
reads a whole queue only while they disagree.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from fityard.errors import Conflict
from fityard.schemas.base import Notice, now
from fityard.schemas.jobs import Backend, Job
from fityard.store.jobs import lifecycle
from fityard.store.jobs.job_store import JobStore
from fityard.store.jobs.queue import BACKENDS
from fityard.store.jobs.records import Change
from fityard.store.redis import keys
from fityard.store.redis.clients import Redis
from fityard.store.redis.connection import clock
from fityard.store.workers import WorkerStore

DEFAULT_PATIENCE = 24 * 3600  # seconds that a job waits for a back end which no worker has
BATCH = 500  # more jobs than one round has time for
Absences = dict[Backend, float]  # the back ends that no worker has, and for how many seconds


def waiting_for(backend: Backend, offered: set[Backend]) -> str | None:
    """Return a queued job's `waiting_for`, which is None if a worker offers its back end."""
    return None if backend in offered else f"a worker with the {backend} back end"


class WaitingJobs:
    """Says what queued jobs wait for, moves some to cpu, and fails those that waited too long."""

    def __init__(
        self, redis: Redis, jobs: JobStore, workers: WorkerStore, lease_seconds: float
    ) -> None:
        self._redis, self._jobs, self._workers = redis, jobs, workers
        self._lease_seconds = lease_seconds

    def tend(self, seconds: float) -> None:
        """Look after the jobs that are due, for about `seconds`. The next round does the rest."""
        with self._redis.pipeline() as pipe:  # counts of one moment
            for backend in BACKENDS:
                pipe.zcard(keys.lines(backend))
                pipe.zcard(keys.waiting(backend))
            sizes = pipe.execute()
        if not any(sizes):
            self._redis.delete(keys.ABSENT)
            return
        # A flagged job is one whose `waiting_for` says that no worker has its back end.
        queued, flagged = sizes[::2], sizes[1::2]
        absences = self._absences()
        end = time.monotonic() + seconds
        unflagged = [
            backend
            for backend, in_queue, with_flag in zip(BACKENDS, queued, flagged, strict=True)
            if backend in absences and in_queue > with_flag
        ]
        for name in self._due(unflagged, absences):
            with suppress(Conflict):  # a job of a newer release must not hold up the others
                self._jobs.change(name, partial(self._decide, absences))
            if time.monotonic() > end:
                return

    def _absences(self) -> Absences:
        """Return how long each missing back end has been missing.

        Time that the whole service was down does not count, or a restart would fail old jobs.
        """
        present, offered = clock(self._redis), self._workers.backends()
        known = {k.decode(): float(v) for k, v in self._redis.hgetall(keys.ABSENT).items()}
        for backend in BACKENDS:
            if backend in offered and backend in known:
                self._redis.hdel(keys.ABSENT, backend)
            elif backend not in offered and backend not in known:
                self._redis.hset(keys.ABSENT, backend, present)
        return {b: present - known.get(b, present) for b in BACKENDS if b not in offered}

    def _due(self, unflagged: list[Backend], absences: Absences) -> Iterator[str]:
        """Yield the jobs to look at, the most urgent first."""
        redis, present = self._redis, now().timestamp()
        names = redis.zrangebyscore(keys.DEADLINES, "-inf", present, 0, BATCH)
        if "cpu" not in absences:
            names += redis.srandmember(keys.MOVABLE, BATCH)
        for backend in BACKENDS:
            if backend not in absences:
                names += redis.zrange(keys.waiting(backend), 0, BATCH)
            elif absences[backend] > DEFAULT_PATIENCE:
                submitted = present - DEFAULT_PATIENCE
                names += redis.zrangebyscore(keys.waiting(backend), "-inf", submitted, 0, BATCH)
        yield from map(bytes.decode, names)
        for backend in unflagged:
            flagged = map(bytes.decode, redis.zrange(keys.waiting(backend), 0, -1))
            yield from self._jobs.queues.jobs_in(backend).difference(flagged)

    def _decide(self, absences: Absences, change: Change) -> None:
        job, backend = change.job, change.job.backend
        if job.state != "queued":
            return
        if change.metadata.any_backend and backend in absences and "cpu" not in absences:
            change.move_to_cpu()
        reason = waiting_for(job.backend, set(BACKENDS) - set(absences))
        if self._has_waited_enough(job, absences.get(job.backend)):
            lifecycle.fail(change, _no_worker(job, reason))
            return
        job.waiting_for = reason
        change.commit()
        if job.attempt and reason is None:
            change.pipe.zrem(keys.DEADLINES, job.id)

    def _has_waited_enough(self, job: Job, absence: float | None) -> bool:
        """`absence` is for how many seconds no worker has had the job's back end, if none has."""
        age = (now() - job.created_at).total_seconds()
        if job.queue_timeout is None:
            return absence is not None and min(age, absence) >= DEFAULT_PATIENCE
        if not job.attempt:
            return age >= job.queue_timeout
        # It has started before. A worker gets a lease's time to restart.
        patience = max(job.queue_timeout, self._lease_seconds)
        return job.waiting_for is not None and absence is not None and absence >= patience


def _no_worker(job: Job, reason: str | None) -> Notice:
    if reason is None:
        detail = "Every worker was busy until queue_timeout. Raise it, or add workers."
    else:
        since = " since the job was cut off" if job.attempt else ""
        has = "has had" if job.attempt else "has"
        detail = (
            f"No worker {has} the {job.backend} back end{since}. "
            "Start one, or choose another back end."
        )
    return Notice(code="no_worker", detail=detail)

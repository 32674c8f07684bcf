"""The sweep that keeps every accepted job moving. The API and the workers take turns at it."""

import logging
from threading import Event
from typing import Any, get_args

from fityard.schemas.base import Notice, now
from fityard.schemas.jobs import Backend
from fityard.store import keys
from fityard.store.attempts import requeue
from fityard.store.connection import clock, will_pass
from fityard.store.job_records import Change
from fityard.store.jobs import JobStore
from fityard.store.workers import WorkerStore

INTERVAL = 0.5
GAP_THAT_IS_AN_OUTAGE = 4 * INTERVAL
DEFAULT_PATIENCE = 24 * 3600
log = logging.getLogger(__name__)


def waiting_for(backend: Backend, offered: set[Backend]) -> str | None:
    return None if backend in offered else f"a worker with the {backend} back end"


class Reaper:
    def __init__(
        self, redis: Any, jobs: JobStore, workers: WorkerStore, lease_seconds: float
    ) -> None:
        self._redis, self._jobs, self._workers = redis, jobs, workers
        self._lease_seconds = lease_seconds

    def run(self, stopping: Event) -> None:
        """It visits Redis all the time, so it is also what tells the log of an outage, once."""
        failures, enough = 0, GAP_THAT_IS_AN_OUTAGE // INTERVAL
        while not stopping.wait(INTERVAL):
            try:
                if self._redis.set(keys.SWEEP_TURN, 1, nx=True, px=int(INTERVAL * 900)):
                    self.sweep()
            except Exception as error:
                if not will_pass(error):
                    log.exception("The sweep failed")
                elif (failures := failures + 1) == enough:
                    log.warning("Waiting for Redis: %s", error)
            else:
                if failures >= enough:
                    log.warning("Redis works again")
                failures = 0

    def sweep(self) -> None:
        self._reap_leases()
        self._tend_queues()

    def _reap_leases(self) -> None:
        time, remembered = clock(self._redis), int(GAP_THAT_IS_AN_OUTAGE * 1000)
        if not self._redis.set(keys.SWEPT_RECENTLY, 1, px=remembered, get=True):
            # Nobody could sweep, so perhaps nobody could renew: every lease starts afresh.
            self._redis.delete(keys.ABSENT)
            for job in self._redis.zrange(keys.LEASES, 0, -1):
                self._redis.zadd(keys.LEASES, {job: time + self._lease_seconds}, xx=True)

        def reap(change: Change) -> None:
            lease_end = change.pipe.zscore(keys.LEASES, change.job.id)
            if lease_end is not None and lease_end <= time:
                fields = {"action": "reap", "job_id": change.job.id}
                log.warning("%s: its worker stopped answering", change.job.id, extra=fields)
                requeue(change, "its worker stopped answering")

        for job in self._redis.zrangebyscore(keys.LEASES, "-inf", time):
            self._jobs.change(job.decode(), reap)

    def _long_absent(self, offered: set[Backend]) -> set[Backend]:
        """Time that the whole service was down does not count, or a restart would fail old jobs."""
        time, absent = clock(self._redis), set(get_args(Backend)) - offered
        known = {k.decode(): float(v) for k, v in self._redis.hgetall(keys.ABSENT).items()}
        for backend in absent - set(known):
            self._redis.hset(keys.ABSENT, backend, time)
        for backend in offered & set(known):
            self._redis.hdel(keys.ABSENT, backend)
        return {b for b in absent if time - known.get(b, time) > DEFAULT_PATIENCE}

    def _tend_queues(self) -> None:
        queued = self._redis.zrange(keys.index("job", "state", "queued"), 0, -1)
        if not queued:
            self._redis.delete(keys.ABSENT)
            return
        ticketed, offered = self._jobs.tickets.waiting_jobs(), self._workers.backends()
        overdue = set(self._redis.zrangebyscore(keys.DEADLINES, "-inf", now().timestamp()))
        served = set[str]().union(*(ticketed[backend] for backend in offered))
        long_absent = self._long_absent(offered)
        flagged = self._redis.smembers(keys.WAITING)

        def tend(change: Change) -> None:
            job = change.job
            if job.state != "queued":
                return
            if change.custody.any_backend and job.backend not in offered and "cpu" in offered:
                job.backend = "cpu"
            reason = waiting_for(job.backend, offered)
            old = (now() - job.created_at).total_seconds() > DEFAULT_PATIENCE
            forsaken = job.queue_timeout is None and old and job.backend in long_absent
            if job.attempt == 0 and (job.id.encode() in overdue or forsaken):
                change.end("failed", _no_worker(job.backend, reason))
            elif job.id not in ticketed[job.backend]:
                # Lost between RQ's pop and the claim. If it is only slow, its claim still wins.
                job.waiting_for = reason
                change.commit(enqueue="front")
            elif job.waiting_for != reason:
                job.waiting_for = reason
                change.commit()

        for name in queued:
            if name.decode() not in served or name in overdue or name in flagged:
                self._jobs.change(name.decode(), tend)


def _no_worker(backend: Backend, reason: str | None) -> Notice:
    if reason:
        detail = f"No worker has the {backend} back end. Start one, or choose another back end."
    else:
        detail = "Every worker was busy until queue_timeout. Raise it, or add workers."
    return Notice(code="no_worker", detail=detail)

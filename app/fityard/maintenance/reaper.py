"""The round that keeps every accepted job moving. The API and the workers take turns at it."""

import logging
from threading import Event

from fityard.maintenance.upgrade import upgrade
from fityard.maintenance.waiting import WaitingJobs
from fityard.store.jobs import lifecycle
from fityard.store.jobs.records import Change
from fityard.store.redis import keys
from fityard.store.redis.connection import clock, will_pass
from fityard.store.store import Store

INTERVAL = 0.5
GAP_THAT_IS_AN_OUTAGE = 4 * INTERVAL
log = logging.getLogger(__name__)


class Reaper:
    """Requeues the jobs whose lease has run out, and looks after those that are queued."""

    def __init__(self, store: Store, lease_seconds: float) -> None:
        self._store, self._redis, self._jobs = store, store.redis, store.jobs
        self._waiting = WaitingJobs(store.redis, store.jobs, store.workers, lease_seconds)
        self._lease_seconds = lease_seconds

    def run(self, stopping: Event) -> None:
        """Reap whenever it is this process's turn, until `stopping` is set.

        Since this loop visits Redis all the time, it also logs the start and the end of an outage.
        """
        failures = 0
        enough = GAP_THAT_IS_AN_OUTAGE // INTERVAL
        while not stopping.wait(INTERVAL):
            try:
                if self._redis.set(keys.REAPER_TURN, 1, nx=True, px=int(INTERVAL * 900)):
                    self.reap()
            except Exception as error:
                if not will_pass(error):
                    log.exception("The reaper failed")
                    continue
                failures += 1
                if failures == enough:
                    log.warning("Waiting for Redis: %s", error)
            else:
                if failures >= enough:
                    log.warning("Redis works again")
                failures = 0

    def reap(self) -> None:
        """Deal once with the leases that have ended, and with the queued jobs that are due."""
        self._reap_leases()
        upgrade(self._store)  # in case Redis was away or full when the API started
        self._jobs.queues.top_up()
        self._waiting.tend(seconds=INTERVAL / 2)  # the rest waits, so that leases never do

    def _reap_leases(self) -> None:
        time = clock(self._redis)
        remembered = int(GAP_THAT_IS_AN_OUTAGE * 1000)
        if not self._redis.set(keys.REAPED_RECENTLY, 1, px=remembered, get=True):
            # Nobody could reap, so perhaps nobody could renew: every lease starts afresh.
            self._redis.delete(keys.ABSENT)
            for job in self._redis.zrange(keys.LEASES, 0, -1):
                self._redis.zadd(keys.LEASES, {job: time + self._lease_seconds}, xx=True)

        def requeue(change: Change) -> None:
            lease_end = change.pipe.zscore(keys.LEASES, change.job.id)
            if lease_end is not None and lease_end <= time:
                fields = {"action": "reap", "job_id": change.job.id}
                log.warning("%s: its worker stopped answering", change.job.id, extra=fields)
                lifecycle.requeue(change, "its worker stopped answering")

        for job in self._redis.zrangebyscore(keys.LEASES, "-inf", time):
            self._jobs.change(job.decode(), requeue)

"""The rules of a job's state, on a real Redis with no worker to interfere."""

import asyncio
import time
from datetime import timedelta

import pytest

from fityard.errors import Conflict, Gone
from fityard.local.redis_server import private_redis
from fityard.schemas.base import Notice
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.jobs import JobRequest
from fityard.services.datasets import DatasetService, Upload
from fityard.services.jobs import JobService
from fityard.settings import Settings
from fityard.store import changes, keys
from fityard.store.attempts import Lease
from fityard.store.connection import OUTAGES, connect
from fityard.store.feed import Feed
from fityard.store.store import Store
from tests.support.processes import until


class Bench:
    def __init__(self, folder, url):
        self.redis, self.store = connect(url), Store(Settings(redis_url=url, data_dir=folder))
        self.jobs, self.attempts, self.url = self.store.jobs, self.store.attempts, url
        until(self._answers)
        datasets = DatasetService(self.store)
        with (folder / "upload").open("w+b") as file:
            file.write(b"1 1:1\n0 2:1")
            dataset, _ = datasets.ingest(Upload(file, ReadOptions()))
        request = JobRequest(algorithm="ipm_pa", dataset=dataset.id)
        self.name = JobService(self.store, datasets, 10).submit(request).id

    def _answers(self):
        try:
            return self.redis.ping()
        except OUTAGES:
            return False

    @property
    def job(self):
        return self.jobs.change(self.name, lambda change: None).job

    def claim(self):
        return Lease(self.name, self.attempts.claim(self.name, "worker", "cpu").attempt)

    def expire_lease(self):
        self.redis.zadd(keys.LEASES, {self.name: time.time() - 1})


@pytest.fixture
def bench(tmp_path):
    with private_redis(tmp_path / "redis", Settings()) as (_, url):
        yield Bench(tmp_path, url)


def test_a_job_whose_ticket_was_lost_gets_another(bench):
    bench.redis.lpop(bench.jobs.tickets.queues["cpu"].key)
    bench.store.reaper.sweep()
    bench.store.reaper.sweep()
    assert [ticket.args for ticket in bench.jobs.tickets.queues["cpu"].jobs] == [[bench.name]]
    assert bench.job.waiting_for == "a worker with the cpu back end"


def test_a_job_is_claimed_once_and_leaves_no_ticket(bench):
    bench.claim()
    assert bench.attempts.claim(bench.name, "another", "cpu") is None
    assert bench.redis.keys("rq:job:*") == []


def test_an_old_attempt_can_change_nothing(bench):
    bench.store.reaper.sweep()
    old = bench.claim()
    bench.expire_lease()
    bench.store.reaper.sweep()
    new = bench.claim()
    assert (bench.attempts.renew(old), bench.attempts.renew(new)) == (False, True)
    bench.attempts.fail(old, Notice(code="late", detail=""), [])
    bench.attempts.release(old)
    assert (bench.job.state, bench.job.attempt) == ("running", 2)


def test_leases_get_grace_when_nobody_could_sweep(bench):
    bench.claim()
    bench.expire_lease()
    bench.store.reaper.sweep()
    assert bench.job.state == "running"


def test_orderly_shutdowns_are_no_crashes(bench):
    for _ in range(5):
        bench.attempts.release(bench.claim())
    assert (bench.job.state, bench.job.attempt) == ("queued", 5)


def test_a_newer_format_is_refused_untouched(bench):
    key = keys.record("job", bench.name)
    bench.redis.hset(key, "format", 99)
    before = bench.redis.hgetall(key)
    with pytest.raises(Conflict, match="Upgrade"):
        bench.jobs.cancel(bench.name)
    assert bench.redis.hgetall(key) == before


def test_a_cursor_is_too_old_once_a_deletion_after_it_is_forgotten(bench, monkeypatch):
    monkeypatch.setattr(changes, "REMEMBERED_DELETIONS", 1)

    async def follow():
        feed = Feed(bench.url)
        stale = (await feed.changes("0", [], 10, 0)).next
        for name in ("job_a", "job_b"):
            with bench.redis.pipeline() as pipe:
                changes.note_change(pipe, name, "deleted")
                pipe.execute()
        with pytest.raises(Gone, match="start again from 0"):
            await feed.changes(stale, [], 10, 0)
        # A newcomer's first cursors lie below the floor too, and must work.
        fresh = await feed.changes("0", [], 1, 0)
        assert (len(fresh.items), (await feed.changes(fresh.next, [], 1, 0)).items) == (1, [])
        bench.redis.flushall()
        with pytest.raises(Gone):
            await feed.changes(fresh.next, [], 10, 0)
        await feed.close()

    asyncio.run(follow())


def test_a_claim_whose_reply_was_lost_still_counts(bench):
    first = bench.claim()
    assert bench.claim() == first


def test_a_missing_back_end_fails_a_job_only_after_a_day_that_the_service_was_up(bench):
    def backdate(change):
        change.job.created_at -= timedelta(days=3)
        change.commit()

    bench.jobs.change(bench.name, backdate)
    bench.redis.hset(keys.ABSENT, "cpu", time.time() - 2 * 86_400)
    bench.store.reaper.sweep()  # the first after an outage
    assert bench.job.state == "queued"
    bench.redis.hset(keys.ABSENT, "cpu", time.time() - 2 * 86_400)
    bench.store.reaper.sweep()
    assert bench.job.error.code == "no_worker"

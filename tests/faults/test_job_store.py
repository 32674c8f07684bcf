"""The rules of a job's state, on a real Redis with no worker to interfere."""

import asyncio
import time
from datetime import timedelta

import pytest

from fityard.errors import Conflict, Gone
from fityard.maintenance.backup import back_up
from fityard.maintenance.janitor import Janitor
from fityard.schemas.base import Notice
from fityard.settings import Settings
from fityard.store.jobs import changes, lifecycle
from fityard.store.jobs.feed import Feed
from fityard.store.redis import keys
from fityard.store.store_identity import paired


def test_a_job_whose_queue_entry_was_lost_gets_another(bench):
    bench.redis.lpop(bench.jobs.queues["cpu"].key)
    bench.reaper.reap()
    bench.reaper.reap()
    assert bench.jobs.queues["cpu"].count == 1
    assert bench.job.waiting_for == "a worker with the cpu back end"


def test_a_job_is_claimed_once_and_leaves_its_line(bench):
    bench.claim()
    assert bench.attempts.claim(bench.name, "another", "cpu") is None
    assert bench.jobs.queues.lines("cpu") == []


def test_an_old_attempt_can_change_nothing(bench):
    bench.reaper.reap()
    old = bench.claim()
    bench.expire_lease()
    bench.reaper.reap()
    new = bench.claim()
    assert (bench.attempts.renew(old), bench.attempts.renew(new)) == (False, True)
    bench.attempts.fail(old, Notice(code="late", detail=""), [])
    bench.attempts.release(old)
    assert (bench.job.state, bench.job.attempt) == ("running", 2)


def test_leases_get_grace_when_nobody_could_sweep(bench):
    bench.claim()
    bench.expire_lease()
    bench.reaper.reap()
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
    bench.reaper.reap()  # the first after an outage
    assert bench.job.state == "queued"
    bench.redis.hset(keys.ABSENT, "cpu", time.time() - 2 * 86_400)
    bench.reaper.reap()
    assert bench.job.error.code == "no_worker"


def test_a_change_for_a_full_redis_is_decided_again_if_the_job_changed_meanwhile(bench):
    seen = []

    def cancel(change):
        seen.append(change.job.state)
        if len(seen) == 1:
            bench.claim()
        lifecycle.cancel(change)

    bench.jobs.change(bench.name, cancel, when_full=True)
    assert (seen, bench.job.state, bench.job.attempt) == (["queued", "running"], "cancelled", 1)
    assert not bench.redis.exists(keys.LEASES, keys.index("job", "state", "running"))


def test_retention_and_backups_work_on_a_full_redis(bench, tmp_path):
    settings = Settings(redis_url=bench.url, data_dir=tmp_path, retention_days=1e-9)
    assert paired(bench.store)
    bench.jobs.cancel(bench.name)
    bench.redis.config_set("maxmemory", 1)
    assert back_up(bench.store, tmp_path / "all.zip").counts == {"job": 1, "dataset": 1}
    Janitor(bench.store, settings).tidy()
    assert not bench.redis.exists(keys.index("job"), keys.index("dataset"))

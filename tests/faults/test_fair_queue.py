"""The order of the queue, the catalog and the outbox, on a real Redis with no worker."""

import asyncio
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fityard.errors import QueueFull
from fityard.local.redis_server import private_redis
from fityard.maintenance.backup import back_up
from fityard.maintenance.restore import restore
from fityard.schemas.access import Caller, KeyRequest
from fityard.schemas.base import Notice
from fityard.schemas.jobs import JobRequest, Progress
from fityard.services import webhooks
from fityard.services.jobs import JobService
from fityard.settings import Settings
from fityard.store.api_keys import digest_of
from fityard.store.jobs import catalog
from fityard.store.jobs.attempts import Lease
from fityard.store.jobs.catalog import Catalog, Question
from fityard.store.jobs.feed import Feed
from fityard.store.redis import keys
from fityard.store.redis.connection import connect
from fityard.store.store import Store
from tests.support.failover import answers
from tests.support.processes import until
from tests.support.receiver import Receiver

ERROR = Notice(code="any", detail="")


def submit(bench, owner, most=10_000, prefixes="", **fields):
    request = JobRequest(algorithm="ipm_pa", dataset=bench.job.dataset, **fields)
    service = JobService(bench.store, None, most, webhooks.Receivers(prefixes))
    return service.submit(request, caller=Caller(name=owner, role="train")).id


def positions(bench):
    async def read():
        feed = Feed(bench.url)
        page = await feed.page("job", [("state", "queued")], None, 1000)
        await feed.close()
        return {job["id"]: job["queue_position"] for job in map(json.loads, page.items)}

    return asyncio.run(read())


@pytest.mark.parametrize("seed", range(3))
def test_jobs_start_as_a_plain_model_of_turns_says_and_as_their_positions_foretell(bench, seed):
    rng, waiting, last_turn = random.Random(seed), [("admin", 0, bench.name)], {}
    for step in range(120):
        if (move := rng.random()) < 0.6 or not waiting:
            # One name begins with another, and so their members lie side by side.
            owner, priority = rng.choice(["a", "a.b", "a0", "a", "b"]), rng.choice([0, 0, 7, -7])
            waiting.append((owner, priority, submit(bench, owner, priority=priority)))
        elif move < 0.7:
            bench.jobs.cancel(waiting.pop(rng.randrange(len(waiting)))[2])
        else:
            owner = min({job[0] for job in waiting}, key=lambda one: (last_turn.get(one, -1), one))
            expected = max((job for job in waiting if job[0] == owner), key=lambda job: job[1])
            assert bench.attempts.claim_next(f"worker{step}", "cpu").id == expected[2]
            waiting.remove(expected)
            last_turn[owner] = step
    foretold = positions(bench)
    order = [bench.attempts.claim_next("worker", "cpu").id for _ in waiting]
    assert [foretold[name] for name in order] == [*range(1, len(waiting) + 1)]
    assert bench.attempts.claim_next("worker", "cpu") is None


def test_a_cap_holds_against_many_workers_and_its_jobs_are_called_again(bench):
    bench.jobs.cancel(bench.name)
    bench.store.keys.create(KeyRequest(name="ann", role="train", max_running=2), "admin")
    names, queue = [submit(bench, "ann") for _ in range(8)], bench.jobs.queues["cpu"]
    with ThreadPoolExecutor(8) as pool:
        claims = pool.map(lambda name: bench.attempts.claim(name, name, "cpu"), names)
        first, _ = filter(None, claims)
    bench.redis.delete(queue.key)  # as idle workers would use up the entries
    bench.reaper.reap()
    assert (queue.count, bench.jobs.queues.depths()["cpu"]) == (0, 0)
    bench.attempts.fail(Lease(first.id, 1), ERROR, [])
    bench.reaper.reap()
    assert (queue.count, bench.attempts.claim_next("worker", "cpu").owner) == (1, "ann")


def test_a_dispatch_reads_no_more_behind_a_backlog(bench):
    def commands_for_a_claim():
        name = submit(bench, "ann")
        before = bench.redis.info("stats")["total_commands_processed"]
        while bench.attempts.claim_next("worker", "cpu").id != name:
            before = bench.redis.info("stats")["total_commands_processed"]
        return bench.redis.info("stats")["total_commands_processed"] - before

    for _ in range(3):
        submit(bench, "bulk")
    few = commands_for_a_claim()
    for _ in range(200):
        submit(bench, "bulk")
    assert commands_for_a_claim() <= few


def test_one_owners_full_queue_refuses_no_other(bench):
    submit(bench, "bulk", most=1)
    with pytest.raises(QueueFull, match="of bulk"):
        submit(bench, "bulk", most=1)
    assert bench.jobs.find(submit(bench, "ann", most=1)).state == "queued"


def test_the_catalog_pages_as_pythons_sort_does_while_jobs_change(bench, monkeypatch):
    monkeypatch.setattr(catalog, "BATCH", 16)
    monkeypatch.setattr(catalog, "SAMPLE_STRIDE", 3)
    rng, jobs = random.Random(0), Catalog(bench.redis, "train")
    known = {bench.name: {"name": None, "loss": None}}
    for _ in range(3):
        for _ in range(30):
            fields = {"name": rng.choice([None, "a", "b", "ä", "10", "9"])}
            name, loss = submit(bench, "ann", **fields), rng.choice([None, 0.0, -1.5, rng.random()])
            bench.attempts.claim(name, "worker", "cpu")
            progress = Progress(done=1, total=1, unit="epoch", eta_seconds=None)
            bench.attempts.report(Lease(name, 1), progress, {"loss": loss}, [])
            known[name] = fields | {"loss": loss}
        for name in rng.sample(list(known)[1:], 10):
            bench.jobs.delete(bench.jobs.cancel(name).id)
            del known[name]
        for field, descending in [(f, d) for f in ("name", "loss") for d in (True, False)]:
            values = {name: known[name][field] for name in reversed(known)}
            valued = [name for name in values if values[name] is not None]
            expected = sorted(valued, key=values.get, reverse=descending)
            expected += [name for name in values if values[name] is None]
            question, found, mark = Question([], sort=field, descending=descending), [], None
            while mark or not found:
                names, mark, total, _ = jobs.answer(question, mark, 4)
                found += map(bytes.decode, names)
            assert (found, total) == (expected, len(known))
    bench.redis.flushall()
    assert jobs.answer(Question([]), None, 4).total == 0


def send_until(store, settings, condition):
    async def run():
        sender = asyncio.create_task(webhooks.Sender(store, Settings(**settings)).run())
        await asyncio.to_thread(until, condition)
        sender.cancel()

    asyncio.run(run())


def test_a_message_is_given_up_after_its_time_or_without_its_prefix(bench, monkeypatch):
    monkeypatch.setattr(webhooks, "GIVE_UP_SECONDS", 0.5)
    with Receiver() as receiver:
        receiver.status, wider = 500, receiver.prefix.removesuffix("hooks")
        names = [
            submit(bench, "ann", prefixes=wider, notify=url) for url in (receiver.prefix, wider)
        ]
        bench.redis.config_set("maxmemory", 1)  # a cancel writes its message even so
        for name in names:
            bench.jobs.cancel(name)
        bench.redis.config_set("maxmemory", 0)
        send_until(bench.store, receiver.settings, lambda: not bench.store.outbox.count())
    refused, withdrawn = (bench.jobs.find(name).delivery for name in names)
    assert (refused.state, refused.attempts, withdrawn.state) == ("failed", 2, "failed")
    assert list(receiver.requests) == names[:1]


def test_a_message_that_a_dead_sender_took_is_due_again(bench):
    url, outbox = "http://127.0.0.1:1/hooks", bench.store.outbox
    name = bench.jobs.cancel(submit(bench, "ann", prefixes=url, notify=url)).id
    present = time.time()
    assert [message.name for message in outbox.take(url, 4, present, present + 15)] == [name]
    assert outbox.due_receivers(present + 14) == []
    (message,) = outbox.take(*outbox.due_receivers(present + 16), 4, present + 16, present + 31)
    outbox.remove(message)
    assert outbox.take(url, 4, present + 99, present + 99) == []
    assert bench.redis.keys("fityard:outbox:*") + bench.redis.keys(keys.RECEIVERS) == []


def test_a_backup_keeps_keys_caps_owners_priorities_and_pending_messages(bench, tmp_path):
    key = bench.store.keys.create(KeyRequest(name="ann", role="train", max_running=1), "admin")
    with Receiver() as receiver, private_redis(tmp_path / "other", Settings()) as (_, url):
        ended = submit(bench, "ann", prefixes=receiver.prefix, notify=receiver.prefix)
        bench.jobs.cancel(ended)
        _, urgent = submit(bench, "ann"), submit(bench, "ann", priority=1)
        back_up(bench.store, tmp_path / "all.zip")
        until(lambda: answers(connect(url)))
        store = Store(Settings(redis_url=url, data_dir=tmp_path / "restored"))
        assert restore(store, tmp_path / "all.zip").counts["key"] == 1
        assert store.redis.hexists(keys.KEY_DIGESTS, digest_of("token", key.token.encode()))
        claims = [store.attempts.claim_next("worker", "cpu") for _ in range(3)]
        assert [job and job.id for job in claims] == [bench.name, urgent, None]
        send_until(store, receiver.settings, lambda: ended in receiver.taken)

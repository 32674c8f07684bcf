"""What sharing one install costs: a turn behind a backlog, questions to a long list, and a key."""

import json
import random
import statistics
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from benchmarks.harness import Row, at_most, duration, megabytes, service, within
from benchmarks.polling import hammer
from benchmarks.timing import take_turns, timed
from fityard.store.jobs.changes import note_change
from fityard.store.redis import keys
from fityard.store.redis.connection import connect
from tests.support.processes import Api, Serve, until
from tests.support.samples import classes, libsvm_text

TOKEN = "benchmark"
QUESTIONS = [
    "q=churn-4711",
    "sort=-val_auc",
    "sort=name",
    "state=succeeded,failed&passed=true&owner=key1&label=team:3&sort=-val_auc&total=true",
    "q=churn&created_after=2020-01-01&algorithm=ipm_pa&sort=val_log_loss&total=true",
]


def _api(serve: Serve, token: str) -> Api:
    api = Api(serve.url)
    api.headers["Authorization"] = f"Bearer {token}"
    return api


def _start_behind(bulk: Api, other: Api, dataset: dict[str, Any]) -> float:
    """Return the seconds from the end of bulk's running job to the start of the other's."""
    blocker = bulk.start("ipm_pa", dataset, params={"epochs": 10**6}, time_limit=0.4, priority=9)
    job = other.train("ipm_pa", dataset)
    freed = bulk.job(blocker)["finished_at"]
    waited = datetime.fromisoformat(job["started_at"]) - datetime.fromisoformat(freed)
    return waited.total_seconds()


def _turns(bulk: Api, other: Api, dataset: dict[str, Any], backlog: int) -> Row:
    def median_wait() -> float:
        return statistics.median(_start_behind(bulk, other, dataset) for _ in range(9))

    alone = median_wait()
    holder = bulk.start("ipm_pa", dataset, params={"epochs": 10**6})
    for _ in range(backlog):
        bulk.submit("ipm_pa", dataset).raise_for_status()
    bulk.post(f"/jobs/{holder['id']}/cancel")
    behind = median_wait()
    left = bulk.get("/jobs?state=queued&total=true&limit=1").json()["total"]
    seconds = timed(bulk.post, "/jobs/cancel?owner=bulk").seconds
    what = f"from a free worker to a job's start, behind {backlog:,} jobs of another owner"
    quality = f"{left:,} still waited, and cancelling them took {duration(seconds)}"
    return at_most(what, behind, "no backlog", alone, 2, quality)


def _store_variants(redis: Any, name: str, count: int) -> None:
    """Store jobs that differ from a real one in what is asked of them. Training would take long."""
    record, rng = redis.hgetall(keys.record("job", name)), random.Random(0)
    job, metadata = json.loads(record[b"doc"]), json.loads(record[b"custody"])
    created, last = datetime.fromisoformat(job["created_at"]), redis.incrby(keys.SEQUENCE, count)
    for first in range(last - count + 1, last + 1, 1000):
        with redis.pipeline(transaction=False) as pipe:
            for number in range(first, min(first + 1000, last + 1)):
                own = {
                    "id": f"job_{number:016x}",
                    "name": f"churn-{rng.randrange(10**6)}",
                    "owner": f"key{number % 3}",
                    "passed": number % 10 > 0,
                    "labels": {"team": str(number % 5), "commit": str(number // 10)},
                    "metrics": {metric: rng.random() for metric in job["metrics"]},
                    "created_at": (created + timedelta(milliseconds=number)).isoformat(),
                }
                fields = {b"doc": job | own, b"custody": metadata | {"sequence": number}}
                fields = record | {field: json.dumps(value) for field, value in fields.items()}
                pipe.hset(keys.record("job", own["id"]), mapping=fields)
                pipe.zadd(keys.index("job"), {own["id"]: number})
                note_change(pipe, own["id"], "succeeded")
            pipe.execute()


def _questions(serve: Serve, api: Api, job: str, count: int) -> Iterator[Row]:
    _store_variants(connect(serve.workers()[0].environ()["FITYARD_REDIS_URL"]), job, count)
    (process,) = serve.find("api")
    before = process.memory_info().rss
    seconds = timed(api.get, "/jobs?total=true").seconds
    memory = f"{megabytes(process.memory_info().rss - before)} more in the API"
    what = f"reading {count:,} jobs for searches, as the API does once at its start"
    yield Row(what, duration(seconds), "", "", "", None, memory)
    for question in QUESTIONS:
        runs = [timed(api.get, f"/jobs?{question}") for _ in range(15)]
        found = len(runs[-1].result.raise_for_status().json()["items"])
        seconds = statistics.median(run.seconds for run in runs)
        yield within(f"`{question}`", seconds, 0.05, f"{found} jobs")


def run(quick: bool) -> Iterator[Row]:
    rows, span = libsvm_text(*classes(rows=270, features=13)), 0.5 if quick else 2
    with service(token=TOKEN) as serve, _api(serve, TOKEN) as admin:
        made = (admin.post("/keys", json={"name": n, "role": "train"}) for n in ("bulk", "other"))
        tokens = [reply.json()["token"] for reply in made]
        job = admin.train("ipm_pa", dataset := admin.upload(rows))
        with service() as unguarded:
            same = unguarded.api.train("ipm_pa", unguarded.api.upload(rows))
            sides = [(serve, job, tokens[0]), (serve, job, TOKEN), (unguarded, same, None)]
            polls = [
                partial(hammer, side.url, [f"/jobs/{one['id']}"], span, token)
                for side, one, token in sides
            ]
            with_key, with_token, without = (run.seconds for run in take_turns(3, *polls))
        yield at_most("a poll with a key", with_key, "the admin's token", with_token, 1.1)
        yield at_most("a poll with a key", with_key, "a service without tokens", without, 1.1)
        with _api(serve, tokens[0]) as bulk, _api(serve, tokens[1]) as other:
            yield _turns(bulk, other, dataset, 500 if quick else 5000)
        until(lambda: not admin.get("/jobs?state=running").json()["items"])
        yield from _questions(serve, admin, job["id"], 10_000 if quick else 100_000)

"""What polling costs one API process, with the requests that the client and the dashboard send.

The load comes from raw sockets on loopback, since a full HTTP client costs more than the answer.
"""

import asyncio
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import uvloop

from benchmarks.harness import Row, latencies_during, service, upload, within
from benchmarks.ipm_pa import sparse_file
from benchmarks.timing import Run, take_turns
from fityard.client.client import LONG_POLL
from fityard.store.redis import keys
from fityard.store.redis.connection import connect
from tests.support.processes import Api, Serve
from tests.support.samples import classes, libsvm_text

CONNECTIONS = 16
Link = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def _cursor(api: Api) -> str:
    return api.get("/jobs?changed_since=now").json()["next"]


def _changes(cursor: str) -> str:
    """Return the long poll with which the dashboard's pages wait, as in its loading.js."""
    return f"/jobs?kind=train&changed_since={cursor}&wait=30&fields=id&limit=1000"


def _job_polls(job: dict[str, Any], cursor: str) -> dict[str, list[str]]:
    """Return the requests of one round of each way to follow a job, as client.py and job.js do.

    The job has finished, and since `cursor`, so no request waits. The history has one new step.
    """
    path = f"/jobs/{job['id']}"
    new_steps = f"{path}/metrics?after={job['progress']['done'] - 1}"
    return {
        "`Client.job`: the job with `?wait=0`": [f"{path}?wait=0"],
        "`Client.wait`: a long poll of the job": [f"{path}?wait={LONG_POLL}"],
        "`Client.watch`: a long poll, and the new steps": [f"{path}?wait=1.0", new_steps],
        "the dashboard's job page: the changes, the job, and the new steps": [
            _changes(cursor),
            path,
            new_steps,
        ],
    }


async def _connect(url: str) -> Link:
    return await asyncio.open_connection(urlsplit(url).hostname, urlsplit(url).port)


async def _get(link: Link, path: str, token: str | None = None) -> bytes:
    reader, writer = link
    credentials = f"Authorization: Bearer {token}\r\n" if token else ""
    writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{credentials}\r\n".encode())
    head = await reader.readuntil(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head
    return await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))


def hammer(url: str, paths: list[str], span: float, token: str | None = None) -> Run:
    """Request `paths` in turn on every connection for `span` seconds.

    The time is that of the whole run over the number of requests, so its inverse is their rate.
    """

    async def client() -> int:
        link = await _connect(url)
        count = 0
        while time.perf_counter() < started + span:
            for path in paths:
                await _get(link, path, token)
            count += len(paths)
        link[1].close()
        return count

    async def clients() -> int:
        return sum(await asyncio.gather(*(client() for _ in range(CONNECTIONS))))

    started = time.perf_counter()
    requests = uvloop.run(clients())
    return Run((time.perf_counter() - started) / requests, None)


@contextmanager
def _empty_route() -> Iterator[str]:
    command = [sys.executable, "-m", "benchmarks.empty_route"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


def _poll_rates(serve: Serve, job: dict[str, Any], cursor: str, span: float) -> Iterator[Row]:
    polls = _job_polls(job, cursor)
    with _empty_route() as url:
        sides = [partial(hammer, url, ["/"], span)]
        for paths in polls.values():
            sides.append(partial(hammer, serve.url, paths, span))
        ceiling, *rates = (1 / run.seconds for run in take_turns(2, *sides))

    def columns(rate: float) -> tuple[str, str, str]:
        return f"{rate:,.0f}/s", f"an empty route {ceiling:,.0f}/s", f"{rate / ceiling:.0%}"

    for what, rate in zip(polls, rates, strict=True):
        yield Row(what, *columns(rate), "3,000/s or 40%", rate >= min(3000, 0.4 * ceiling))


async def _long_polls(api: Api, dataset: dict[str, Any], redis: Any) -> Row:
    path = _changes(_cursor(api))
    links = [await _connect(str(api.base_url)) for _ in range(1000)]
    polls = asyncio.gather(*(_get(link, path) for link in links))
    await asyncio.sleep(3)
    connections = len(redis.client_list())
    started = time.perf_counter()
    job = api.submit("ipm_pa", dataset).json()
    assert all(job["id"].encode() in body for body in await polls)
    seconds = time.perf_counter() - started
    for _, writer in links:
        writer.close()
    what = f"1,000 dashboards' long polls all answered, on {connections} Redis connections in all"
    return within(what, seconds, 1)


def _while_busy(serve: Serve, dataset: dict[str, Any], rows: int) -> Row:
    uploading = partial(upload, serve, sparse_file(rows, rows * 5 // 2))
    job = serve.api.start("ipm_pa", dataset, params={"epochs": 10**6})
    latencies, _ = latencies_during(uploading, serve, f"/jobs/{job['id']}?wait=0", 0.002)
    serve.api.post(f"/jobs/{job['id']}/cancel")
    what = "p99 of `Client.job`'s polls while a job trains and a file uploads"
    return within(what, float(np.quantile(latencies, 0.99)), 0.05)


def _store_copies(redis: Any, job: str, count: int) -> None:
    """Store copies of a job's record, since training that many jobs would take half an hour."""
    record = redis.hgetall(keys.record("job", job))
    last = redis.incrby(keys.SEQUENCE, count)
    for start in range(last - count, last, 1000):
        with redis.pipeline(transaction=False) as pipe:
            for number in range(start, min(start + 1000, last)):
                pipe.hset(keys.record("job", f"job_{number}"), mapping=record)
                pipe.zadd(keys.index("job"), {f"job_{number}": number + 1})
            pipe.execute()


def run(quick: bool) -> Iterator[Row]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, most_files))
    span = 0.5 if quick else 3
    with service() as serve:
        api = serve.api
        dataset = api.upload(libsvm_text(*classes()))
        cursor = _cursor(api)
        job = api.train("ipm_pa", dataset)
        yield from _poll_rates(serve, job, cursor, span)

        redis = connect(serve.workers()[0].environ()["FITYARD_REDIS_URL"])
        yield uvloop.run(_long_polls(api, dataset, redis))
        yield _while_busy(serve, dataset, 100_000 if quick else 1_000_000)

        for stored in (200, 10_000 if quick else 100_000):
            _store_copies(redis, job["id"], stored)
            rate = 1 / hammer(serve.url, ["/jobs?limit=200"], span).seconds
            what, result = f"a page of 200 jobs, {stored:,} stored", f"{rate / 200:.2f}× the target"
            yield Row(what, f"{rate:,.0f}/s", "", result, "200/s", rate >= 200)

        rate = 1 / hammer(serve.url, [_changes(cursor), "/jobs?total=true"], span).seconds
        what = f"the dashboard's list: the changes, and a page of 50 jobs, {stored:,} stored"
        yield Row(what, f"{rate:,.0f}/s", "", "", "", None)

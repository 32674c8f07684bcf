"""What polling costs one API process. The load comes from raw sockets on loopback."""

import asyncio
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import uvloop

from benchmarks.harness import Row, best_of, service, upload, within
from benchmarks.ipm_pa import sparse_file
from fityard.store.redis import keys
from fityard.store.redis.connection import connect
from tests.support.processes import Api
from tests.support.samples import classes, libsvm_text

CONNECTIONS = 16
Link = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def _connect(url: str) -> Link:
    return await asyncio.open_connection(urlsplit(url).hostname, urlsplit(url).port)


async def _get(link: Link, path: str) -> bytes:
    link[1].write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    head = await link[0].readuntil(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head
    return await link[0].readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))


async def _rate(url: str, path: str, seconds: float) -> float:
    async def client() -> int:
        link, count = await _connect(url), 0
        while time.perf_counter() < deadline:
            await _get(link, path)
            count += 1
        link[1].close()
        return count

    deadline = time.perf_counter() + seconds
    return sum(await asyncio.gather(*(client() for _ in range(CONNECTIONS)))) / seconds


async def _long_polls(api: Api, dataset: dict[str, Any], redis: Any) -> tuple[float, int]:
    cursor = api.get("/jobs?changed_since=now").json()["next"]
    links = [await _connect(str(api.base_url)) for _ in range(1000)]
    polls = asyncio.gather(*(_get(link, f"/jobs?changed_since={cursor}&wait=60") for link in links))
    await asyncio.sleep(3)
    connections, started = len(redis.client_list()), time.perf_counter()
    job = api.submit("ipm_pa", dataset).json()
    assert all(job["id"].encode() in body for body in await polls)
    seconds = time.perf_counter() - started
    for link in links:
        link[1].close()
    return seconds, connections


def _store_copies(redis: Any, job: str, count: int) -> None:
    """Training that many would take half an hour."""
    record = redis.hgetall(keys.record("job", job))
    last = redis.incrby(keys.SEQUENCE, count)
    for start in range(last - count, last, 1000):
        with redis.pipeline(transaction=False) as pipe:
            for number in range(start, min(start + 1000, last)):
                pipe.hset(keys.record("job", f"job_{number}"), mapping=record)
                pipe.zadd(keys.index("job"), {f"job_{number}": number + 1})
            pipe.execute()


def run(quick: bool) -> Iterator[Row]:
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    span = 1 if quick else 3
    command = [sys.executable, "-m", "benchmarks.empty_route"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as empty, service() as serve:
        try:
            api, url = serve.api, empty.stdout.readline().strip()
            dataset = api.upload(libsvm_text(*classes()))
            job = api.train("ipm_pa", dataset)
            pairs = [
                (
                    uvloop.run(_rate(serve.url, f"/jobs/{job['id']}", span)),
                    uvloop.run(_rate(url, "/", span)),
                )
                for _ in range(2)
            ]
        finally:
            empty.terminate()
        ours, most = np.max(pairs, axis=0)
        rates, met = (
            (f"{ours:,.0f}/s", f"an empty route {most:,.0f}/s"),
            ours >= min(3000, 0.4 * most),
        )
        yield Row("`GET /jobs/{id}`", *rates, f"{ours / most:.0%}", "3,000/s or 40%", met)

        redis = connect(serve.workers()[0].environ()["FITYARD_REDIS_URL"])
        seconds, connections = uvloop.run(_long_polls(api, dataset, redis))
        what = f"1,000 long polls all answered, on {connections} Redis connections in all"
        yield within(what, seconds, 1)

        file = sparse_file(100_000 if quick else 1_000_000, 250_000 if quick else 2_500_000)
        training, polls = api.start("ipm_pa", dataset, params={"epochs": 10**6}), []
        with ThreadPoolExecutor(1) as pool, Api(serve.url) as poller:
            uploading = pool.submit(upload, serve, file)
            while not uploading.done():
                polls.append(best_of(1, partial(poller.job, training))[0])
                time.sleep(0.002)
        api.post(f"/jobs/{training['id']}/cancel")
        slow = float(np.quantile(polls, 0.99))
        yield within("p99 of polls while a job trains and a file uploads", slow, 0.05)

        for stored in (200, 10_000 if quick else 100_000):
            _store_copies(redis, job["id"], stored)
            rate = uvloop.run(_rate(serve.url, "/jobs?limit=200", span))
            yield Row(
                f"a page of 200 jobs, {stored:,} stored",
                f"{rate:,.0f}/s",
                "",
                f"{rate / 200:.2f}× the target",
                "200/s",
                rate >= 200,
            )

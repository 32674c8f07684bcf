"""Reads for pollers: asynchronous, and of ready-made JSON, so that they cost little."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from fityard.errors import NotFound
from fityard.schemas.jobs import FINAL_STATES
from fityard.schemas.versions import require_readable
from fityard.store import keys
from fityard.store.connection import OUTAGES, connect_async

RECHECK_SECONDS = 5.0  # in case a wake-up is lost on a connection that only seems alive


class JobDocument(NamedTuple):
    json: bytes
    finished: bool


class Documents(NamedTuple):
    items: list[bytes]
    next: str | None


class Feed:
    def __init__(self, url: str) -> None:
        self._redis: Any = connect_async(url)
        self._waiters: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._closing = False

    async def job(self, name: str, wait: float = 0) -> JobDocument:
        """Return a job, after waiting up to `wait` seconds for it to finish."""
        if not wait:
            return await self._job(name)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + wait
        with self._watching(name) as changed:
            while True:
                changed.clear()
                job = await self._job(name)
                if job.finished or self._closing or (left := deadline - loop.time()) <= 0:
                    return job
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(left, RECHECK_SECONDS)):
                        await changed.wait()

    async def _job(self, name: str) -> JobDocument:
        key = keys.record("job", name)
        version, doc, state = await self._redis.hmget(key, "format", "doc", "state")
        if doc is None:
            raise NotFound("job", name)
        require_readable(version, "job")
        return JobDocument(doc, state.decode() in FINAL_STATES)

    async def history(self, name: str, after: int | None, limit: int) -> Documents:
        await self._job(name)
        first = "-" if after is None else f"{after + 1}-0"
        entries = await self._redis.xrange(keys.history(name), first, "+", limit + 1)
        cursor = entries[limit - 1][0].decode().partition("-")[0] if len(entries) > limit else None
        return Documents([fields[b"doc"] for _, fields in entries[:limit]], cursor)

    async def page(
        self, kind: keys.Kind, facets: list[tuple[str, str]], after: int | None, limit: int
    ) -> Documents:
        """List the records that have every one of `facets`, newest first."""
        indexes = [keys.index(kind, *facet) for facet in facets] or [keys.index(kind)]
        if len(indexes) > 1:
            sizes = {index: await self._redis.zcard(index) for index in indexes}
            indexes.sort(key=sizes.__getitem__)
        found = await self._intersect(indexes, after, limit + 1)
        async with self._redis.pipeline(transaction=False) as pipe:
            for name, _ in found[:limit]:
                pipe.hget(keys.record(kind, name.decode()), "doc")
            docs = await pipe.execute()
        cursor = str(int(found[limit - 1][1])) if len(found) > limit else None
        return Documents([doc for doc in docs if doc is not None], cursor)

    async def _intersect(
        self, indexes: list[str], after: int | None, count: int
    ) -> list[tuple[bytes, float]]:
        found: list[tuple[bytes, float]] = []
        below = "+inf" if after is None else f"({after}"
        size = count if len(indexes) == 1 else max(count, 1000)
        while len(found) < count:
            batch = await self._redis.zrevrangebyscore(indexes[0], below, "-inf", 0, size, True)
            kept = batch
            for index in indexes[1:]:
                scores = (
                    await self._redis.zmscore(index, [name for name, _ in kept]) if kept else []
                )
                kept = [item for item, score in zip(kept, scores, strict=True) if score]
            found += kept
            if len(batch) < size:
                break
            below = f"({int(batch[-1][1])}"
        return found

    @contextmanager
    def _watching(self, name: str) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        self._waiters[name].add(changed)
        try:
            yield changed
        finally:
            self._waiters[name].discard(changed)
            if not self._waiters[name]:
                del self._waiters[name]

    def _wake(self, *names: str) -> None:
        for name in names:
            for changed in self._waiters.get(name, ()):
                changed.set()

    async def listen(self) -> None:
        """Wake the waiters of this process from one subscription, for as long as it runs."""
        while True:
            try:
                async with self._redis.pubsub() as subscription:
                    await subscription.subscribe(keys.JOB_ENDS)
                    while True:
                        message = await subscription.get_message(timeout=RECHECK_SECONDS)
                        if message and message["type"] == "message":
                            self._wake(message["data"].decode())
                        elif message:  # subscribed anew, so changes may have been missed
                            self._wake(*self._waiters)
            except OUTAGES:
                await asyncio.sleep(0.2)

    def release_waiters(self) -> None:
        """Answer every long poll now, because the server is stopping."""
        self._closing = True
        self._wake(*self._waiters)

    async def close(self) -> None:
        await self._redis.aclose()

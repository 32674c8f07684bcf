"""Waking a process's long polls and streams from one subscription."""

import asyncio
import logging
import math
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable
from contextlib import suppress
from typing import Any, TypeVar

import redis

from fityard.errors import Overloaded
from fityard.schemas.jobs import FINAL_STATES
from fityard.store.redis import keys
from fityard.store.redis.clients import AsyncRedis
from fityard.store.redis.connection import failovers_seen

RECHECK_SECONDS = 10.0  # in case a wake-up is lost on a connection that only seems alive
ANY_JOB = "any"
Result = TypeVar("Result")
log = logging.getLogger(__name__)


def end_of(job: str) -> str:
    """Return the topic that is woken only when a job reaches a final state."""
    return f"{job} ends"


class Wakeups:
    """Lets requests wait for a topic: a job's id, `end_of` that job, or ANY_JOB."""

    def __init__(self, redis: AsyncRedis) -> None:
        self._redis, self._closing = redis, False
        self._waiters: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._reads: dict[Hashable, asyncio.Future[Any]] = {}
        self.most_held = math.inf  # each held request takes one of the process's descriptors
        self._held = 0
        self._warned_at = -math.inf

    async def ticks(self, topic: str, seconds: float) -> AsyncGenerator[bool, None]:
        """Yield False at once, and then True whenever a look is due, until the time is up."""
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        deadline = loop.time() + seconds
        self._waiters[topic].add(changed)
        try:
            yield False
            while not self._closing and (left := deadline - loop.time()) > 0:
                await self._hold(changed, min(left, RECHECK_SECONDS))
                changed.clear()
                yield True
        finally:
            self._waiters[topic].discard(changed)
            if not self._waiters[topic]:
                del self._waiters[topic]

    async def _hold(self, changed: asyncio.Event, seconds: float) -> None:
        if self._held >= self.most_held:
            detail = (
                f"This API holds {self._held} waiting requests, the most that its limit of open "
                "files allows. Try again shortly, or raise that limit (LimitNOFILE, ulimit -n)."
            )
            if (time := asyncio.get_running_loop().time()) > self._warned_at + RECHECK_SECONDS:
                self._warned_at = time
                log.warning(detail)
            raise Overloaded("too_many_waiting", detail)
        self._held += 1
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await changed.wait()
        finally:
            self._held -= 1

    async def together(self, key: Hashable, read: Callable[[], Awaitable[Result]]) -> Result:
        """Let the waiters that one change woke share one read."""
        if key not in self._reads:
            reads = self._reads
            reads[key] = asyncio.ensure_future(read())
            reads[key].add_done_callback(lambda _: reads.pop(key))
        result: Result = await asyncio.shield(self._reads[key])
        return result

    def _wake(self, *topics: str) -> None:
        self._reads = {}  # those under way may have begun before the change
        for topic in topics:
            for changed in self._waiters.get(topic, ()):
                changed.set()

    async def listen(self) -> None:
        """Wake the waiters of each change that Redis publishes, until this task is cancelled."""
        while True:
            try:
                failovers = failovers_seen()
                async with self._redis.pubsub() as subscription:
                    await subscription.subscribe(keys.JOB_CHANGES)
                    while failovers_seen() == failovers:
                        self._hear(await subscription.get_message(timeout=1))
            except redis.RedisError:
                await asyncio.sleep(0.2)

    def _hear(self, message: dict[str, Any] | None) -> None:
        if message and message["type"] == "message":
            job, state = message["data"].decode().split()
            self._wake(ANY_JOB, job)
            if state in FINAL_STATES:
                self._wake(end_of(job))
        elif message:  # subscribed anew, so changes may have been missed
            self._wake(*self._waiters)

    def release(self) -> None:
        """Answer every long poll now, because the server is stopping."""
        self._closing = True
        self._wake(*self._waiters)

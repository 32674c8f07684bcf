"""Connections to Redis, and what its errors mean."""

from typing import Any

import redis
import redis.asyncio
from redis.backoff import NoBackoff

# A replica that was the primary until a failover answers READONLY.
OUTAGES = (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError)
# A blocking pool makes a burst wait its turn, where the default pool raises.
POOL: dict[str, Any] = {"max_connections": 32, "timeout": 10, "socket_timeout": 10}


def is_full(error: BaseException) -> bool:
    """Redis is out of memory, or cannot write its log. Within a script these have no class."""
    said = "OOM command" in str(error) or "MISCONF" in str(error)
    return isinstance(error, redis.OutOfMemoryError) or (
        isinstance(error, redis.ResponseError) and said
    )


def will_pass(error: BaseException) -> bool:
    return isinstance(error, OUTAGES) or is_full(error)


def connect(url: str) -> Any:
    """The result is untyped because redis-py declares every reply as possibly awaitable."""
    return redis.Redis.from_pool(redis.BlockingConnectionPool.from_url(url, **POOL))


def connect_async(url: str) -> Any:
    """This one only reads, so a command may be repeated on a connection that went stale."""
    retry = redis.asyncio.retry.Retry(NoBackoff(), 1, (redis.ConnectionError,))
    pool = redis.asyncio.BlockingConnectionPool.from_url(url, retry=retry, **POOL)
    return redis.asyncio.Redis.from_pool(pool)


def clock(connection: Any) -> float:
    """Redis's time. Leases use it alone, so the machines' clocks need not agree."""
    seconds, microseconds = connection.time()
    return float(seconds + microseconds / 1e6)


def weaknesses(connection: Any) -> list[str]:
    """Say how this Redis could lose records. Hosted ones allow INFO, though seldom CONFIG."""
    info, found = connection.info(), []
    if info.get("aof_enabled") == 0:
        found.append("Redis loses recent jobs and models if it stops. Set `appendonly yes`.")
    if info.get("maxmemory") and info.get("maxmemory_policy", "noeviction") != "noeviction":
        found.append("Redis drops records when it is full. Set `maxmemory-policy noeviction`.")
    return found

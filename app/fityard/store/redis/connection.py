"""Connections to Redis, and what its errors mean.

After a failover the address names the new primary, but open connections still lead to the old
one, which now refuses writes. So the first such refusal makes every connection of the process
connect anew before its next use.
"""

from typing import Any, cast

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.exceptions import (
    ClusterCrossSlotError,
    ClusterDownError,
    MasterDownError,
    MovedError,
    NoPermissionError,
)

from fityard.errors import StoreAway
from fityard.store.redis.clients import AsyncRedis, Redis

OUTAGES = (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError, MasterDownError)
# redis-py has no class for these, or Redis 6 hides the code within a script's error.
FAILOVER_CODES = ("READONLY", "UNBLOCKED", "NOREPLICAS")
# These last until the operator changes Redis's ACL or its mode.
REFUSALS = (NoPermissionError, ClusterDownError, ClusterCrossSlotError, MovedError)
# A blocking pool makes a burst wait its turn, where the default pool raises.
POOL: dict[str, Any] = {"max_connections": 32, "timeout": 10, "socket_timeout": 10}

_failovers = 0


def failovers_seen() -> int:
    """Count how often this process has found itself connected to a replica."""
    return _failovers


def _says(error: BaseException, *codes: str) -> bool:
    return isinstance(error, redis.ResponseError) and any(code in str(error) for code in codes)


def is_full(error: BaseException) -> bool:
    """Tell whether Redis is out of memory, or cannot write its log.

    The text is searched too, because an error within a script has no class of its own.
    """
    return isinstance(error, redis.OutOfMemoryError) or _says(error, "OOM command", "MISCONF")


def is_outage(error: BaseException) -> bool:
    """Tell whether Redis is away, or is not the primary."""
    return isinstance(error, OUTAGES) or _says(error, *FAILOVER_CODES)


def will_pass(error: BaseException) -> bool:
    """Tell whether a command may work later as it is, so that work should wait and not fail."""
    return is_outage(error) or is_full(error) or isinstance(error, (*REFUSALS, StoreAway))


class _NoticesFailover(redis.connection.AbstractConnection):
    def read_response(self, *arguments: Any, **options: Any) -> Any:
        global _failovers
        try:
            return super().read_response(*arguments, **options)
        except redis.ResponseError as error:
            if isinstance(error, redis.ReadOnlyError) or _says(error, "READONLY"):
                _failovers += 1
            raise


def _is_outdated(connection: Any) -> bool:
    """Tell whether a failover came since this connection was last handed out."""
    known = getattr(connection, "failovers_seen", None)
    connection.failovers_seen = _failovers
    return known is not None and known != connection.failovers_seen


class _Pool(redis.BlockingConnectionPool):
    def get_connection(self, *arguments: Any, **options: Any) -> Any:
        connection = super().get_connection(*arguments, **options)  # type: ignore[no-untyped-call]
        if _is_outdated(connection):
            connection.disconnect()  # its next command connects again
        return connection


class _AsyncPool(redis.asyncio.BlockingConnectionPool):
    async def ensure_connection(self, connection: Any) -> None:
        if _is_outdated(connection):
            await connection.disconnect()
        await super().ensure_connection(connection)


def connect(url: str) -> Redis:
    """Return a client whose connections are made on first use, and anew after a failover."""
    pool = _Pool.from_url(url, **POOL)
    plain = pool.connection_class  # for TCP, TLS or a Unix socket, as the URL has it
    pool.connection_class = type(plain.__name__, (_NoticesFailover, plain), {})
    return cast(Redis, Redis.from_pool(pool))


def connect_async(url: str) -> AsyncRedis:
    """Return a client for reading only, since it repeats a command if its connection is stale."""
    retry = redis.asyncio.retry.Retry(NoBackoff(), 1, (redis.ConnectionError,))
    pool = _AsyncPool.from_url(url, retry=retry, **POOL)
    return cast(AsyncRedis, AsyncRedis.from_pool(pool))


def clock(connection: Redis) -> float:
    """Return Redis's time. Leases use it alone, so the machines' clocks need not agree."""
    seconds, microseconds = connection.time()
    return seconds + microseconds / 1e6

"""The types of our Redis clients.

At run time these are redis-py's own classes. It declares each reply as bytes or text, and as every
shape that any option could give. Our connections never decode, so for the type checker the classes
here say what the reads that we use do return. Every other command keeps redis-py's signature.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, overload

import redis
import redis.asyncio
import redis.client
from redis.typing import EncodableT, FieldT

Result = TypeVar("Result")
Scored = list[tuple[bytes, float]]  # members of a sorted set, with their scores
Bound = float | str  # a score, or text such as "-inf" and "(5"
Fields = dict[FieldT, EncodableT]  # of a hash, to be written
StreamEntries = list[tuple[bytes, dict[bytes, bytes]]]

if TYPE_CHECKING:

    class _Reads:
        def get(self, name: str) -> bytes | None: ...
        def hget(self, name: str, key: str) -> bytes | None: ...
        def hmget(self, name: str, *keys: str) -> list[bytes | None]: ...
        def hgetall(self, name: str) -> dict[bytes, bytes]: ...
        def lrange(self, name: str, start: int, end: int) -> list[bytes]: ...
        def smembers(self, name: str) -> set[bytes]: ...
        def zrange(self, name: str, start: int, end: int) -> list[bytes]: ...

        @overload
        def srandmember(self, name: str) -> bytes | None: ...
        @overload
        def srandmember(self, name: str, number: int) -> list[bytes]: ...
        def srandmember(self, *arguments: Any, **options: Any) -> Any: ...

        @overload
        def zrangebyscore(
            self, name: str, min: Bound, max: Bound, start: int = ..., num: int = ...
        ) -> list[bytes]: ...
        @overload
        def zrangebyscore(
            self, name: str, min: Bound, max: Bound, start: int, num: int, withscores: Literal[True]
        ) -> Scored: ...
        def zrangebyscore(self, *arguments: Any, **options: Any) -> Any: ...

    class Redis(_Reads, redis.Redis):  # type: ignore[misc]
        """The client of everything but the feed."""

        def client(self) -> Self: ...
        def pipeline(self, transaction: bool = True, shard_hint: None = None) -> "Pipeline": ...

    class Pipeline(Redis, redis.client.Pipeline):  # type: ignore[misc]
        """Answers at once while it watches keys, and otherwise collects commands to `execute`."""

        def __enter__(self) -> Self: ...
        def watch(self, *names: str) -> None: ...  # type: ignore[override]

    class _AsyncReads:
        async def hmget(self, name: str, *keys: str) -> list[bytes | None]: ...
        async def hgetall(self, name: str) -> dict[bytes, bytes]: ...
        async def zrange(self, name: str, start: int, end: int) -> list[bytes]: ...
        async def zmscore(self, key: str, members: list[bytes]) -> list[float | None]: ...
        async def xrange(self, name: str, min: str, max: str, count: int) -> StreamEntries: ...
        async def zrevrangebyscore(
            self, name: str, max: Bound, min: Bound, start: int, num: int, withscores: Literal[True]
        ) -> Scored: ...

    class AsyncRedis(_AsyncReads, redis.asyncio.Redis):  # type: ignore[misc]
        """The client of the feed, which reads on the API's event loop."""

else:
    Pipeline = redis.client.Pipeline
    Redis = redis.Redis
    AsyncRedis = redis.asyncio.Redis


def transact(client: Redis, decide: Callable[[Pipeline], Result], *watched: str) -> Result:
    """Run `decide` as one transaction, and return what it returns.

    `decide` may read from the pipeline that it is given, call `multi`, and add commands. It is
    called again if one of the `watched` keys has changed meanwhile.
    """
    # redis-py's signature does not provide for a function that returns something.
    return client.transaction(decide, *watched, value_from_callable=True)  # type: ignore[arg-type, return-value]

"""Reading records, whatever their kind. One of a newer format is refused."""

from collections.abc import Iterator
from typing import Any

from fityard.schemas.versions import require_readable
from fityard.store.redis import keys

BATCH = 500


def document(redis: Any, kind: keys.Kind, name: str) -> bytes | None:
    version, doc = redis.hmget(keys.record(kind, name), "format", "doc")
    if doc is not None:
        require_readable(version, kind)
    return doc  # type: ignore[no-any-return]


def every(redis: Any, kind: keys.Kind) -> Iterator[dict[str, str]]:
    """Yield the fields of each record, oldest first. Records may come and go meanwhile."""
    above = "-inf"
    while batch := redis.zrangebyscore(keys.index(kind), above, "+inf", 0, BATCH, True):
        with redis.pipeline(transaction=False) as pipe:
            for name, _ in batch:
                pipe.hgetall(keys.record(kind, name.decode()))
            found = pipe.execute()
        yield from (fields_of(kind, fields) for fields in found if fields)
        above = f"({int(batch[-1][1])}"


def fields_of(kind: keys.Kind, fields: dict[bytes, bytes]) -> dict[str, str]:
    require_readable(fields[b"format"], kind)
    return {name.decode(): value.decode() for name, value in fields.items()}

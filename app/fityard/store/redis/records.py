"""Reading records, whatever their kind. One of a newer format is refused."""

from collections.abc import Iterator
from typing import cast, get_args

from fityard.schemas.jobs import Kind as JobKind
from fityard.schemas.versions import require_readable
from fityard.store.redis import keys
from fityard.store.redis.clients import Redis

BATCH = 500


def document(redis: Redis, kind: keys.Kind, name: str) -> bytes | None:
    """Return a record's JSON, or None if there is no such record."""
    reply = redis.hmget(keys.record(kind, name), "format", "doc")
    fields = readable(kind, reply)
    return fields[0] if fields else None


def readable(kind: keys.Kind, reply: list[bytes | None]) -> list[bytes] | None:
    """Check the reply to an HMGET of a record's `format` and further fields, and return those.

    None means that there is no such record. One that exists has all its fields, since they are
    written together.
    """
    version, *fields = reply
    if version is None:
        return None
    require_readable(version, kind)
    return cast(list[bytes], fields)


def every(redis: Redis, kind: keys.Kind) -> Iterator[dict[str, str]]:
    """Yield the fields of each record, oldest first. Records may come and go meanwhile."""
    for index in indexes_of(kind):
        yield from _indexed(redis, kind, index)


def indexes_of(kind: keys.Kind) -> list[str]:
    """Name the indexes that together hold all records of a kind. Each kind of job has its own."""
    return list(map(keys.all_jobs, get_args(JobKind))) if kind == "job" else [keys.index(kind)]


def _indexed(redis: Redis, kind: keys.Kind, index: str) -> Iterator[dict[str, str]]:
    above = "-inf"
    while batch := redis.zrangebyscore(index, above, "+inf", 0, BATCH, withscores=True):
        with redis.pipeline(transaction=False) as pipe:
            for name, _ in batch:
                pipe.hgetall(keys.record(kind, name.decode()))
            found = pipe.execute()
        yield from (fields_of(kind, fields) for fields in found if fields)
        above = f"({int(batch[-1][1])}"


def fields_of(kind: keys.Kind, fields: dict[bytes, bytes]) -> dict[str, str]:
    """Return a record's hash as text, after checking its format."""
    require_readable(fields[b"format"], kind)
    return {name.decode(): value.decode() for name, value in fields.items()}

"""Reads for pollers: asynchronous, and of ready-made JSON, so that they cost little."""

from collections.abc import Callable
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

from pydantic_core import from_json

from fityard.errors import NotFound
from fityard.schemas.access import Caller
from fityard.schemas.jobs import FINAL_STATES, Kind
from fityard.store.jobs.changes import cursor_from
from fityard.store.jobs.positions import Positions
from fityard.store.redis import keys
from fityard.store.redis.connection import connect_async
from fityard.store.redis.records import readable
from fityard.store.redis.wakeups import ANY_JOB, Wakeups, end_of

Facets = list[tuple[str, str]]
# One command for a page: a pipeline of as many costs several times more in the client.
DOCUMENTS = f"""
local documents = {{}}
local queued = {{}}
for i = 2, #ARGV do
  local fields = redis.call('HMGET', ARGV[1] .. ARGV[i], 'doc', '{keys.JOB_PLACE}')
  documents[i - 1] = fields[1]
  if fields[2] and fields[2] ~= '' then queued[#queued + 1] = {{i - 2, fields[2]}} end
end
return {{documents, queued}}
"""


class JobDocument(NamedTuple):
    """A job or a sweep as JSON, and whether it is in a final state."""

    json: bytes
    finished: bool


class Documents(NamedTuple):
    """A page of JSON documents, and the cursor of the next page if there is one."""

    items: list[bytes]
    next: str | None
    total: int | None = None


class Feed:
    """Reads jobs, histories and lists on the API's event loop, and waits for changes."""

    def __init__(self, url: str) -> None:
        self._redis = connect_async(url)
        self.wakeups = Wakeups(self._redis)
        self._fetch = self._redis.register_script(DOCUMENTS)
        self._positions = Positions(self._redis)

    async def job(self, name: str, wait: float = 0) -> JobDocument:
        """Return a job, after waiting up to `wait` seconds for it to finish."""
        return await self._awaited("job", name, wait)

    async def sweep(self, name: str, wait: float = 0) -> JobDocument:
        """Return a sweep, after waiting up to `wait` seconds for it to finish."""
        return await self._awaited("sweep", name, wait)

    async def _awaited(self, kind: keys.Kind, name: str, wait: float) -> JobDocument:
        read = partial(self._document, kind, name)
        if not wait:
            return await read()
        async with aclosing(self.wakeups.ticks(end_of(name), wait)) as ticks:
            async for woken in ticks:
                job = await (self.wakeups.together(name, read) if woken else read())
                if job.finished:
                    break
        return job

    async def changes(
        self, cursor: str, facets: Facets, limit: int, wait: float, kind: Kind = "train"
    ) -> Documents:
        """Return the jobs that changed since `cursor`, waiting up to `wait` seconds for one."""
        async with aclosing(self.wakeups.ticks(ANY_JOB, wait)) as ticks:
            async for woken in ticks:
                read = partial(self._changes, cursor, facets, limit, kind)
                key = (cursor, limit, kind, *facets)
                page = await (self.wakeups.together(key, read) if woken else read())
                if page.items:
                    break
                cursor = str(page.next)
        return page

    async def _changes(self, text: str, facets: Facets, limit: int, kind: Kind) -> Documents:
        items: list[bytes] = []
        head, changes, _ = keys.feed(kind)
        while True:
            cursor = cursor_from(text, await self._redis.hgetall(head))
            async with self._redis.pipeline() as pipe:
                pipe.zrangebyscore(changes, f"({cursor.seen}", "+inf", 0, limit, withscores=True)
                pipe.hgetall(head)
                changed, feed = await pipe.execute()
            cursor = cursor_from(str(cursor), feed)  # a deletion may have been forgotten meanwhile
            names = [name for name, _ in changed]
            wanted = {
                name
                for name, _ in await self._having(changed, [keys.index("job", *f) for f in facets])
            }
            for (name, number), doc in zip(
                changed, await self.documents("job", names), strict=True
            ):
                if doc is not None and name in wanted:
                    items.append(doc)
                elif doc is None and number > cursor.joined:
                    items.append(b'{"id":"%b","deleted":true}' % name)
            text = str(cursor._replace(seen=int(changed[-1][1])) if changed else cursor)
            if items or len(changed) < limit:
                return Documents(items, text)

    async def documents(self, kind: keys.Kind, names: list[bytes]) -> list[bytes | None]:
        """Return the JSON of some records, with None for each that is gone."""
        if not names:
            return []
        docs, queued = await self._fetch([], [keys.record(kind, ""), *names])
        if queued:
            placed = await self._positions.added_to({place: docs[at] for at, place in queued})
            for at, place in queued:
                docs[at] = placed[place]
        return list(docs)

    async def _having(
        self, found: list[tuple[bytes, float]], indexes: list[str]
    ) -> list[tuple[bytes, float]]:
        """Keep those of `found` that are in every one of `indexes`."""
        for index in indexes:
            scores = await self._redis.zmscore(index, [name for name, _ in found]) if found else []
            found = [item for item, score in zip(found, scores, strict=True) if score]
        return found

    async def _document(self, kind: keys.Kind, name: str) -> JobDocument:
        key = keys.record(kind, name)
        reply = await self._redis.hmget(key, "format", "doc", "state", keys.JOB_PLACE)
        fields = readable(kind, reply)
        if fields is None:
            raise NotFound(kind, name)
        doc, state, place = fields
        if place:
            doc = (await self._positions.added_to({place: doc}))[place]
        return JobDocument(doc, state.decode() in FINAL_STATES)

    async def history(self, name: str, after: int | None, limit: int) -> Documents:
        """Return up to `limit` entries of a job's history, from the step after `after`."""
        await self._document("job", name)
        first = "-" if after is None else f"{after + 1}-0"
        entries = await self._redis.xrange(keys.history(name), first, "+", limit + 1)
        cursor = entries[limit - 1][0].decode().partition("-")[0] if len(entries) > limit else None
        return Documents([fields[b"doc"] for _, fields in entries[:limit]], cursor)

    async def page(
        self,
        kind: keys.Kind,
        facets: Facets,
        after: int | None,
        limit: int,
        job_kind: Kind = "train",
        wanted: Callable[[bytes], bool] | None = None,
    ) -> Documents:
        """List the records that have every one of `facets`, newest first.

        `wanted` is a further test of each one's id.
        """
        indexes = [keys.index(kind, *facet) for facet in facets]
        if kind == "job" or not indexes:  # a facet's index holds the jobs of every kind
            indexes.append(keys.all_jobs(job_kind) if kind == "job" else keys.index(kind))
        if len(indexes) > 1:
            sizes = {index: await self._redis.zcard(index) for index in indexes}
            indexes.sort(key=sizes.__getitem__)
        found = await self._intersect(indexes, after, limit + 1, wanted)
        docs = await self.documents(kind, [name for name, _ in found[:limit]])
        cursor = str(int(found[limit - 1][1])) if len(found) > limit else None
        return Documents([doc for doc in docs if doc is not None], cursor)

    async def _intersect(
        self,
        indexes: list[str],
        after: int | None,
        count: int,
        wanted: Callable[[bytes], bool] | None,
    ) -> list[tuple[bytes, float]]:
        found: list[tuple[bytes, float]] = []
        below = "+inf" if after is None else f"({after}"
        size = count  # which is enough if the other indexes rule out none
        while len(found) < count:
            batch = await self._redis.zrevrangebyscore(
                indexes[0], below, "-inf", 0, size, withscores=True
            )
            kept = batch if wanted is None else [item for item in batch if wanted(item[0])]
            found += await self._having(kept, indexes[1:])
            if len(batch) < size:
                break
            below, size = f"({int(batch[-1][1])}", max(count, 1000)
        return found

    async def aliases_by_model(self) -> dict[str, list[str]]:
        """Return the names of the aliases of each model that has any, the oldest first."""
        names = await self._redis.zrange(keys.index("alias"), 0, -1)
        by_model: dict[str, list[str]] = {}
        for alias in map(from_json, filter(None, await self.documents("alias", names))):
            by_model.setdefault(alias["model"], []).append(alias["name"])
        return by_model

    async def caller(self, digest: str) -> Caller | None:
        """Return the key whose token or cookie has this hash, if there is one."""
        (found,) = await self._redis.hmget(keys.KEY_DIGESTS, digest)
        return None if found is None else Caller.model_validate_json(found)

    async def close(self) -> None:
        """Close the connections to Redis."""
        await self._redis.aclose()

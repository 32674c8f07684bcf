"""What makes a poll cheap: ETags, and events in place of polls."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from hashlib import sha1
from typing import Any

from fastapi import Request, Response
from pydantic_core import from_json

from fityard.errors import NotFound, Overloaded
from fityard.store.jobs.feed import Feed
from fityard.store.redis.connection import OUTAGES

MAX_HISTORY = 10_000
PLAIN_QUERY = rb"(wait=[0-9]{1,4}(\.[0-9]+)?)?"  # as our clients poll, and within the longest wait
NOT_MODIFIED: dict[int | str, dict[str, Any]] = {
    304: {"description": "It still has the ETag of If-None-Match."}
}


def conditional(request: Request, body: bytes) -> Response:
    """Answer with a JSON `body` and its ETag, or with 304 if the client has it already."""
    tag = f'"{sha1(body, usedforsecurity=False).hexdigest()[:20]}"'
    headers = {"ETag": tag, "Cache-Control": "no-cache"}
    held = request.headers.get("if-none-match")
    if held and (tag in held or held.strip() == "*"):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type="application/json")


async def plain_poll(request: Request) -> Response:
    """Give a job, for a request whose query is a PLAIN_QUERY."""
    wait = float(request.scope["query_string"].removeprefix(b"wait=") or 0)
    job = await request.app.state.context.feed.job(request.path_params["id"], wait)
    return conditional(request, job.json)


async def events(feed: Feed, name: str, after: int | None) -> AsyncIterator[bytes]:
    """Yield a job's steps past `after` as server-sent events, and then the event `end`.

    If the stream breaks off before `end`, the client reconnects and misses nothing.
    """
    with suppress(NotFound, Overloaded, *OUTAGES):
        async with aclosing(feed.wakeups.ticks(name, float("inf"))) as ticks:
            async for _ in ticks:
                job = await feed.job(name)  # first, so that a finished job's history is whole
                entries = (await feed.history(name, after, MAX_HISTORY)).items
                steps = [from_json(entry)["step"] for entry in entries]
                after = steps[-1] if steps else after
                lines = (
                    b"id: %d\ndata: %b\n\n" % pair for pair in zip(steps, entries, strict=True)
                )
                yield b"".join(lines) or b": waiting\n\n"
                if job.finished:
                    yield b"event: end\ndata: %b\n\n" % job.json
                    return

"""Downloads that a client can cache and resume: ETags, ranges and HEAD.

A route is declared with `downloadable`, and returns what `download` gives.
"""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool
from starlette.types import Message, Receive, Scope, Send

from fityard.api.openapi import BINARY
from fityard.api.polling import NOT_MODIFIED
from fityard.api.problems import documented, problem

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


def downloadable(
    router: APIRouter, path: str, content: dict[str, Any], *errors: int
) -> Callable[[Endpoint], Endpoint]:
    """Declare a route for GET and HEAD. `content` has the schema of each of its media types."""
    whole = {media_type: {"schema": schema} for media_type, schema in content.items()}
    parts = {media_type: {"schema": BINARY} for media_type in (*content, "multipart/byteranges")}
    responses: dict[int | str, dict[str, Any]] = {
        200: {"content": whole},
        206: {"description": "The bytes that `Range` asks for.", "content": parts},
    }
    responses |= NOT_MODIFIED | documented(416, *errors)

    def declare(endpoint: Endpoint) -> Endpoint:
        router.get(path, response_class=Response, responses=responses)(endpoint)
        router.head(path, include_in_schema=False)(endpoint)
        return endpoint

    return declare


def not_modified(request: Request, etag: str) -> Response | None:
    """Return a 304 if the client has this version already, so that it need not be made."""
    headers = _cache_headers(etag)
    held = request.headers.get("if-none-match", "")
    if headers["ETag"] in held or held.strip() == "*":
        return Response(status_code=304, headers=headers)
    return None


def download(
    request: Request, content: bytes | Path, etag: str, media_type: str, filename: str
) -> Response:
    """Answer with `content`, or with the part of it that the request asks for.

    `etag` is a token in ASCII, with or without its quotes. It must change whenever the bytes do.
    """
    return not_modified(request, etag) or Download(content, etag, media_type, filename)


def _cache_headers(etag: str) -> dict[str, str]:
    # An alias may name another model by the next request, so a cache must ask each time.
    return {"ETag": '"' + etag.strip('"') + '"', "Cache-Control": "no-cache"}


class Download(FileResponse):
    """A FileResponse that also takes bytes, and refuses a range as this API refuses anything.

    `held` keeps a path in place, and is closed once the answer is sent.
    """

    chunk_size = 1 << 20  # each chunk is a visit to a thread

    def __init__(
        self,
        content: bytes | Path,
        etag: str,
        media_type: str,
        filename: str,
        held: ExitStack | None = None,
    ) -> None:
        path = content if isinstance(content, Path) else ""
        headers = _cache_headers(etag)
        super().__init__(path, headers=headers, media_type=media_type, filename=filename)
        self._content, self._held = content, held or ExitStack()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._held:
            await self._send(scope, receive, send)

    async def _send(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not any(name == b"range" for name, _ in scope["headers"]):
            await self._send_whole(scope, receive, send)
            return
        with ExitStack() as files:
            if isinstance(self._content, bytes):  # Starlette takes ranges only from a file
                file = files.enter_context(NamedTemporaryFile())
                await run_in_threadpool(file.write, self._content)
                file.flush()
                self.path = file.name
            refusal = await self._send_range(scope, receive, send)
        if refusal == 416:
            size = self.headers["content-length"]
            detail = f"Range: It starts beyond the {size} bytes that there are. Ask for fewer."
            reply = problem(416, "bad_range", detail, {"Content-Range": f"bytes */{size}"})
            await reply(scope, receive, send)
        elif refusal:  # HTTP lets a server ignore a range that it cannot read
            others = [header for header in scope["headers"] if header[0] != b"range"]
            await self._send_whole({**scope, "headers": others}, receive, send)

    async def _send_whole(self, scope: Scope, receive: Receive, send: Send) -> None:
        if isinstance(self._content, Path):
            await super().__call__(scope, receive, send)
        else:  # this needs no room on the disk
            await Response(self._content, headers=self.headers)(scope, receive, send)

    async def _send_range(self, scope: Scope, receive: Receive, send: Send) -> int | None:
        """Let Starlette answer. If it refuses, send nothing and return its status."""
        refusal = None

        async def unless_refused(message: Message) -> None:
            nonlocal refusal
            if message.get("status", 200) >= 400:
                refusal = message["status"]
            if refusal is None:
                await send(message)

        await super().__call__(scope, receive, unless_refused)
        return refusal

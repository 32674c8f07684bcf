"""Request bodies: JSON, raw bytes and multipart. Files go to the disk as they arrive."""

import asyncio
import hashlib
import json
import re
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any

from fastapi import Request
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.types import Message

from fityard.errors import BadInput, TimedOut, TooLarge, quoted, suggestion
from fityard.schemas.base import Checked, checked
from fityard.schemas.datasets import ReadOptions
from fityard.services.datasets import Upload

MAX_JSON_BYTES, LONG_JSON_BYTES = 64 << 20, 4 << 20
SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
WRITE_BYTES, CHECKED_BYTES = 4 << 20, 1 << 20


def is_multipart(request: Request) -> bool:
    """Say whether the body is a form with parts, as `curl -F` sends."""
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


def _limited(request: Request, limit: int, remedy: str, to_disk: bool = False) -> Request:
    """Return the request with a body that is cut off if it is too large, or stalls.

    Starlette's own limit answers in plain text, and knows no remedy.
    """
    context = request.app.state.context
    refusal = TooLarge("too_large", f"The body is over the limit of {limit} bytes. {remedy}")
    if (announced := int(request.headers.get("content-length", 0))) > limit:
        raise refusal
    if to_disk and announced > WRITE_BYTES:
        context.store.folder.require_room(announced)
    stall_seconds = context.settings.stall_seconds
    received = 0

    async def receive() -> Message:
        nonlocal received
        try:
            async with asyncio.timeout(stall_seconds):
                message = await request.receive()
        except TimeoutError:
            detail = f"No more of the body came for {stall_seconds:g} s. Send it again."
            raise TimedOut("upload_stalled", detail) from None
        before = received
        received += len(message.get("body", b""))
        if received > limit:
            raise refusal
        # Its length may be unknown, and other uploads may have taken the room meanwhile.
        if to_disk and received // CHECKED_BYTES > before // CHECKED_BYTES:
            context.store.folder.require_room(WRITE_BYTES)
        return message

    return Request(request.scope, receive)


def _upload_request(request: Request) -> Request:
    limit = request.app.state.context.settings.max_upload_bytes
    remedy = "Compress it, or raise FITYARD_MAX_UPLOAD_BYTES."
    return _limited(request, limit, remedy, to_disk=True)


def _in_batches(request: Request) -> Request:
    """Return the request with a body in fewer pieces. Starlette visits a thread to write each."""

    async def receive() -> Message:
        pieces, size = [], 0
        while True:
            message = await request.receive()
            pieces.append(message.get("body", b""))
            size += len(pieces[-1])
            if size >= CHECKED_BYTES or not message.get("more_body"):
                return {**message, "body": b"".join(pieces)}

    return Request(request.scope, receive)


def _parsed(text: bytes | str) -> Any:
    """Parse JSON, in a way that lets other requests run meanwhile if it is long.

    pydantic's parser holds the GIL from start to end, about a second for the largest body. Python's
    is slower, but lets other threads run at each call of a hook. It would let half a surrogate pair
    pass, so such escapes stay with pydantic's, as does the wording of errors.
    """
    if isinstance(text, bytes) and len(text) > LONG_JSON_BYTES and not SURROGATE.search(text):
        with suppress(ValueError, RecursionError):
            return json.loads(
                text.decode(),
                parse_float=lambda digits: float(digits),
                parse_int=lambda digits: int(digits),
                parse_constant=int,  # which refuses NaN and Infinity
                object_hook=lambda members: members,
            )
    return from_json(text, allow_inf_nan=False)


def parse_json(text: bytes | str, kind: type[Checked], place: str = "The body") -> Checked:
    """Parse and validate a JSON object as a `kind`. Errors call it by `place`."""
    try:
        data = _parsed(text)
    except ValueError as error:
        detail = f"{place} is not valid JSON: {error}. Check its quoting; NaN is not allowed."
        raise BadInput("invalid_json", detail) from None
    if not isinstance(data, dict):
        raise BadInput("invalid_json", f"{place} must be a JSON object. See /docs for its fields.")
    return checked(kind, data)


async def json_body(
    request: Request, kind: type[Checked], options: ReadOptions | None = None
) -> Checked:
    """Read the body as JSON whatever its Content-Type, since `curl -d` sends another.

    `options` for reading a file are refused if any is set, since there is no file.
    """
    if options and (given := options.model_dump(exclude_none=True)):
        raise BadInput(
            "invalid_field",
            f"query.{next(iter(given))}: It says how to read a file, and this request has no "
            "part `file`. Leave it out.",
        )
    body = await _limited(request, MAX_JSON_BYTES, "Send the data as a file.").body()
    if len(body) > 1 << 16:
        return await run_in_threadpool(parse_json, body, kind)
    return parse_json(body, kind)


@asynccontextmanager
async def raw_upload(request: Request, options: ReadOptions) -> AsyncIterator[Upload]:
    """Yield the body once it is whole and has its turn to be read.

    A batch is hashed on one thread and written on another, while the next one arrives.
    """
    context = request.app.state.context
    loop = asyncio.get_running_loop()
    digest = hashlib.sha256()

    def update(pieces: list[bytes]) -> None:
        for piece in pieces:
            digest.update(piece)

    with context.store.folder.incoming() as file, ThreadPoolExecutor(2) as threads:

        async def keep(pieces: list[bytes]) -> None:
            steps = update, file.writelines
            await asyncio.gather(*(loop.run_in_executor(threads, step, pieces) for step in steps))

        pending: list[bytes] = []
        size = 0
        keeping = asyncio.create_task(asyncio.sleep(0))
        try:
            async for piece in _upload_request(request).stream():
                pending.append(piece)
                size += len(piece)
                if size >= WRITE_BYTES:
                    await keeping
                    keeping = asyncio.create_task(keep(pending))
                    pending = []
                    size = 0
        finally:
            await keeping
        await keep(pending)
        async with context.concurrency.for_size(file.tell()):
            yield Upload(file, options, sha256=digest.hexdigest())


class Parts:
    """The parts of a multipart body, with the query's options for reading its files."""

    def __init__(self, form: FormData, options: ReadOptions) -> None:
        self._form, self._options = form, options

    def file(self, part: str) -> Upload | None:
        """Return a part as an upload, or None if it is absent. `file` brings its vocabulary."""
        value = self._form.get(part)
        if value is None:
            if part == "file" and "vocabulary" in self._form:
                raise BadInput(
                    "invalid_part",
                    "The part `vocabulary` names the ids of the part `file`, which is missing. "
                    "Send both together.",
                )
            return None
        if not isinstance(value, UploadFile):
            raise BadInput(
                "invalid_part", f"The part `{part}` is text, not a file. In curl: -F {part}=@PATH."
            )
        name = (self._options.name if part == "file" else None) or value.filename
        options = self._options.model_copy(update={"name": name and name[-255:]})
        return Upload(value.file, options, self.file("vocabulary") if part == "file" else None)

    def required_file(self) -> Upload:
        """Return the part `file`, or refuse the request."""
        if upload := self.file("file"):
            return upload
        raise BadInput("invalid_part", "The part `file` is missing. In curl: -F file=@PATH.")

    async def json(self, part: str, kind: type[Checked]) -> Checked:
        """Parse a required part as a `kind`, whether it was sent as a field or as a file."""
        value = self._form.get(part)
        if value is None:
            detail = f"The part `{part}` is missing. In curl: -F '{part}={{…}}'."
            raise BadInput("invalid_part", detail)
        text = await value.read(MAX_JSON_BYTES) if isinstance(value, UploadFile) else value
        return parse_json(text, kind, f"The part `{part}`")


@asynccontextmanager
async def multipart(request: Request, options: ReadOptions, *known: str) -> AsyncIterator[Parts]:
    """Yield the parts once they are whole and have their turn. Only the `known` may occur."""
    try:
        form = await _in_batches(_upload_request(request)).form(
            max_files=8, max_fields=8, max_part_size=MAX_JSON_BYTES
        )
    except HTTPException as error:
        detail = f"The multipart body is malformed: {error.detail} Let the client build it."
        raise BadInput("invalid_part", detail) from None
    try:
        for name in form:
            if name not in known:
                detail = f"Unknown part {quoted(name)}. {suggestion(name, known)}"
                raise BadInput("invalid_part", detail)
            if len(form.getlist(name)) > 1:
                raise BadInput("invalid_part", f"The part `{name}` comes twice. Send it once.")
        size = sum(part.size or 0 for part in form.values() if isinstance(part, UploadFile))
        async with request.app.state.context.concurrency.for_size(size):
            yield Parts(form, options)
    finally:
        await form.close()

"""An id for each request, in its answer and in all that it logs."""

import logging
import re
import time
from random import getrandbits

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fityard.logs import owner, request_id

HEADER = b"x-request-id"
USABLE = re.compile(rb"[\w.:-]{1,100}")
log = logging.getLogger(__name__)


class RequestLog:
    """Middleware that gives each request an id and logs its answer.

    Reads that succeed are logged only at the level debug, since dashboards poll.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = next((value for name, value in scope["headers"] if name == HEADER), b"")
        ours = given if USABLE.fullmatch(given) else b"%016x" % getrandbits(64)
        request_id.set(ours.decode())
        owner.set(None)  # a connection may hand on the context of its last request
        started = time.perf_counter()

        async def logged(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (HEADER, ours)]
                _log(scope, message["status"], time.perf_counter() - started)
            await send(message)

        return await self._app(scope, receive, logged)


def _log(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"]
    quiet = method in ("GET", "HEAD", "OPTIONS") and (status < 400 or scope["path"] == "/readyz")
    level = logging.DEBUG if quiet else logging.INFO
    if log.isEnabledFor(level):
        # As it was sent, so without line breaks; and without the query, where a token may stray.
        path = scope["raw_path"][:200].decode("latin-1")
        fields = {"action": "request", "method": method, "path": path, "status": status}
        by = f" by {owner.get()}" if owner.get() else ""
        fields["seconds"] = round(seconds, 4)
        log.log(level, "%s %s %d%s", method, path, status, by, extra=fields)

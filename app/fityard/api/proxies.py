"""What a reverse proxy changes: the path under which we are served, and the browser's origin."""

import re
from urllib.parse import urlsplit

from fastapi import Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PREFIX = re.compile(r"(/[\w.~%@+-]+)+", re.ASCII)


def path_prefix(scope: Scope) -> str:
    """Return the path that a proxy took off the request, as in `/fityard`, or nothing."""
    given = Headers(scope=scope).get("x-forwarded-prefix", "").rstrip("/")
    return given if PREFIX.fullmatch(given) else ""


def is_own_origin(request: Request, origin: str) -> bool:
    """Tell whether the page that sent a request is one of ours.

    A proxy may rewrite `Host`, or drop its port. A page of another origin can set neither of the
    other two headers: a browser forbids the one, and asks our leave for the other.
    """
    headers = request.headers
    hosts = (headers.get("host"), headers.get("x-forwarded-host"))
    return origin.partition("://")[2] in hosts or headers.get("sec-fetch-site") == "same-origin"


class PrefixedLocations:
    """Makes each `Location` a path under the proxy's prefix.

    A redirect would otherwise name the scheme, host and port by which the proxy reaches us.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def prefixed(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if location := headers.get("location"):
                    path = urlsplit(location)._replace(scheme="", netloc="").geturl()
                    headers["location"] = path_prefix(scope) + path
            await send(message)

        await self._app(scope, receive, prefixed)

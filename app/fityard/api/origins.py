"""Keeping other sites' pages, in a user's browser, away from a service that has no token."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from fityard.api.problems import problem
from fityard.api.proxies import is_own_origin
from fityard.errors import quoted
from fityard.settings import Settings, listed


class OriginGuard:
    """Middleware against DNS rebinding, by the Host, and cross-site requests, by the Origin."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._any_address = settings.allow_anonymous
        self._hosts = {"localhost", *listed(settings.allowed_hosts.lower())}
        self._origins = set(settings.origins)
        self._last_good_host = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        if (host := headers.get("host", "")) != self._last_good_host:
            if not self._is_ours(host):
                detail = (
                    f"Host: {quoted(host)} is not a name of this service. Set FITYARD_TOKEN, or "
                    "list the name in FITYARD_ALLOWED_HOSTS."
                )
                return problem(403, "foreign_host", detail)
            self._last_good_host = host
        origin = headers.get("origin")
        if origin is None and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            if request.method == "GET" and headers.get("sec-fetch-dest") == "document":
                return None  # the user followed a link, and the other page sees nothing
            origin = "/".join(headers.get("referer", "null").split("/")[:3])
        if origin is None or is_own_origin(request, origin) or self._origins & {origin, "*"}:
            return None
        detail = (
            f"Origin: Pages of {quoted(origin)} may not call this service. "
            "List them in FITYARD_CORS_ORIGINS."
        )
        return problem(403, "foreign_origin", detail)

    def _is_ours(self, host: str) -> bool:
        """Say whether a Host is one of our names or addresses.

        Another site can point a name of its own at us, but cannot pose as an address.
        """
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in self._hosts or name.endswith(".localhost"):
                return True
            return ip_address(name).is_loopback or self._any_address
        except ValueError:
            return False

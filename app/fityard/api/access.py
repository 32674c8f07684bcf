"""The guard that asks every request for a token, and the routes of a browser's session."""

import time
from contextlib import suppress
from typing import Annotated, Any

import redis
from fastapi import APIRouter, Depends, Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fityard import logs
from fityard.api import roles
from fityard.api.callers import COOKIE, TRUST_SECONDS, Callers, bearer_token
from fityard.api.context import App
from fityard.api.problems import documented, problem, reply_to
from fityard.api.proxies import path_prefix
from fityard.errors import Unauthorized
from fityard.schemas.access import ADMIN, AS_ADMIN, READER, Caller, Session
from fityard.settings import Settings
from fityard.store.api_keys import cookie_for

OPEN_PATHS = {"/", "/docs", "/openapi.json", "/healthz", "/readyz"}
NO_TOKEN = "unauthorized", "A valid token is needed. Send it as `Authorization: Bearer TOKEN`."
router = APIRouter(tags=["access"])


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope.get("caller", AS_ADMIN)  # there is none without a token
    return caller


Who = Annotated[Caller, Depends(_caller)]


def moved_by(caller: Caller, settings: Settings) -> str:
    """Return the `by` of a move of an alias."""
    if caller.name != ADMIN:
        return caller.name
    return "write" if settings.token else "anonymous"


class TokenGuard:
    """Middleware that refuses a request without a token for what it asks.

    It stands before all routes, so that none can forget the check. Only OPEN_PATHS, static files
    and signing in or out need no token.
    """

    def __init__(self, app: ASGIApp, callers: Callers) -> None:
        self._app, self._callers = app, callers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or _is_open(scope["method"], scope["path"]):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            caller = await self._callers.of(request)
        except redis.RedisError as error:
            return await (await reply_to(request, error))(scope, receive, send)
        if caller is None:
            return await problem(401, *NO_TOKEN)(scope, receive, send)
        scope["caller"] = caller
        logs.owner.set(caller.name)
        if objection := roles.objection(caller, scope["method"], scope["path"]):
            return await problem(403, "forbidden", objection)(scope, receive, send)
        if scope["method"] == "GET":
            send = self._until_revoked(request, send)
        return await self._app(scope, receive, send)

    def _until_revoked(self, request: Request, send: Send) -> Send:
        """Wrap `send`, so that a long poll or a stream of events does not outlast its key."""
        trusted_until, revoked = time.monotonic() + TRUST_SECONDS, False
        is_stream = request.scope["path"].endswith("/events")

        async def guarded(message: Message) -> None:
            nonlocal revoked
            if revoked:
                return
            is_start = message["type"] == "http.response.start"
            if (is_start or is_stream) and time.monotonic() > trusted_until:
                with suppress(redis.RedisError):
                    revoked = await self._callers.of(request) is None
            if not revoked:
                await send(message)
            elif is_start:
                await problem(401, *NO_TOKEN)(request.scope, request.receive, send)
            else:
                await send({"type": "http.response.body"})

        return guarded


def _is_open(method: str, path: str) -> bool:
    signs = path == "/session" and method != "GET"
    return signs or path in OPEN_PATHS or path.startswith("/static/")


def _cookie_options(request: Request) -> dict[str, Any]:
    path, secure = path_prefix(request.scope) or "/", request.url.scheme == "https"
    return {"path": path, "httponly": True, "samesite": "strict", "secure": secure}


@router.post("/session", responses=documented(401), response_model_exclude_unset=True)
async def open_session(request: Request, response: Response, app: App) -> Session:
    """Trade the bearer token for a cookie, which a browser then sends in its place."""
    if not app.settings.token:
        return Session(role="write")
    token = bearer_token(request)
    if (caller := await app.callers.of_token(token)) is None:
        raise Unauthorized(*NO_TOKEN)
    logs.owner.set(caller.name)
    response.set_cookie(COOKIE, cookie_for(token), **_cookie_options(request))
    if caller.name in (ADMIN, READER):
        return Session(role="write" if caller.name == ADMIN else "read")
    return Session(name=caller.name, role=caller.role)


@router.get("/session")
async def get_session(app: App, caller: Who) -> Session:
    """Give the caller's name and role. Without a token, every caller is the admin."""
    return Session(name=caller.name, role=caller.role, anonymous=not app.settings.token)


@router.delete("/session", status_code=204)
async def close_session(request: Request, response: Response) -> None:
    """Sign a browser out, by removing its cookie."""
    response.delete_cookie(COOKIE, **_cookie_options(request))

"""Tokens, and the cookie that stands for one in a browser."""

import hmac
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, SecretStr
from starlette.types import ASGIApp, Receive, Scope, Send

from fityard.api.context import App
from fityard.api.problems import documented, problem
from fityard.api.proxies import is_own_origin, path_prefix
from fityard.errors import Unauthorized
from fityard.settings import Settings

COOKIE = "fityard_session"
OPEN_PATHS = {"/", "/docs", "/openapi.json", "/healthz", "/readyz", "/session"}
USES_A_MODEL = "/predict", "/evaluate"  # these change nothing, although they are posted
Role = Literal["write", "read"]
NO_TOKEN = "unauthorized", "A valid token is needed. Send it as `Authorization: Bearer TOKEN`."
router = APIRouter(tags=["service"])


class Session(BaseModel):
    """What the caller's token allows: to `read`, or also to `write`."""

    role: Role


def _tokens(settings: Settings) -> dict[Role, bytes]:
    given: dict[Role, SecretStr | None] = {"write": settings.token, "read": settings.read_token}
    return {role: token.get_secret_value().encode() for role, token in given.items() if token}


def caller(settings: Settings) -> str:
    """Say who has made a change. Of the tokens, only the one with the role `write` can."""
    return "write" if _tokens(settings) else "anonymous"


def _cookie_for(token: bytes) -> str:
    """Derive the cookie from a token, so that it needs no storage and does not reveal it."""
    return hmac.new(token, b"fityard session", "sha256").hexdigest()


def _bearer_role(request: Request, tokens: dict[Role, bytes]) -> Role | None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    offered = given.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
    return next((r for r, token in tokens.items() if hmac.compare_digest(offered, token)), None)


def _cookie_role(request: Request, tokens: dict[Role, bytes]) -> Role | None:
    # SameSite lets pages on other ports of this host send the cookie too.
    origin = request.headers.get("origin")
    if origin is not None and not is_own_origin(request, origin):
        return None
    offered = request.cookies.get(COOKIE, "").encode(errors="replace")
    cookies = ((role, _cookie_for(token).encode()) for role, token in tokens.items())
    return next((role for role, cookie in cookies if hmac.compare_digest(offered, cookie)), None)


class TokenGuard:
    """Middleware that refuses a request without a token for what it asks.

    It stands before all routes, so that none can forget the check. Only OPEN_PATHS and static files
    need no token.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._tokens = app, _tokens(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http"
        refusal = self._refusal(Request(scope), scope["path"]) if guarded else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: Request, path: str) -> Response | None:
        if path in OPEN_PATHS or path.startswith("/static/"):
            return None
        role = _bearer_role(request, self._tokens) or _cookie_role(request, self._tokens)
        if role is None:
            return problem(401, *NO_TOKEN)
        predicts = (
            request.method == "POST" and path.startswith("/models/") and path.endswith(USES_A_MODEL)
        )
        if role == "read" and request.method not in ("GET", "HEAD") and not predicts:
            return problem(
                403,
                "forbidden",
                "The read token may only read, predict and evaluate. Use the other.",
            )
        return None


@router.post("/session", responses=documented(401))
async def open_session(request: Request, response: Response, app: App) -> Session:
    """Trade the bearer token for a cookie, which a browser then sends in its place."""
    if not (tokens := _tokens(app.settings)):
        return Session(role="write")
    if (role := _bearer_role(request, tokens)) is None:
        raise Unauthorized(*NO_TOKEN)
    response.set_cookie(
        COOKIE,
        _cookie_for(tokens[role]),
        path=path_prefix(request.scope) or "/",
        httponly=True,
        samesite="strict",
        secure=request.url.scheme == "https",
    )
    return Session(role=role)

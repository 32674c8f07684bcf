"""The routes under /keys, which only an admin may call."""

import asyncio

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fityard.api.access import Who
from fityard.api.bodies import json_body
from fityard.api.callers import TRUST_SECONDS
from fityard.api.context import App
from fityard.api.openapi import json_only
from fityard.api.problems import documented
from fityard.api.queries import After, Limit, page_response
from fityard.errors import Conflict
from fityard.schemas.access import KeyInfo, KeyRequest, NewKey
from fityard.schemas.base import Page

router = APIRouter(tags=["access"])


@router.post(
    "/keys", status_code=201, responses=documented(413), openapi_extra=json_only(KeyRequest)
)
async def create_key(request: Request, response: Response, app: App, caller: Who) -> NewKey:
    """Make a key. Only this answer has its token."""
    spec = await json_body(request, KeyRequest)
    if not app.settings.token:
        detail = "This service asks for no token, so a key would limit nobody. Set FITYARD_TOKEN."
        raise Conflict("no_token", detail)
    response.headers["Cache-Control"] = "no-store"
    return await run_in_threadpool(app.store.keys.create, spec, caller.name)


@router.get("/keys", response_model=Page[KeyInfo])
async def list_keys(app: App, limit: Limit = 50, after: After = None) -> Response:
    """List the keys, newest first."""
    return page_response(await app.feed.page("key", [], after, limit))


@router.delete("/keys/{name}", status_code=204, responses=documented(404))
async def revoke_key(name: str, app: App) -> None:
    """Revoke a key, with its browsers' sessions. Its things stay, and its jobs go on."""
    await run_in_threadpool(app.store.keys.revoke, name)
    await asyncio.sleep(TRUST_SECONDS)

"""The routes under /aliases: names such as `prod` that stand for a model and can be moved."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fityard.api.bodies import json_body
from fityard.api.context import App
from fityard.api.openapi import json_only
from fityard.api.problems import documented
from fityard.api.queries import After, Limit, page_response
from fityard.schemas.aliases import Alias, AliasName, AliasRequest
from fityard.schemas.base import Page

router = APIRouter(tags=["aliases"])


@router.get("/aliases", response_model=Page[Alias])
async def list_aliases(app: App, limit: Limit = 50, after: After = None) -> Response:
    """List the aliases, the latest to move first."""
    return page_response(await app.feed.page("alias", [], after, limit))


@router.get("/aliases/{name}", responses=documented(404))
def get_alias(name: str, app: App) -> Alias:
    """Say which model an alias names."""
    return app.store.aliases.get(name)


@router.put(
    "/aliases/{name}", responses=documented(404, 413), openapi_extra=json_only(AliasRequest)
)
async def set_alias(name: AliasName, request: Request, app: App) -> Alias:
    """Make or move an alias. It then serves wherever a model's id does."""
    spec = await json_body(request, AliasRequest)
    return await run_in_threadpool(app.models.set_alias, name, spec.model)


@router.delete("/aliases/{name}", status_code=204, responses=documented(404))
def delete_alias(name: str, app: App) -> None:
    """Delete an alias. Its model stays."""
    app.store.aliases.delete(name)

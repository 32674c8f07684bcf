"""The routes under /aliases: names such as `prod` that stand for a model and can be moved."""

from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from starlette.concurrency import run_in_threadpool

from fityard.api.access import Who, moved_by
from fityard.api.bodies import json_body
from fityard.api.context import App
from fityard.api.openapi import json_only
from fityard.api.problems import documented
from fityard.api.queries import After, Limit, page_response
from fityard.schemas.aliases import Alias, AliasMove, AliasName, AliasRequest
from fityard.schemas.base import Page

router = APIRouter(tags=["aliases"])
Key = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="With it, a retry does not go back again."),
]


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
async def set_alias(name: AliasName, request: Request, app: App, caller: Who) -> Alias:
    """Make or move an alias. It then serves wherever a model's id does.

    `warnings` says if the model is worse than the one before, or has another target.
    """
    spec = await json_body(request, AliasRequest)
    by = moved_by(caller, app.settings)
    return await run_in_threadpool(app.models.set_alias, name, spec.model, caller, by)


@router.get("/aliases/{name}/history", responses=documented(404))
def alias_history(name: str, app: App, limit: Limit = 50, after: After = None) -> Page[AliasMove]:
    """List an alias's latest moves, newest first, each with its model's metrics."""
    moves = [stored.move for stored in app.store.aliases.history(name)]
    if after is not None:
        moves = [move for move in moves if move.number < after]
    cursor = str(moves[limit - 1].number) if len(moves) > limit else None
    return Page(items=moves[:limit], next=cursor)


@router.post("/aliases/{name}/rollback", responses=documented(404, 409))
def roll_back_alias(name: str, app: App, caller: Who, idempotency_key: Key = None) -> Alias:
    """Move an alias back to the model before. Each further rollback goes back by one more."""
    return app.store.aliases.roll_back(
        name, caller, moved_by(caller, app.settings), idempotency_key
    )


@router.delete("/aliases/{name}", status_code=204, responses=documented(404))
def delete_alias(name: str, app: App, caller: Who) -> None:
    """Delete an alias and its history. Its models stay."""
    app.store.aliases.delete(name, caller)

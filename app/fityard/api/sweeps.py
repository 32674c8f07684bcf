"""The routes under /sweeps: tuning a job, following the search, and cancelling it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from fityard.api import polling
from fityard.api.access import Who
from fityard.api.bodies import is_multipart, json_body, multipart
from fityard.api.context import App
from fityard.api.fields import chosen_fields, narrowed
from fityard.api.job_lists import algorithm_or_auto
from fityard.api.jobs import Key, accepted
from fityard.api.openapi import BINARY, body_or_multipart, reference
from fityard.api.polling import NOT_MODIFIED
from fityard.api.problems import documented, rejection
from fityard.api.queries import (
    After,
    Labels,
    Limit,
    Options,
    OwnerName,
    Require,
    Wait,
    facets_of,
    page_json,
    seconds_to_wait,
)
from fityard.schemas.base import Page
from fityard.schemas.jobs import State
from fityard.schemas.sweeps import Sweep, SweepRequest

router = APIRouter(tags=["sweeps"])
Fields = Annotated[str | None, Query(description="Only these members, as in `id,state,trials`.")]
REJECTED = documented(409, schema="SweepRejection")


@router.post(
    "/sweeps",
    status_code=202,
    response_model=Sweep,
    responses={200: {"model": Sweep, "description": "The sweep has finished."}}
    | documented(404, 410, 413, 429, 507)
    | REJECTED,
    openapi_extra=body_or_multipart(
        "application/json",
        reference(SweepRequest),
        {"sweep": reference(SweepRequest)},
        file=BINARY,
        validation_file=BINARY,
        vocabulary=BINARY,
    ),
)
async def submit_sweep(
    request: Request,
    app: App,
    caller: Who,
    options: Options,
    wait: Wait = None,
    require: Require = None,
    idempotency_key: Key = None,
) -> Response:
    """Search for a job's best parameters or algorithm, and then run the winner as that job."""
    if is_multipart(request):
        known = "sweep", "file", "validation_file", "vocabulary"
        async with multipart(request, options, *known) as parts:
            spec = await parts.json("sweep", SweepRequest)
            files = parts.file("file"), parts.file("validation_file")
            sweep = await run_in_threadpool(
                app.sweeps.submit, spec, *files, idempotency_key, caller
            )
    else:
        spec = await json_body(request, SweepRequest, options)
        sweep = await run_in_threadpool(app.sweeps.submit, spec, key=idempotency_key, caller=caller)
    return await accepted(app, sweep, wait, require)


@router.get("/sweeps", response_model=Page[Sweep], responses=NOT_MODIFIED)
async def list_sweeps(
    request: Request,
    app: App,
    state: State | None = None,
    algorithm: str | None = None,
    label: Labels = None,
    owner: OwnerName = None,
    fields: Fields = None,
    limit: Limit = 50,
    after: After = None,
) -> Response:
    """List the sweeps, newest first. `GET /jobs?sweep=` lists the jobs of one."""
    names = chosen_fields(fields, Sweep, "sweep")
    facets = facets_of(label, algorithm=algorithm_or_auto(algorithm), state=state, owner=owner)
    page = await app.feed.page("sweep", facets, after, limit)
    items = [narrowed(item, names) for item in page.items]
    return polling.conditional(request, page_json(page._replace(items=items)))


@router.get(
    "/sweeps/{id}", response_model=Sweep, responses=NOT_MODIFIED | documented(404) | REJECTED
)
async def get_sweep(
    id: str,
    request: Request,
    app: App,
    wait: Wait = None,
    require: Require = None,
    fields: Fields = None,
) -> Response:
    """Give a sweep's state, its counts of trials, its leaderboard and at its end the winner."""
    names = chosen_fields(fields, Sweep, "sweep")
    document = (await app.feed.sweep(id, seconds_to_wait(wait, require))).json
    shown = narrowed(document, names)
    refusal = rejection(document, shown, Sweep) if require else None
    return refusal or polling.conditional(request, shown)


@router.post("/sweeps/{id}/cancel", responses=documented(404))
def cancel_sweep(id: str, app: App, caller: Who) -> Sweep:
    """Cancel a sweep with its queued and running jobs. A finished one is returned as it is."""
    caller.require_own(id, app.store.sweeps.get(id).owner)
    return app.sweeps.cancel(id)


@router.delete("/sweeps/{id}", status_code=204, responses=documented(404, 409))
def delete_sweep(id: str, app: App, caller: Who) -> None:
    """Delete a finished sweep and its trials. The final job and its model stay."""
    caller.require_own(id, app.store.sweeps.get(id).owner)
    app.sweeps.delete(id)

"""The routes under /jobs: submitting a job, following its progress, and cancelling it."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool

from fityard.api import polling
from fityard.api.access import Who
from fityard.api.bodies import is_multipart, json_body, multipart
from fityard.api.context import App
from fityard.api.fields import Fields, chosen_fields, narrowed
from fityard.api.openapi import BINARY, body_or_multipart, reference
from fityard.api.polling import MAX_HISTORY, NOT_MODIFIED
from fityard.api.problems import documented, rejection
from fityard.api.queries import (
    Options,
    Require,
    Wait,
    json_response,
    page_json,
    seconds_to_wait,
)
from fityard.errors import Overloaded
from fityard.schemas.base import Page
from fityard.schemas.jobs import HistoryEntry, Job, JobRequest
from fityard.schemas.sweeps import Sweep
from fityard.services import plots
from fityard.store.jobs.feed import JobDocument
from fityard.store.redis.connection import OUTAGES

SVG = "image/svg+xml"
router = APIRouter(tags=["jobs"])
Key = Annotated[
    str | None,
    Header(min_length=1, max_length=255, description="For 24 hours it gives the same job."),
]
REJECTED = documented(409, schema="Rejection")


@router.post(
    "/jobs",
    status_code=202,
    response_model=Job,
    responses={200: {"model": Job, "description": "The job has finished."}}
    | documented(404, 410, 413, 429, 507)
    | REJECTED,
    openapi_extra=body_or_multipart(
        "application/json",
        reference(JobRequest),
        {"job": reference(JobRequest)},
        file=BINARY,
        validation_file=BINARY,
        vocabulary=BINARY,
    ),
)
async def submit_job(
    request: Request,
    app: App,
    caller: Who,
    options: Options,
    wait: Wait = None,
    require: Require = None,
    idempotency_key: Key = None,
) -> Response:
    """Queue a job on a dataset, or on a file sent with it. Poll its Location, or give `wait`."""
    if is_multipart(request):
        async with multipart(
            request, options, "job", "file", "validation_file", "vocabulary"
        ) as parts:
            spec = await parts.json("job", JobRequest)
            files = parts.file("file"), parts.file("validation_file")
            job = await run_in_threadpool(app.jobs.submit, spec, *files, idempotency_key, caller)
    else:
        spec = await json_body(request, JobRequest, options)
        job = await run_in_threadpool(app.jobs.submit, spec, key=idempotency_key, caller=caller)
    return await accepted(app, job, wait, require)


async def accepted(app: App, job: Job | Sweep, wait: float | None, require: str | None) -> Response:
    """Answer with a job or sweep that was just submitted, after its end if that is asked."""
    read, route = (app.feed.job, "jobs") if isinstance(job, Job) else (app.feed.sweep, "sweeps")
    try:
        document = await read(job.id, seconds_to_wait(wait, require))
    except (Overloaded, *OUTAGES):  # it is accepted, and a 503 would have it sent twice
        document = JobDocument(job.model_dump_json().encode(), job.finished)
    response = rejection(document.json, document.json, type(job)) if require else None
    response = response or json_response(document.json, 200 if document.finished else 202)
    response.headers["Location"] = f"/{route}/{job.id}"
    return response


@router.get("/jobs/{id}", response_model=Job, responses=NOT_MODIFIED | documented(404) | REJECTED)
async def get_job(
    id: str,
    request: Request,
    app: App,
    wait: Wait = None,
    require: Require = None,
    fields: Fields = None,
) -> Response:
    """Give a job's state, progress and metrics."""
    names = chosen_fields(fields)
    document = (await app.feed.job(id, seconds_to_wait(wait, require))).json
    shown = narrowed(document, names)
    return (rejection(document, shown) if require else None) or polling.conditional(request, shown)


@router.get(
    "/jobs/{id}/events",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}} | documented(404),
)
async def stream_job_events(
    id: str, app: App, last_event_id: Annotated[int | None, Header(ge=0, lt=2**53)] = None
) -> Response:
    """Stream the history, each entry under its step's id; then `end`, with the job; then close."""
    await app.feed.job(id)
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return EventSourceResponse(polling.events(app.feed, id, last_event_id), headers=headers)


@router.get(
    "/jobs/{id}/metrics",
    response_model=Page[HistoryEntry],
    responses=NOT_MODIFIED | documented(404),
)
async def get_job_history(
    id: str,
    request: Request,
    app: App,
    after: Annotated[int | None, Query(ge=0, lt=2**53, description="A step.")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_HISTORY)] = MAX_HISTORY,
) -> Response:
    """Give the metrics of each step, oldest first."""
    return polling.conditional(request, page_json(await app.feed.history(id, after, limit)))


@router.get(
    "/jobs/{id}/plot.svg",
    response_class=Response,
    responses={200: {"content": {SVG: {"schema": {"type": "string"}}}}} | documented(404),
)
async def plot_job(
    id: str,
    app: App,
    metrics: Annotated[str | None, Query(description="Comma-separated; by default all.")] = None,
) -> Response:
    """Draw the curves of a job's history."""
    job = Job.model_validate_json((await app.feed.job(id)).json)
    history = [from_json(entry) for entry in (await app.feed.history(id, None, MAX_HISTORY)).items]
    names = plots.chosen_metrics(job, history, metrics)
    return Response(await run_in_threadpool(plots.plot_svg, job, history, names), media_type=SVG)


@router.post("/jobs/{id}/cancel", responses=documented(404))
def cancel_job(id: str, app: App, caller: Who) -> Job:
    """Cancel a queued or running job. A finished one is returned as it is."""
    caller.require_own(id, app.store.jobs.get(id).owner)
    return app.store.jobs.cancel(id)


@router.delete("/jobs/{id}", status_code=204, responses=documented(404, 409))
def delete_job(id: str, app: App, caller: Who) -> None:
    """Delete a finished job, with its history or its output. Its model stays."""
    caller.require_own(id, app.store.jobs.get(id).owner)
    app.store.jobs.delete(id)

"""The routes of predict jobs: submitting one, and downloading its rows. /jobs has all the rest."""

from contextlib import ExitStack

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fityard.api.access import Who
from fityard.api.bodies import Parts, is_multipart, json_body, multipart
from fityard.api.context import App
from fityard.api.downloads import Download, downloadable, not_modified
from fityard.api.jobs import REJECTED, Key, accepted
from fityard.api.openapi import BINARY, body_or_multipart
from fityard.api.predictions import TABLES
from fityard.api.problems import documented
from fityard.api.queries import Options, Require, Wait
from fityard.errors import BadInput
from fityard.schemas.jobs import Job, OutputFormat, PredictJobRequest
from fityard.schemas.predictions import MEDIA_TYPES

router = APIRouter(tags=["jobs"])
REQUEST = PredictJobRequest.model_json_schema()


@router.post(
    "/models/{model}/predictions",
    status_code=202,
    response_model=Job,
    responses={200: {"model": Job, "description": "The job has finished."}}
    | documented(404, 410, 413, 429, 507)
    | REJECTED,
    openapi_extra=body_or_multipart(
        "application/json",
        REQUEST,
        {"file": BINARY},
        job=REQUEST,
    ),
)
async def submit_predict_job(
    model: str,
    request: Request,
    app: App,
    caller: Who,
    options: Options,
    wait: Wait = None,
    require: Require = None,
    idempotency_key: Key = None,
) -> Response:
    """Queue a job that predicts for a dataset, or for a file sent with it, and stores the rows."""
    submit = app.predict_jobs.submit
    if is_multipart(request):
        async with multipart(request, options, "job", "file") as parts:
            spec = await _optional_job(parts)
            job = await run_in_threadpool(
                submit, model, spec, parts.file("file"), idempotency_key, caller
            )
    else:
        spec = await json_body(request, PredictJobRequest, options)
        job = await run_in_threadpool(submit, model, spec, key=idempotency_key, caller=caller)
    return await accepted(app, job, wait, require)


async def _optional_job(parts: Parts) -> PredictJobRequest:
    try:
        return await parts.json("job", PredictJobRequest)
    except BadInput as error:
        if error.code == "invalid_part":  # it is missing, and a file alone says enough
            return PredictJobRequest()
        raise


@downloadable(router, "/jobs/{id}/output", {k: v["schema"] for k, v in TABLES.items()}, 404)
def get_job_output(id: str, request: Request, app: App, format: OutputFormat = "csv") -> Response:
    """Give the rows of a predict job that has succeeded, in the order of its input."""
    job = app.predict_jobs.delivered(id)
    etag = f"{job.id}-{job.attempt}-{format}"
    if unchanged := not_modified(request, etag):
        return unchanged
    held = ExitStack()
    path = app.store.jobs.outputs.open(job, format, held)
    return Download(path, etag, MEDIA_TYPES[format], f"{job.id}.{format}", held)

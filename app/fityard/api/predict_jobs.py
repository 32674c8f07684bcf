"""The routes of predict jobs: submitting one, and downloading its rows. /jobs has all the rest."""

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fityard.api.bodies import is_multipart, json_body, multipart
from fityard.api.context import App
from fityard.api.downloads import download, downloadable
from fityard.api.jobs import REJECTED, Key, accepted
from fityard.api.openapi import BINARY, body_or_multipart, reference
from fityard.api.predictions import TABLES
from fityard.api.problems import documented
from fityard.api.queries import Options, Require, Wait
from fityard.schemas.jobs import Job, OutputFormat, PredictJobRequest
from fityard.schemas.predictions import MEDIA_TYPES

router = APIRouter(tags=["jobs"])


@router.post(
    "/models/{model}/predictions",
    status_code=202,
    response_model=Job,
    responses={200: {"model": Job, "description": "The job has finished."}}
    | documented(404, 410, 413, 429, 507)
    | REJECTED,
    openapi_extra=body_or_multipart(
        "application/json",
        reference(PredictJobRequest),
        {"file": BINARY},
        job=reference(PredictJobRequest),
    ),
)
async def submit_predict_job(
    model: str,
    request: Request,
    app: App,
    options: Options,
    wait: Wait = None,
    require: Require = None,
    idempotency_key: Key = None,
) -> Response:
    """Queue a job that predicts for a dataset, or for a file sent with it, and stores the rows."""
    submit = app.predict_jobs.submit
    if is_multipart(request):
        async with multipart(request, options, "job", "file") as parts:
            spec = PredictJobRequest()
            if "job" in parts:
                spec = await parts.json("job", PredictJobRequest)
            job = await run_in_threadpool(submit, model, spec, parts.file("file"), idempotency_key)
    else:
        spec = await json_body(request, PredictJobRequest, options)
        job = await run_in_threadpool(submit, model, spec, key=idempotency_key)
    return await accepted(app, job, wait, require)


@downloadable(router, "/jobs/{id}/output", {k: v["schema"] for k, v in TABLES.items()}, 404)
def get_job_output(id: str, request: Request, app: App, format: OutputFormat = "csv") -> Response:
    """Give the rows of a predict job that has succeeded, in the order of its input."""
    job, path = app.predict_jobs.output(id, format)
    etag = f"{job.id}-{job.attempt}-{format}"
    return download(request, path, etag, MEDIA_TYPES[format], f"{job.id}.{format}")

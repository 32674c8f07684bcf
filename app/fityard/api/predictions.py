"""The routes that give a model rows: to predict for them, or to be scored on them."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from fityard.api.answers import CSV, as_csv, as_json, wants_csv
from fityard.api.bodies import is_multipart, json_body, multipart
from fityard.api.context import App
from fityard.api.openapi import BINARY, body_or_multipart, reference
from fityard.api.problems import documented
from fityard.api.queries import Options, json_response
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.models import (
    EvaluateRequest,
    Evaluation,
    Predictions,
    PredictRequest,
)
from fityard.services.datasets import Upload

router = APIRouter(tags=["models"])
NO_OPTIONS = ReadOptions()


@router.post(
    "/models/{model}/predict",
    response_model=Predictions,
    responses={200: {"content": {CSV: {"schema": {"type": "string"}}}}} | documented(404, 413, 507),
    openapi_extra=body_or_multipart(
        "application/json", reference(PredictRequest), {"file": BINARY}
    ),
)
async def predict(model: str, request: Request, app: App, options: Options) -> Response:
    """Predict for rows given as JSON, as a stored dataset, or as a file."""
    render = as_csv if wants_csv(request.headers.get("accept", "")) else as_json

    def answer(source: PredictRequest | Upload) -> Response:
        with app.models.predicting(model, source) as predicted:
            return render(predicted, app.store.folder.require_room)

    return await _with_rows(request, app, options, PredictRequest, answer)


async def _with_rows(
    request: Request,
    app: App,
    options: ReadOptions,
    kind: type[PredictRequest],
    answer: Callable[[PredictRequest | Upload], Response],
) -> Response:
    """Read the request's rows, and `answer` in a thread once there is a turn for their size."""
    if is_multipart(request):
        async with multipart(request, options, "file") as parts:
            return await run_in_threadpool(answer, parts.required_file())
    spec = await json_body(request, kind, options)
    size = int(request.headers.get("content-length", 0))
    if spec.dataset is not None:
        size = await run_in_threadpool(app.models.input_bytes, spec)
    async with app.concurrency.for_size(size):
        return await run_in_threadpool(answer, spec)


async def plain_predict(request: Request) -> Response:
    """Predict for a request without a query."""
    app = request.app.state.context
    return await predict(request.path_params["model"], request, app, NO_OPTIONS)


@router.post(
    "/models/{model}/evaluate",
    response_model=Evaluation,
    responses=documented(404, 413, 507),
    openapi_extra=body_or_multipart(
        "application/json", reference(EvaluateRequest), {"file": BINARY}
    ),
)
async def evaluate(model: str, request: Request, app: App, options: Options) -> Response:
    """Score the model on labelled rows, given as JSON, as a stored dataset, or as a file."""

    def answer(source: PredictRequest | Upload) -> Response:
        return json_response(app.models.evaluate(model, source).model_dump_json())

    return await _with_rows(request, app, options, EvaluateRequest, answer)

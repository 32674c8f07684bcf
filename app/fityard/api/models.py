"""The routes under /models: describing a model, predicting with it, scoring and exporting it."""

import functools
import operator
from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field, create_model
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from fityard.algorithms.registry import ALGORITHMS
from fityard.api.answers import CSV, as_csv, as_json, wants_csv
from fityard.api.bodies import is_multipart, json_body, multipart
from fityard.api.context import App
from fityard.api.openapi import BINARY, body_or_multipart, reference
from fityard.api.problems import documented
from fityard.api.queries import After, Limit, Options, json_response, page_response
from fityard.schemas.base import Page
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.models import (
    DescribedModel,
    EvaluateRequest,
    Evaluation,
    ModelInfo,
    Predictions,
    PredictRequest,
)
from fityard.services.datasets import Upload

router = APIRouter(tags=["models"])
NO_OPTIONS = ReadOptions()
Summary: Any = functools.reduce(operator.or_, (a.summary for a in ALGORITHMS.values()))
ModelDetail = create_model(
    "ModelDetail",
    __base__=DescribedModel,
    __doc__=DescribedModel.__doc__,
    summary=Annotated[Summary, Field(discriminator="kind")],
)


@router.get("/models", response_model=Page[ModelInfo])
async def list_models(app: App, limit: Limit = 50, after: After = None) -> Response:
    """List the models, newest first."""
    return page_response(await app.feed.page("model", [], after, limit))


@router.get("/models/{model}", response_model=ModelDetail, responses=documented(404))
def get_model(model: str, app: App) -> Response:
    """Describe a model, with a summary for a person or a chart."""
    info, summary = app.store.models.get(app.store.aliases.model_id(model))
    head = to_json(info.model_dump() | {"aliases": app.store.aliases.of_model(info.id)})
    return json_response(b'%b,"summary":%b}' % (head[:-1], summary))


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


@router.get(
    "/models/{model}/export",
    response_class=Response,
    responses={
        200: {
            "content": {
                "application/octet-stream": {"schema": BINARY},
                "application/json": {"schema": {"type": "object"}},
                "text/vnd.graphviz": {"schema": {"type": "string"}},
            }
        }
    }
    | documented(404),
)
def export_model(model: str, app: App, format: Literal["npz", "json", "dot"] = "npz") -> Response:
    """Give the model's arrays and feature encoding: enough to predict with NumPy alone.

    For an mlp, `dot` gives its computation graph instead.
    """
    if format == "npz":
        content = app.store.models.content(app.store.aliases.model_id(model))
        response = Response(content, media_type="application/octet-stream")
    elif format == "dot":
        response = Response(app.models.load(model).model.graph(), media_type="text/vnd.graphviz")
    else:
        response = json_response(app.models.as_json(model))
    response.headers["Content-Disposition"] = f'attachment; filename="{model}.{format}"'
    return response


@router.delete("/models/{model}", status_code=204, responses=documented(404, 409))
def delete_model(model: str, app: App) -> None:
    """Delete a model that has no alias. Its job stays."""
    app.store.models.delete(app.store.aliases.model_id(model))

"""The routes that give a model rows: to predict for them, or to be scored on them."""

import re
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from fityard.api.answers import response_of, wanted_format
from fityard.api.bodies import is_multipart, json_body, multipart
from fityard.api.context import App
from fityard.api.openapi import BINARY, body_or_multipart, reference
from fityard.api.problems import documented
from fityard.api.queries import Options, json_response
from fityard.errors import BadInput, quoted
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.models import (
    EvaluateRequest,
    Evaluation,
    Predictions,
    PredictRequest,
)
from fityard.schemas.predictions import EXPLAIN_REMEDY, MEDIA_TYPES, MOST_EFFECTS, Explain
from fityard.services.uploads import Upload

router = APIRouter(tags=["models"])
NO_OPTIONS = ReadOptions()
TABLES = {
    MEDIA_TYPES["csv"]: {"schema": {"type": "string"}},
    MEDIA_TYPES["parquet"]: {"schema": BINARY},
}
Most = Annotated[
    str | None, Query(description="How many of each row's largest effects to add, or `all`.")
]
Keep = Annotated[
    list[str] | None, Query(description="Input columns to copy into the answer, as in `id,date`.")
]


@router.post(
    "/models/{model}/predict",
    response_model=Predictions,
    responses={200: {"content": TABLES}} | documented(404, 413, 507),
    openapi_extra=body_or_multipart(
        "application/json", reference(PredictRequest), {"file": BINARY}
    ),
)
async def predict(
    model: str,
    request: Request,
    app: App,
    options: Options,
    keep: Keep = None,
    explain: Most = None,
) -> Response:
    """Predict for rows given as JSON, as a stored dataset, or as a file. Nothing is stored."""
    format = wanted_format(request.headers.get("accept", ""))
    names, most = _names(keep), _effects_a_row(explain)

    def answer(source: PredictRequest | Upload) -> Response:
        return response_of(app.models.predict(model, source, format, names, most), format)

    return await _with_rows(request, app, options, PredictRequest, answer)


def _effects_a_row(explain: str | None) -> Explain:
    if explain is None:
        return None
    if explain == "all":
        return "all"
    if re.fullmatch("[1-9][0-9]{0,6}", explain) and int(explain) <= MOST_EFFECTS:
        return int(explain)
    detail = f"query.explain: {EXPLAIN_REMEDY} (given: {quoted(explain)})."
    raise BadInput("invalid_field", detail)


def _names(keep: list[str] | None) -> list[str]:
    return [name for listed in keep or () for name in listed.split(",") if name.strip()]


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

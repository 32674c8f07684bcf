"""The routes under /models: listing, describing, exporting and deleting models."""

import functools
import operator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from pydantic import Field, create_model
from pydantic_core import to_json

from fityard.algorithms.registry import ALGORITHMS
from fityard.api.context import App
from fityard.api.openapi import BINARY
from fityard.api.problems import documented
from fityard.api.queries import After, Limit, json_response, page_response
from fityard.schemas.base import Page
from fityard.schemas.models import (
    DescribedModel,
    ModelInfo,
)

router = APIRouter(tags=["models"])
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

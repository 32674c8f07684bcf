"""The routes under /models: listing, describing, importing, exporting and deleting models."""

import functools
import operator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, create_model
from pydantic_core import from_json, to_json
from starlette.concurrency import run_in_threadpool

from fityard.algorithms.registry import ALGORITHMS, algorithm_named
from fityard.api.access import Who
from fityard.api.bodies import is_multipart, multipart
from fityard.api.context import App
from fityard.api.downloads import download, downloadable, not_modified
from fityard.api.fields import Fields, chosen_fields, narrowed
from fityard.api.openapi import BINARY, multipart_only
from fityard.api.problems import documented
from fityard.api.queries import (
    After,
    Labels,
    Limit,
    OwnerName,
    facets_of,
    json_response,
    page_response,
)
from fityard.errors import BadInput
from fityard.schemas.base import Page
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.models import DescribedModel, ListedModel, ModelInfo, NoSummary
from fityard.services import imports
from fityard.services.exports import Export, ExportFormat

router = APIRouter(tags=["models"])
Summary: Any = functools.reduce(operator.or_, (a.summary for a in ALGORITHMS.values()), NoSummary)
ModelDetail = create_model(
    "ModelDetail",
    __base__=DescribedModel,
    __doc__=DescribedModel.__doc__,
    summary=Annotated[Summary, Field(discriminator="kind")],
)
MEDIA_TYPES = {
    "npz": "application/octet-stream",
    "onnx": "application/octet-stream",
    "json": "application/json",
    "dot": "text/vnd.graphviz",
}
EXPORT_SCHEMAS = {
    "application/octet-stream": BINARY,
    "application/json": {"type": "object"},
    "text/vnd.graphviz": {"type": "string"},
}


@router.get("/models", response_model=Page[ListedModel])
async def list_models(
    app: App,
    algorithm: str | None = None,
    label: Labels = None,
    owner: OwnerName = None,
    aliased: Annotated[bool | None, Query(description="Whether it has an alias.")] = None,
    limit: Limit = 50,
    after: After = None,
) -> Response:
    """List the models with their aliases, newest first."""
    aliases = await app.feed.aliases_by_model()

    def has_the_aliases(name: bytes) -> bool:
        return aliased in (None, name.decode() in aliases)

    facets = facets_of(label, algorithm=algorithm and algorithm_named(algorithm).name, owner=owner)
    page = await app.feed.page("model", facets, after, limit, wanted=has_the_aliases)
    models = map(from_json, page.items)
    items = [to_json(model | {"aliases": aliases.get(model["id"], [])}) for model in models]
    return page_response(page._replace(items=items))


@router.get("/models/{model}", response_model=ModelDetail, responses=documented(404))
def get_model(model: str, app: App, fields: Fields = None) -> Response:
    """Describe a model, with its input columns and a summary for a person or a chart."""
    info, summary = app.store.models.get(app.store.aliases.model_id(model))
    paths = chosen_fields(fields, DescribedModel, "model")
    # Finding the inputs loads the model's archive.
    inputs = app.models.inputs(info) if paths is None or ("inputs",) in paths else None
    more = {"aliases": app.store.aliases.of_model(info.id), "inputs": inputs}
    head = to_json(info.model_dump() | more)
    return json_response(narrowed(b'%b,"summary":%b}' % (head[:-1], summary), paths))


@router.post(
    "/models",
    status_code=201,
    response_model=ModelInfo,
    responses={200: {"model": ModelInfo, "description": "The model was there already."}}
    | documented(413),
    openapi_extra=multipart_only(file=BINARY),
)
async def import_model(request: Request, app: App, caller: Who) -> Response:
    """Import an npz export, as from another service. The same file again gives the same model."""
    if not is_multipart(request):
        raise BadInput(
            "invalid_part", "Send the export as the part `file`. In curl: -F file=@PATH."
        )
    async with multipart(request, ReadOptions(), "file") as parts:
        file, limit = parts.required_file().file, app.settings.max_unpacked_bytes
        info, is_new = await run_in_threadpool(
            imports.import_model, app.store, file, limit, caller.name
        )
    headers = {"Location": f"/models/{info.id}"}
    return Response(info.model_dump_json(), 201 if is_new else 200, headers, "application/json")


@downloadable(router, "/models/{model}/export", EXPORT_SCHEMAS, 404)
def export_model(model: str, request: Request, app: App, format: ExportFormat = "npz") -> Response:
    """Give the model's arrays and feature encoding: enough to predict with NumPy alone.

    `onnx` gives the encoding and the model as one graph. For an mlp, `dot` draws its layers.
    """
    export = Export(app.store, app.models, model, format)
    return not_modified(request, export.etag) or download(
        request, export.content(), export.etag, MEDIA_TYPES[format], f"{model}.{format}"
    )


@router.delete("/models/{model}", status_code=204, responses=documented(404, 409))
def delete_model(model: str, app: App, caller: Who) -> None:
    """Delete a model that has no alias. Its job stays."""
    info, _ = app.store.models.get(app.store.aliases.model_id(model))
    caller.require_own(info.id, info.owner)
    app.store.models.delete(info.id)

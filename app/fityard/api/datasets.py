"""The routes under /datasets: uploading a file, reading it again, and describing the result."""

import sys
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from fityard.api.access import Who
from fityard.api.bodies import is_multipart, multipart, raw_upload
from fityard.api.context import App
from fityard.api.fields import chosen_fields, narrowed
from fityard.api.openapi import BINARY, body_or_multipart
from fityard.api.problems import documented
from fityard.api.queries import READ_OPTIONS, After, Limit, Options, json_response, page_response
from fityard.errors import BadInput
from fityard.schemas.base import Page
from fityard.schemas.datasets import DatasetInfo, Preview

router = APIRouter(tags=["datasets"])
KNOWN: dict[int | str, dict[str, Any]] = {
    200: {"model": DatasetInfo, "description": "These bytes and options are known."}
}
URL = "In place of a body: a file or a folder of parts, under one of FITYARD_IMPORT_PREFIXES."
Skipped = Annotated[int, Query(ge=0, description="Of a table, whose next 200 are shown.")]
Fields = Annotated[
    str | None,
    Query(description="Only these members, as in `id,name,rows`. `columns` may be long."),
]


@router.post(
    "/datasets",
    status_code=201,
    responses=KNOWN | documented(413, 507),
    openapi_extra=body_or_multipart(
        "application/octet-stream", BINARY, {"file": BINARY}, is_needed=False, vocabulary=BINARY
    ),
)
async def upload_dataset(
    request: Request,
    response: Response,
    app: App,
    caller: Who,
    options: Options,
    url: Annotated[str | None, Query(max_length=4096, description=URL)] = None,
) -> DatasetInfo:
    """Parse and store a file, which may be compressed. A malformed one stores nothing."""
    if url is not None:
        address = app.url_imports.allowed(url)
        await _refuse_body(request, "With `url`, this route")
        async with app.concurrency.for_size(sys.maxsize):  # its size is not known yet
            info, new = await run_in_threadpool(
                app.url_imports.ingest, address, options, caller.name
            )
    elif is_multipart(request):
        async with multipart(request, options, "file", "vocabulary") as parts:
            info, new = await run_in_threadpool(
                app.datasets.ingest, parts.required_file(), caller.name
            )
    else:
        async with raw_upload(request, options) as upload:
            info, new = await run_in_threadpool(app.datasets.ingest, upload, caller.name)
    return _located(info, new, response)


@router.post(
    "/datasets/{id}/reread",
    status_code=201,
    responses=KNOWN | documented(404, 409, 413, 507),
    openapi_extra={"parameters": READ_OPTIONS},
)
async def reread_dataset(
    id: str,
    request: Request,
    response: Response,
    app: App,
    caller: Who,
    options: Options,
    reset: Annotated[bool, Query(description="Forget the options that it was given.")] = False,
) -> DatasetInfo:
    """Make a dataset from the same bytes, if they were at most 256 MiB. This one stays.

    The options in the query are added to those that it was given, or replace them one by one.
    """
    await _refuse_body(request, "This route")
    info, new = await run_in_threadpool(app.datasets.reread, id, options, reset, caller.name)
    return _located(info, new, response)


async def _refuse_body(request: Request, subject: str) -> None:
    async for piece in request.stream():
        if piece.strip() not in (b"", b"{}"):
            detail = f"{subject} takes no body. Put the options in the query."
            raise BadInput("invalid_field", detail)


def _located(info: DatasetInfo, new: bool, response: Response) -> DatasetInfo:
    """Answer 201 for a `new` dataset and 200 for a known one, with its Location."""
    response.status_code = 201 if new else 200
    response.headers["Location"] = f"/datasets/{info.id}"
    return info


@router.get("/datasets", response_model=Page[DatasetInfo])
async def list_datasets(
    app: App,
    sha256: str | None = None,
    fields: Fields = None,
    limit: Limit = 50,
    after: After = None,
) -> Response:
    """List the datasets, newest first."""
    names = chosen_fields(fields, DatasetInfo, "dataset")
    facets = [] if sha256 is None else [("sha256", sha256.lower())]
    if sha256 and app.settings.retention_days:
        await run_in_threadpool(app.store.datasets.renew, sha256.lower())
    page = await app.feed.page("dataset", facets, after, limit)
    if names:  # on a thread, since a wide table's record has megabytes
        items = await run_in_threadpool(lambda: [narrowed(item, names) for item in page.items])
        page = page._replace(items=items)
    return page_response(page)


@router.get("/datasets/{id}", response_model=DatasetInfo, responses=documented(404))
def get_dataset(id: str, app: App, fields: Fields = None) -> Response:
    """Describe a dataset."""
    paths = chosen_fields(fields, DatasetInfo, "dataset")
    return json_response(narrowed(app.store.datasets.get(id).model_dump_json().encode(), paths))


@router.get("/datasets/{id}/preview", responses=documented(404))
def preview_dataset(id: str, app: App, limit: Limit = 10, skip_columns: Skipped = 0) -> Preview:
    """Show the first rows as they were read."""
    return app.datasets.preview(id, limit, skip_columns)


@router.delete("/datasets/{id}", status_code=204, responses=documented(404, 409))
def delete_dataset(id: str, app: App, caller: Who) -> None:
    """Delete a dataset that no unfinished job needs. Its models stay."""
    caller.require_own(id, app.store.datasets.get(id).owner)
    app.store.datasets.delete(id)

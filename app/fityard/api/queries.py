"""Query parameters that several routes share, and the refusal of unknown ones."""

from typing import Annotated, Literal

from fastapi import Depends, Query, Request, Response
from pydantic import Field
from pydantic_core import to_json

from fityard.errors import BadInput, quoted, suggestion
from fityard.schemas.base import checked
from fityard.schemas.datasets import ReadOptions
from fityard.store.jobs.feed import Documents, Facets

Limit = Annotated[int, Query(ge=1, le=1000)]
After = Annotated[int | None, Query(ge=0, lt=2**53, description="The `next` of the last page.")]
Labels = Annotated[
    list[Annotated[str, Field(pattern=":")]] | None,
    Query(description="key:value. Repeat it to require several."),
]
OwnerName = Annotated[str | None, Query(min_length=1, description="A key's name, or `admin`.")]
LONGEST_WAIT = 86_400
Wait = Annotated[
    float | None,
    Query(ge=0, le=LONGEST_WAIT, description="Hold the answer until the job ends, in seconds."),
]
Require = Annotated[
    Literal["pass"] | None,
    Query(description="Answer 409 unless the job passed. Without `wait` it waits for a day."),
]
# Of a repeated parameter only the last counts. A caller would expect the values of these to add
# up, so repeating one is refused, with this remedy.
NOT_REPEATABLE = {
    **dict.fromkeys(
        ("names", "types", "missing", "drop_lines", "fields", "metrics", "state"),
        "Give one list, with commas.",
    ),
    **dict.fromkeys(
        ("algorithm", "sha256", "kind", "explain", "sweep", "url", "owner", "q", "sort"),
        "Make a request for each value.",
    ),
}
READ_OPTIONS = [
    {"name": name, "in": "query", "schema": schema, "description": schema.get("description", "")}
    for name, schema in ReadOptions.model_json_schema()["properties"].items()
]


def facets_of(labels: list[str] | None, **values: str | None) -> Facets:
    """Return a query's filters as facets: its labels, and those `values` that it gives."""
    given = [(facet, value) for facet, value in values.items() if value is not None]
    return [("label", pair) for pair in labels or []] + given


def seconds_to_wait(wait: float | None, require: str | None) -> float:
    """Return how long to hold the answer for a job's end. `require` alone waits the longest."""
    if wait is not None:
        return wait
    return LONGEST_WAIT if require else 0


async def _read_options(request: Request) -> ReadOptions:
    given = {k: v for k, v in request.query_params.items() if k in ReadOptions.model_fields}
    return checked(ReadOptions, given, "query")


Options = Annotated[ReadOptions, Depends(_read_options)]


async def refuse_unknown_parameters(request: Request) -> None:
    """Refuse a query parameter that the route does not document, so that a typo is noticed."""
    if not request.scope["query_string"]:
        return
    method = "get" if request.method == "HEAD" else request.method.lower()
    operation = request.app.openapi()["paths"][request.scope["route"].path][method]
    known = [p["name"] for p in operation.get("parameters", []) if p["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            detail = f"Unknown query parameter {quoted(name)}. {suggestion(name, known)}"
            raise BadInput("unknown_field", detail)
        if name in NOT_REPEATABLE and len(set(request.query_params.getlist(name))) > 1:
            detail = f"The query parameter {name} is given twice. {NOT_REPEATABLE[name]}"
            raise BadInput("invalid_field", detail)


def json_response(content: bytes | str, status: int = 200) -> Response:
    """Answer with JSON that is serialised already."""
    return Response(content, status, media_type="application/json")


def page_json(page: Documents) -> bytes:
    """Join stored JSON documents into a `Page`, without parsing them."""
    total = b"" if page.total is None else b',"total":%d' % page.total
    return b'{"items":[%b],"next":%b%b}' % (b",".join(page.items), to_json(page.next), total)


def page_response(page: Documents) -> Response:
    """Answer with a page of stored documents."""
    return json_response(page_json(page))

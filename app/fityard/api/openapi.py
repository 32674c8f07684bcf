"""The parts of the OpenAPI document that FastAPI cannot see: bodies that routes read themselves."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from fityard.api.openapi_replies import allow_partial_records, declare_headers
from fityard.api.queries import READ_OPTIONS
from fityard.schemas.access import KeyRequest
from fityard.schemas.aliases import AliasRequest
from fityard.schemas.base import Problem
from fityard.schemas.jobs import JobRequest, Rejection
from fityard.schemas.models import EvaluateRequest, PredictRequest
from fityard.schemas.sweeps import SweepRejection, SweepRequest

REFERENCE = "#/components/schemas/{model}"
BINARY = {"type": "string", "format": "binary"}


def reference(kind: type[BaseModel]) -> dict[str, str]:
    """Return a JSON reference to the schema of `kind`, which `complete` must list."""
    return {"$ref": REFERENCE.format(model=kind.__name__)}


def body_or_multipart(
    media_type: str,
    schema: dict[str, Any],
    required: dict[str, Any],
    is_needed: bool = True,
    **optional: Any,
) -> dict[str, Any]:
    """Describe a route that takes either a body of `media_type`, or a form with these parts."""
    form = {"type": "object", "properties": required | optional, "required": list(required)}
    content = {media_type: {"schema": schema}, "multipart/form-data": {"schema": form}}
    return {"parameters": READ_OPTIONS, "requestBody": {"required": is_needed, "content": content}}


def multipart_only(**required: Any) -> dict[str, Any]:
    """Describe a route whose body is a form with these parts."""
    form = {"type": "object", "properties": required, "required": list(required)}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": form}}}}


def json_only(kind: type[BaseModel]) -> dict[str, Any]:
    """Describe a route whose body is a `kind` as JSON."""
    content = {"application/json": {"schema": reference(kind)}}
    return {"requestBody": {"required": True, "content": content}}


def complete(app: FastAPI) -> None:
    """Add the schemas that these descriptions refer to, and the bearer token, to the document."""
    kinds = (
        Problem,
        Rejection,
        SweepRejection,
        JobRequest,
        SweepRequest,
        PredictRequest,
        EvaluateRequest,
        AliasRequest,
        KeyRequest,
    )
    _, schemas = models_json_schema([(k, "validation") for k in kinds], ref_template=REFERENCE)
    components = app.openapi()["components"]
    components["schemas"] = schemas["$defs"] | components["schemas"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    app.openapi()["security"] = [{"token": []}, {}]  # needed only where one is set
    declare_headers(app.openapi())
    allow_partial_records(app.openapi())

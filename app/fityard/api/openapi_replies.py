"""What the OpenAPI document says of replies beyond their models: headers, and partial records."""

from collections.abc import Iterator
from typing import Any

from fityard.api.answers import WARNINGS_HEADER
from fityard.api.job_csv import NEXT_HEADER, TOTAL_HEADER

Json = dict[str, Any]
SCHEMAS = "#/components/schemas/"
HEADERS = {
    "X-Request-ID": "The request's own, or a new one. The log has it too.",
    "ETag": "Send it as If-None-Match, to get a 304 while nothing has changed.",
    "Location": "The route of the record.",
    "Retry-After": "The seconds after which to try again.",
    "WWW-Authenticate": "Bearer.",
    "Content-Disposition": "A name for the file.",
    "Content-Range": "Which bytes these are.",
    WARNINGS_HEADER: "With CSV or Parquet: the warnings, as JSON.",
    NEXT_HEADER: "With CSV and a `limit`: the `after` of the next page, if there is one.",
    TOTAL_HEADER: "With CSV: how many jobs match.",
}
BY_STATUS = {"401": "WWW-Authenticate", "429": "Retry-After", "503": "Retry-After"}
BY_STATUS |= {"206": "Content-Range", "416": "Content-Range"}
BY_OPERATION = {"predict": [WARNINGS_HEADER], "list_jobs": [NEXT_HEADER, TOTAL_HEADER]}
IF_NONE_MATCH = {
    "name": "If-None-Match",
    "in": "header",
    "required": False,
    "description": "The ETag of the answer that you hold.",
    "schema": {"type": "string"},
}


def _operations(document: Json) -> Iterator[Json]:
    for operations in document["paths"].values():
        yield from operations.values()


def declare_headers(document: Json) -> None:
    """Add to each reply the headers that it may have, and If-None-Match where a 304 may come."""
    for operation in _operations(document):
        replies, name = operation["responses"], operation["operationId"]
        of_success = list(BY_OPERATION.get(name, []))
        if "304" in replies:
            operation["parameters"] = [*operation.get("parameters", []), IF_NONE_MATCH]
            of_success.append("ETag")
        if "206" in replies:
            of_success.append("Content-Disposition")
        if replies.keys() & {"201", "202"} and name != "create_key":
            of_success.append("Location")
        for status, reply in replies.items():
            names = ["X-Request-ID", *filter(None, [BY_STATUS.get(status)])]
            if status < "300":
                names += of_success
            elif status == "304":
                names.append("ETag")
            schema = {"type": "string"}
            headers = {one: {"description": HEADERS[one], "schema": schema} for one in names}
            replies[status] = reply | {"headers": headers}


def allow_partial_records(document: Json) -> None:
    """Let each route that takes `fields` answer with records in which no member is required.

    The whole record stays the first choice, so that a generated client gives that where it can.
    """
    schemas = document["components"]["schemas"]
    for operation in _operations(document):
        if any(parameter["name"] == "fields" for parameter in operation.get("parameters", [])):
            body = operation["responses"]["200"]["content"]["application/json"]
            page = schemas[body["schema"]["$ref"].removeprefix(SCHEMAS)]["properties"]
            holder, member = (page["items"], "items") if "next" in page else (body, "schema")
            whole = holder[member].get("anyOf", [holder[member]])
            holder[member] = {"anyOf": [*whole, _partial(whole[0], schemas)]}


def _partial(schema: Json, schemas: Json) -> Json:
    """Return a schema in which each record is optional in all its members. Lists stay whole."""
    if "anyOf" in schema:
        return schema | {"anyOf": [_partial(choice, schemas) for choice in schema["anyOf"]]}
    name = schema.get("$ref", "").removeprefix(SCHEMAS)
    if "properties" not in schemas.get(name, {}):
        return schema
    if (partial := f"Partial{name}") not in schemas:
        # A default would pass for the value of a member that was not asked for.
        members = {
            member: {k: v for k, v in _partial(one, schemas).items() if k != "default"}
            for member, one in schemas[name]["properties"].items()
        }
        schemas[partial] = {
            "title": partial,
            "description": f"Those members of a {name} that `fields` names.",
            "type": "object",
            "properties": {member: _with_null_values(one) for member, one in members.items()},
        }
    return schema | {"$ref": SCHEMAS + partial}


def _with_null_values(schema: Json) -> Json:
    """A key that `fields` names and a mapping lacks, such as a label, comes as null."""
    if "anyOf" in schema:
        return schema | {"anyOf": list(map(_with_null_values, schema["anyOf"]))}
    if isinstance(values := schema.get("additionalProperties"), dict):
        choices = values.get("anyOf", [values])
        if {"type": "null"} not in choices:
            return schema | {"additionalProperties": {"anyOf": [*choices, {"type": "null"}]}}
    return schema

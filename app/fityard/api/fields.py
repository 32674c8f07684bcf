"""The query parameter `fields`: some members of a record, such as `id` or `metrics.val_auc`."""

from typing import Annotated, Any, get_args, get_origin

from fastapi import Query
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from fityard.errors import BadInput, quoted, suggestion
from fityard.schemas.jobs import Job

Path = tuple[str, ...]
Fields = Annotated[
    str | None, Query(description="Only these members, as in `id,state,metrics.val_auc`.")
]


def chosen_fields(
    fields: str | None, kind: type[BaseModel] = Job, noun: str = "job"
) -> list[Path] | None:
    """Return the paths in the query's `fields`, or None for all. An unknown one is refused."""
    if fields is None:
        return None
    return list(dict.fromkeys(_path(name.strip(), kind, f"A {noun}") for name in fields.split(",")))


def _path(text: str, kind: type[BaseModel], subject: str) -> Path:
    name, dot, rest = text.partition(".")
    if name not in kind.model_fields:
        hint = suggestion(name, kind.model_fields)
        raise BadInput("unknown_field", f"query.fields: {subject} has no {quoted(name)}. {hint}")
    if not dot:
        return (name,)
    annotation = kind.model_fields[name].annotation
    for choice in (annotation, *get_args(annotation)) if get_origin(annotation) is not list else ():
        if get_origin(choice) is dict and rest:
            return name, rest  # a key is the user's own, and may hold dots
        if isinstance(choice, type) and issubclass(choice, BaseModel):
            return name, *_path(rest, choice, f"`{name}`")
    detail = f"query.fields: `{name}` has no member {quoted(rest)}. Ask for `{name}` whole."
    raise BadInput("unknown_field", detail)


def value_at(record: Any, path: Path) -> Any:
    """Return a member of a parsed record, or None if the record lacks it."""
    for name in path:
        record = record.get(name) if isinstance(record, dict) else None
    return record


def _picked(record: Any, paths: list[Path]) -> Any:
    if () in paths or not isinstance(record, dict):
        return record
    names = dict.fromkeys(path[0] for path in paths)
    return {
        name: _picked(record.get(name), [path[1:] for path in paths if path[0] == name])
        for name in names
    }


def narrowed(document: bytes, paths: list[Path] | None) -> bytes:
    """Return a record's JSON with only the members at `paths`. A notice of deletion stays whole."""
    if paths is None:
        return document
    record = from_json(document)
    return document if "deleted" in record else to_json(_picked(record, paths))

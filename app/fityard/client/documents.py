"""Reading the documents of a service that may be newer than this client."""

from functools import cache
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import from_json

Document = TypeVar("Document", bound=BaseModel)


def parse(kind: type[Document], content: bytes) -> Document:
    """Return the document, or raise ValueError if `content` is none of that kind.

    A value that this release does not know, such as a new state, is kept as it came. A field
    that it does not know is passed over.
    """
    try:
        return kind.model_validate_json(content)
    except ValidationError:
        return _document(kind, from_json(content))


def _document(kind: type[Document], data: Any) -> Document:
    """Build a document field by field, keeping as it came whatever does not validate."""
    fields = kind.model_fields
    required = {name for name, field in fields.items() if field.is_required()}
    if not isinstance(data, dict) or not required <= data.keys():
        raise ValueError(f"This is no {kind.__name__}.")
    known = {name: _value(fields[name].annotation, data[name]) for name in data.keys() & fields}
    return kind.model_construct(**data | known)


def _value(annotation: Any, data: Any) -> Any:
    """Validate `data` as an `annotation`, or failing that as many of its parts as possible."""
    try:
        return _adapter(annotation).validate_python(data)
    except ValidationError:
        is_union = get_origin(annotation) in (Union, UnionType)
    for choice in get_args(annotation) if is_union else [annotation]:
        origin, inner = get_origin(choice), get_args(choice)
        if origin is list and isinstance(data, list):
            return [_value(inner[0], item) for item in data]
        if origin is dict and isinstance(data, dict):
            return {key: _value(inner[1], item) for key, item in data.items()}
        if origin is None and isinstance(choice, type) and issubclass(choice, BaseModel):
            return _document(choice, data)
    return data


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)

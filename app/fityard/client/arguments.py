"""Turning a caller's arguments into the parts of a request: its path, its query and its JSON."""

import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel
from pydantic_core import to_json

from fityard.schemas.aliases import Alias
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.splits import SplitRule
from fityard.schemas.sweeps import Sweep

Named = str | BaseModel  # an id, or a document that has one


def dataset_id(data: object) -> str | None:
    """Return the id that `data` is or has. A file of that very name comes first."""
    if isinstance(data, DatasetInfo):
        return data.id
    if isinstance(data, str) and re.fullmatch("ds_[0-9a-f]+", data) and not Path(data).exists():
        return data
    return None


def id_of(kind: str, thing: Named) -> str:
    """Return a record's id. Where a model is asked for, a job, sweep or alias stands for its own.

    That of a predict job is the one that it predicts with.
    """
    if isinstance(thing, str):
        return thing
    if kind == "models" and isinstance(thing, Job | Sweep | Alias):
        if thing.model is None:
            raise ValueError(
                f"That {type(thing).__name__.lower()} has no model. Give one that has succeeded, "
                "as `wait` returns it."
            )
        return thing.model
    return str(vars(thing)["id"])


def path_of(kind: str, thing: Named, *rest: str) -> str:
    """Return the route of a record of this `kind`, followed by the segments `rest`."""
    if (name := id_of(kind, thing)) in ("", ".", "..") or "/" in name:
        raise ValueError(f"{name!r} is no id or alias. GET /{kind} lists those that exist.")
    return "/".join(["", kind, quote(name, safe=""), *rest])


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that are not None."""
    return {name: value for name, value in values.items() if value is not None}


def label_filters(labels: Mapping[str, str] | None) -> list[str]:
    """Return labels as the values of a query's `label`."""
    return [f"{key}:{value}" for key, value in (labels or {}).items()]


def query_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return options as a query has them, with commas between a list's or a dict's items."""

    def joined(value: Any) -> Any:
        if isinstance(value, Mapping):
            value = [f"{name}:{kind}" for name, kind in value.items()]
        return ",".join(map(str, value)) if isinstance(value, list | tuple | range) else value

    return {name: joined(value) for name, value in given(options).items()}


def json_body(body: object, not_finite: Literal["constants", "strings"] = "constants") -> bytes:
    """Return `body` as JSON. It may hold NumPy's arrays and scalars."""

    def plain(value: Any) -> Any:
        if not hasattr(value, "tolist"):  # as NumPy's arrays and scalars have
            raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
        return value.tolist()

    return to_json(body, fallback=plain, inf_nan_mode=not_finite)


def is_split_rule(validation: object) -> bool:
    """Tell a rule, which is a dict of scalars under its own keys, from a dict of columns."""
    return isinstance(validation, dict) and all(
        name in SplitRule.model_fields and isinstance(value, str | Real | None)
        for name, value in validation.items()
    )

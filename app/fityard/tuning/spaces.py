"""The points of a space, and the parameters that one stands for."""

import itertools
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, get_args

from pydantic import BaseModel

from fityard.errors import BadInput, quoted, suggestion
from fityard.schemas.spaces import MOST_CHOICES, Dimension, Range, Space
from fityard.tuning.plan import Arm, Point


def with_point(params: dict[str, Any], point: Point) -> dict[str, Any]:
    """Add a point to a job's fixed parameters. A dot in a name nests."""
    params = dict(params)
    for name, value in point.items():
        outer, dot, inner = name.partition(".")
        params[outer] = (params.get(outer) or {}) | {inner: value} if dot else value
    return params


def _types_in(annotation: Any) -> set[Any]:
    """Flatten a union, which may be annotated, into its members."""
    parts = get_args(annotation)
    return (
        set().union(*map(_types_in, parts))
        if parts
        else {annotation if isinstance(annotation, type) else None}
    )


def types_of(params: type[BaseModel], name: str, place: str = "") -> set[Any]:
    """Return the types that the parameter `name` takes, or refuse an unknown name."""
    outer, dot, inner = name.partition(".")
    if outer not in params.model_fields:
        hint = suggestion(outer, params.model_fields)
        raise BadInput(
            "unknown_field", f"space: There is no parameter {quoted(place + outer)}. {hint}"
        )
    types = _types_in(params.model_fields[outer].annotation)
    if not dot:
        return types
    nested = next((kind for kind in types if kind and issubclass(kind, BaseModel)), None)
    if nested is None or place:
        detail = f"space: {quoted(place + outer)} has no fields of its own. Give it whole values."
        raise BadInput("unknown_field", detail)
    return types_of(nested, inner, f"{outer}.")


def whole_numbers(params: type[BaseModel], space: Space) -> list[str]:
    """Name the ranges whose parameters take only integers, and refuse fractions in those."""
    names = []
    for name, dimension in space.items():
        types = types_of(params, name)
        if isinstance(dimension, Range) and int in types and float not in types:
            if any(bound % 1 for bound in (dimension.low, dimension.high, dimension.step or 1)):
                detail = (
                    f"space.{name}: It takes whole numbers. Give such `low`, `high` and `step`."
                )
                raise BadInput("invalid_field", detail)
            names.append(name)
    return names


def values_of(dimension: Dimension, is_whole: bool) -> Sequence[Any] | None:
    """Return all values of a dimension, or None if they are more than a list could hold."""
    if not isinstance(dimension, Range):
        return dimension
    number = int if is_whole else float
    if dimension.low == dimension.high:
        return [number(dimension.low)]
    if dimension.step is None and not is_whole:
        return None
    # In decimals, 0.1 + 2 × 0.1 is 0.3.
    low, high, step = (
        Decimal(str(x)) for x in (dimension.low, dimension.high, dimension.step or 1)
    )
    if (high - low) / step >= MOST_CHOICES:
        return None
    return [number(low + k * step) for k in range(int((high - low) / step) + 1)]


def _all_values(arm: Arm) -> list[Sequence[Any] | None]:
    return [values_of(own, name in arm.whole_numbers) for name, own in arm.space.items()]


def size_of(arm: Arm) -> float:
    """Count the points of an arm's space, which may be infinite."""
    return math.prod(math.inf if values is None else len(values) for values in _all_values(arm))


def grid_of(arm: Arm) -> Iterator[Point]:
    """Yield every point of a finite space."""
    for values in itertools.product(*filter(None, _all_values(arm))):
        yield dict(zip(arm.space, values, strict=True))


def extremes_of(dimension: Dimension, is_whole: bool) -> Sequence[Any]:
    """Return the values that show whether a dimension is valid: its choices, or its two ends."""
    if not isinstance(dimension, Range):
        return dimension
    number = int if is_whole else float
    return [number(dimension.low), number(dimension.high)]

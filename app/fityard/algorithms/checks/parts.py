"""Checks of single arrays and members of a header, and the error that all checks raise."""

import json
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError

from fityard.data.arrays import Array
from fityard.errors import BadInput, quoted
from fityard.schemas.base import invalid

T = TypeVar("T")
Shape = tuple[int | None, ...]  # None allows any length
REMEDY = "Export the model again as npz, and use that file unchanged."


def damaged(place: str, fault: str) -> BadInput:
    """Return the error for a `fault`, which is a sentence, at a `place` in the file."""
    return BadInput("invalid_model", f"The model's file, {place}: {fault} {REMEDY}")


def require(holds: object, place: str, fault: str) -> None:
    """Refuse the file unless a condition holds."""
    if not holds:
        raise damaged(place, fault)


def misfit(error: ValidationError, place: str) -> BadInput:
    """Return the error for a member of the header that does not fit its schema."""
    return damaged(place, invalid(error.errors()).detail)


def typed(kind: TypeAdapter[T], value: Any, place: str) -> T:
    """Read a member of the header as a `kind`. Nothing is coerced, and nothing is passed over."""
    try:
        return kind.validate_json(json.dumps(value), strict=True, extra="forbid")
    except ValidationError as error:
        raise misfit(error, place) from None


class Parts:
    """The arrays of an export. Each method checks one, and returns it."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self._arrays, self._checked = arrays, set[str]()

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def floats(self, name: str, *shape: int | None, single: bool = False) -> Array:
        """Require finite float64, or with `single` also float32."""
        array = self.measures(name, *shape)
        self.require(name, single or array.dtype == np.float64, "It is not of float64.")
        self.require(name, np.isfinite(array).all(), "It has a value that is not finite.")
        return array

    def measures(self, name: str, *shape: int | None) -> Array:
        """Require numbers that are only shown, and so need not be finite."""
        return self.of_kinds(name, "fiu", "numbers", shape)

    def weights(self, name: str, *shape: int | None) -> Array:
        """Require finite floats of either precision."""
        self.of_kinds(name, "f", "floats", shape)
        return self.floats(name, *shape, single=True)

    def integers(self, name: str, *shape: int | None) -> Array:
        """Require whole numbers of any size."""
        return self.of_kinds(name, "iu", "integers", shape)

    def places(self, name: str, count: int, *shape: int | None) -> Array:
        """Require positions among `count` things."""
        array = self.integers(name, *shape)
        inside = ((array >= 0) & (array < count)).all()
        self.require(name, inside, f"It has a position outside 0 to {count - 1}.")
        return array

    def strings(self, name: str, *shape: int | None) -> Array:
        """Require text."""
        return self.of_kinds(name, "U", "strings", shape)

    def of_kinds(self, name: str, kinds: str, noun: str, shape: Shape) -> Array:
        """Require this shape, and a dtype of one of NumPy's `kinds`, which `noun` names."""
        self.require(name, name in self._arrays, "It is missing.")
        array = self._arrays[name]
        self.require(name, array.dtype.kind in kinds, f"It holds {array.dtype}, and not {noun}.")
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        needed = str(shape).replace("None", "any")
        self.require(name, fits, f"Its shape is {array.shape}, and the model needs {needed}.")
        self._checked.add(name)
        return array

    def require(self, name: str, holds: object, fault: str) -> None:
        """Refuse an array unless a condition holds."""
        require(holds, f"array {quoted(name)}", fault)

    def require_no_others(self) -> None:
        """Refuse any array that no check has asked for."""
        for name in self._arrays:
            self.require(name, name in self._checked, "Such a model has no array of this name.")

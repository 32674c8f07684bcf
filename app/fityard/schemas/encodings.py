"""The job field `encode`: how single columns of a table become features."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator
from pydantic_core import PydanticCustomError

from fityard.schemas.base import Input

Part = Literal["days", "month", "weekday", "hour", "day_of_year"]
ONLY_DAYS: tuple[Part, ...] = ("days",)


def _unset(value: Any) -> bool:
    return value is None


class ColumnEncoding(Input):
    """The features of one column: `parts` for a date, or `ngrams` and `tfidf` for a text."""

    parts: Annotated[list[Part], Field(min_length=1)] | None = Field(
        None,
        exclude_if=_unset,
        description="days and day_of_year are numbers. month, weekday and hour have levels.",
    )
    ngrams: int | None = Field(
        None, ge=1, le=5, exclude_if=_unset, description="Also count runs of up to so many tokens."
    )
    tfidf: bool | None = Field(
        None, exclude_if=_unset, description="Weigh rare words more, and give each row length 1."
    )

    @field_validator("parts")
    @classmethod
    def _refuse_repeats(cls, parts: list[Part] | None) -> list[Part] | None:
        if parts and len(set(parts)) < len(parts):
            raise PydanticCustomError("repeated_part", "A part is listed twice. Take one out")
        return parts

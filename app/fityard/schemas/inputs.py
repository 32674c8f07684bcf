"""What a model reads, in enough detail to build a form."""

from pydantic import BaseModel, Field

from fityard.schemas.datasets import ColumnType


class ModelInput(BaseModel):
    """One column of the rows to predict. What does not apply, or was not stored, is null."""

    name: str = Field(description="Its key in a JSON row: for a matrix, a feature's id or word.")
    type: ColumnType
    levels: list[str] | None = Field(None, description="Of a category or a code, sorted.")
    other_levels: bool | None = Field(
        None, description="True if training had levels that `levels` does not list."
    )
    range: list[float] | list[str] | None = Field(
        None, description="The least and the greatest training value. Dates are ISO text."
    )
    typical: float | str | None = Field(
        None, description="The training rows' mean, or their commonest level."
    )
    missing_share: float | None = Field(None, description="Of the training rows.")

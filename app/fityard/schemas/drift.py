"""How the columns of new rows differ from those of a model's training rows."""

from pydantic import BaseModel, Field


class Drift(BaseModel):
    """A column that has shifted by more than chance explains."""

    column: str = Field(description="For a matrix, a feature's id or word.", examples=["income"])
    psi: float = Field(
        description="The population stability index: from 0.1 moderate, and from 0.25 large.",
        examples=[0.42],
    )
    detail: str = Field(
        description="What changed most.",
        examples=["The mean went from 52300 to 61800."],
    )

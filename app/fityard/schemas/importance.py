"""What the summary of every supervised model says of its input columns."""

from pydantic import BaseModel, Field


class Importance(BaseModel):
    """How much worse the held-out rows are predicted once one column is shuffled among them."""

    column: str = Field(description="For a matrix, a feature's id or word.", examples=["income"])
    importance: float = Field(
        description="The fall in R²: for classes that of the probabilities, and for poisson in "
        "the share of the deviance explained. Near or below 0, the column does not help.",
        examples=[0.21],
    )


class SupervisedSummary(BaseModel):
    """The part of a summary that a job fills in, and not the model."""

    importance: list[Importance] | None = Field(
        None, description="Largest first; at most 100. Null without held-out rows."
    )

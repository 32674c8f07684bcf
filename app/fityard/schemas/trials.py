"""What makes a job a trial of a sweep."""

from pydantic import BaseModel, Field


class Trial(BaseModel):
    """How a trial is judged. Its `val_` metrics come from a split of the job's training rows."""

    number: int = Field(description="Within its sweep, from 0.")
    metric: str
    folds: int | None = Field(None, description="Of the training rows. Null for a single split.")
    to_beat: float | None = Field(None, description="It keeps its model only if it does better.")
    rungs: dict[int, float | None] = Field(
        {}, description="At each of these steps it is pruned unless it has reached that value."
    )
    reached: dict[int, float] = Field({}, description="Its value at each rung.")

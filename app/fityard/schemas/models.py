"""Models and predictions."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from fityard.schemas.base import Input, Metrics, Notice

Label = bool | int | float | str


class ModelInfo(BaseModel):
    """A trained model: where it came from, and how it scored. `bytes` is its stored size."""

    id: str = Field(examples=["mdl_51be7730c8d2a94f"])
    algorithm: str = Field(examples=["ipm_pa"])
    job: str
    dataset: str
    dataset_sha256: str | None = None
    target: str | list[str] | None = None
    validation: float | str | None = None
    seed: int | None = Field(None, description="Null where these four were not recorded.")
    params: dict[str, Any]
    metrics: Metrics
    bytes: int
    created_at: datetime


class DescribedModel(ModelInfo):
    """A model with the aliases that name it, and its algorithm's summary of it."""

    aliases: list[str] = []
    summary: dict[str, Any]


class PredictRequest(Input):
    """The rows to predict for: either `rows`, or the id of a stored `dataset`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [{"3": 1, "11": 0.5}]}]})

    rows: list[Any] | None = Field(
        None,
        description="Objects by feature id, or lists in the order of the model's features.",
    )
    dataset: str | None = None


class Predictions(BaseModel):
    """A model's answers. Only a classifier gives `classes` and `scores`."""

    predictions: list[Label] | list[list[float]] = Field(
        description="One for each row, in order: a label, a number, or topic shares.",
        examples=[[1, -1]],
    )
    classes: list[Label] | None = Field(None, description="A classifier's labels, sorted.")
    scores: list[list[float]] | None = Field(None, description="Rows × classes; the highest wins.")
    warnings: list[Notice] = Field([], description="Where the rows are unlike those of training.")

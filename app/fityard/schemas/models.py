"""Models and predictions."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from fityard.schemas.base import Input, Metrics, Notice
from fityard.schemas.splits import TrainingRows

Label = bool | int | float | str


class ModelInfo(TrainingRows):
    """A trained model: where it came from, and how it scored. `bytes` is its stored size."""

    id: str = Field(examples=["mdl_51be7730c8d2a94f"])
    algorithm: str = Field(examples=["ipm_pa"])
    job: str
    init: str | None = Field(None, description="The id of the model that it started from.")
    earlier_training: list[TrainingRows] = Field(
        [], description="The rows that it knows through `init`, newest first."
    )
    params: dict[str, Any]
    positive: Label | None = Field(None, description="The class that F1 and `threshold` are about.")
    threshold: float | None = Field(
        None, description="The probability from which it predicts `positive`. Null for none."
    )
    metrics: Metrics
    held_out_rows: int | None = Field(None, description="How many rows gave its `val_` metrics.")
    bytes: int
    created_at: datetime

    @property
    def all_training(self) -> list[TrainingRows]:
        """Its own training rows, and then those of the models that it started from."""
        own = self.model_dump(include=set(TrainingRows.model_fields))
        return [TrainingRows.model_validate(own), *self.earlier_training]


class DescribedModel(ModelInfo):
    """A model with the aliases that name it, and its algorithm's summary of it."""

    aliases: list[str] = Field([])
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
    """A model's answers. Only a classifier gives `classes`, `scores` and `probabilities`."""

    predictions: list[Label] | list[list[float]] = Field(
        description="One for each row, in order: a label, a number, or topic shares.",
        examples=[[1, -1]],
    )
    classes: list[Label] | None = Field(None, description="A classifier's labels, sorted.")
    scores: list[list[float]] | None = Field(
        None, description="Rows × classes. The highest wins, unless the model has a threshold."
    )
    probabilities: list[list[float]] | None = Field(
        None, description="Rows × classes, calibrated. A model of release 0.2 has none."
    )
    warnings: list[Notice] = Field([], description="Where the rows are unlike those of training.")


class EvaluateRequest(PredictRequest):
    """The labelled rows to score: either `rows`, or the id of a stored `dataset`."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"rows": [{"3": 1, "label": -1}]}]})

    rows: list[Any] | None = Field(
        None,
        description="As for predict, with the target's column, or `label` beside feature ids. "
        "In a list, the targets and then the weight follow the features.",
    )


class Evaluation(BaseModel):
    """How a model scores on labelled rows."""

    rows: int = Field(description="How many were scored. Those without a target are not.")
    metrics: Metrics = Field(
        description="`val_*` as a job has them. `baseline_*` is the trivial predictor of the "
        "training rows, which a model of release 0.2 has not stored.",
        examples=[{"val_accuracy": 0.85, "baseline_accuracy": 0.764}],
    )
    warnings: list[Notice] = []

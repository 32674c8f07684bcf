"""Models. The documents of `predictions` can be imported from here too, as plug-ins do."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from fityard.schemas.access import ADMIN, Owner
from fityard.schemas.base import Metrics
from fityard.schemas.inputs import ModelInput
from fityard.schemas.predictions import EvaluateRequest as EvaluateRequest
from fityard.schemas.predictions import Evaluation as Evaluation
from fityard.schemas.predictions import Label as Label
from fityard.schemas.predictions import Predictions as Predictions
from fityard.schemas.predictions import PredictRequest as PredictRequest
from fityard.schemas.splits import TrainingRows

UNKNOWN = "unknown"  # the `job` and `dataset` of an imported file that does not name them
OF_THIS_SERVICE = {"name", "labels", "owner"}  # no file has these fields of a record


class ModelInfo(TrainingRows):
    """A trained model: where it came from, and how it scored. `bytes` is its stored size."""

    id: str = Field(examples=["mdl_51be7730c8d2a94f"])
    algorithm: str = Field(examples=["ipm_pa"])
    job: str
    name: str | None = Field(None, description="Its job's, as are its labels.")
    labels: dict[str, str] = Field({})
    owner: Owner = ADMIN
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
    imported: bool = Field(
        False, description="Whether it came as a file. Its job and dataset are then its source's."
    )
    imported_from: str | None = Field(None, description="The model's id in that file.")

    @property
    def all_training(self) -> list[TrainingRows]:
        """Its own training rows, and then those of the models that it started from."""
        own = self.model_dump(include=set(TrainingRows.model_fields))
        return [TrainingRows.model_validate(own), *self.earlier_training]


class NoSummary(BaseModel):
    """Stands for the summary of a model that was imported from a file without one."""

    kind: Literal["none"] = "none"


class ListedModel(ModelInfo):
    """A model with the aliases that name it."""

    aliases: list[str] = Field([])


class DescribedModel(ListedModel):
    """A model with the aliases that name it, its inputs, and its algorithm's summary of it."""

    inputs: list[ModelInput] | None = Field(
        None,
        description="The columns of a row to predict, in order. Null for a model that reads no "
        "rows, or a matrix of over 1,000 features.",
    )
    summary: dict[str, Any]

"""What all regressors share: their scores, the form of a prediction, and a sample for a chart."""

import numpy as np
from pydantic import BaseModel, Field

from fityard.data.arrays import Array
from fityard.errors import BadRow
from fityard.evaluation.regression import baseline as baseline
from fityard.evaluation.regression import metrics as metrics
from fityard.features.examples import Examples, TrainingSet
from fityard.schemas.models import Predictions

SAMPLE_ROWS = 500


class Sample(BaseModel):
    held_out: bool = Field(description="False if the rows trained, for want of others.")
    actual: list[float]
    predicted: list[float]


def sampled(data: TrainingSet) -> Examples:
    examples = data.held_out or data.train
    return Examples(examples.X, examples.y, examples.rows[:: -(-len(examples.rows) // SAMPLE_ROWS)])


def require_finite(values: Array) -> None:
    if len(overflows := np.nonzero(~np.isfinite(values))[0]):
        raise BadRow(
            "invalid_row", "The prediction of row", overflows[0], " overflows. Check its values."
        )


def predictions(values: Array) -> Predictions:
    require_finite(values)
    return Predictions.model_construct(predictions=values.tolist())

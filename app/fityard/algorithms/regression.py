"""What all regressors share: their scores, the form of a prediction, and a sample for a chart."""

import math

import numpy as np
from pydantic import BaseModel, Field

from fityard.algorithms.outputs import Outputs
from fityard.data.arrays import Array
from fityard.errors import BadRow
from fityard.evaluation.regression import baseline as baseline
from fityard.evaluation.regression import metrics as metrics
from fityard.features.examples import Examples, TrainingSet
from fityard.schemas.models import Predictions

SAMPLE_ROWS = 500


class Sample(BaseModel):
    """The actual and the predicted target of up to 500 rows, for a chart."""

    held_out: bool = Field(description="False if the rows trained, for want of others.")
    actual: list[float]
    predicted: list[float]


def sampled(data: TrainingSet) -> Examples:
    """Return up to SAMPLE_ROWS evenly spaced rows: held-out ones if there are any."""
    examples = data.held_out or data.train
    step = math.ceil(len(examples.rows) / SAMPLE_ROWS)
    return Examples(examples.X, examples.y, examples.rows[::step])


def require_finite(values: Array, what: str = "prediction") -> None:
    """Refuse the first row with a NaN or an infinity. The message calls the value `what`.

    values: (rows,) or (rows, outputs).
    """
    if len(overflows := np.nonzero(~np.isfinite(values))[0]):
        raise BadRow(
            "invalid_row", f"The {what} of row", overflows[0], " overflows. Check its values."
        )


def outputs(values: Array) -> Outputs:
    """Answer with `values`, which are (rows,) or (rows, targets) and must be finite."""
    require_finite(values)
    return Outputs(values)


def predictions(values: Array) -> Predictions:
    """Do what `outputs` does, for a model that has a `predict` of its own."""
    return outputs(values).listed()

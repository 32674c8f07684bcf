"""What the service needs to know: the parameters, the model and its summary."""

from typing import Literal

from pydantic import Field

from fityard.algorithms.base import Algorithm
from fityard.algorithms.linear import LinearRegressor, LinearSummary
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Input


class Params(Input):
    delta: float = Field(1.0, gt=0, description="Errors beyond this count linearly, not squared.")
    epochs: int = Field(30, ge=1, le=1_000_000, description="Rounds of reweighting.")


class HuberSummary(LinearSummary):
    kind: Literal["huber"] = "huber"


class HuberModel(LinearRegressor):
    """Its base class brings the predictions, the held-out metrics and the export."""

    def summary(self, data: TrainingSet) -> HuberSummary:
        return HuberSummary(**self.linear_summary(data))


class Huber(Algorithm[Params]):
    name = "huber"
    description = "Linear regression with Huber's loss, which outliers cannot pull far."
    task = "regression"
    backends = ("cpu",)
    params = Params
    model = HuberModel
    summary = HuberSummary
    length = "epochs"  # this gives snapshots, resume and early stopping
    own_metrics = ("loss",)  # what each step reports, for gates and early stopping

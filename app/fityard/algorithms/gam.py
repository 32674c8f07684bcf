"""gam: a generalized additive model with pairs, for classes, numbers and counts.

A row's score is a sum: a curve for each number, an effect for each level, a surface for each of a
few pairs of columns, and a coefficient for each word. `gam_model` has the trained model.

Sources: Hastie and Tibshirani, "Generalized Additive Models" (1990); Lou, Caruana, Gehrke and
Hooker, "Accurate intelligible models with pairwise interactions" (2013).
"""

from typing import Any, ClassVar, Literal

from pydantic import Field

from fityard.algorithms import families
from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.families import OF_CLASSES
from fityard.algorithms.gam_model import AdditiveModel
from fityard.algorithms.gam_summary import GamSummary
from fityard.algorithms.guessed_task import guess_warnings, looks_like_classes
from fityard.algorithms.linear import MaxIter, Tolerance
from fityard.data.dataset import Dataset
from fityard.errors import BadInput
from fityard.features.encoders import Encoder
from fityard.features.examples import Split, TrainingSet
from fityard.features.selection import Selection, feature_columns
from fityard.schemas.base import Input, Notice, Task
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, JobRequest
from fityard.schemas.spaces import Space, log_range

MOST_SPARSE_CURVES = 256  # the features of a wider sparse matrix are linear terms, as words are
MOST_BASIS_CELLS = 1 << 26  # the curves times their knots squared
MOST_WEIGHTS = 1 << 25
COPIES_OF_WEIGHTS = 8  # a fit holds at least so many arrays of that size


class Params(Input):
    """The parameters of gam."""

    family: Literal["auto", "gaussian", "binomial", "multinomial", "poisson"] = Field(
        "auto", description="auto takes words, or up to 30 numbers that recur, for classes."
    )
    knots: int = Field(32, ge=2, le=1024, description="The most points of a curve.")
    pairs: int = Field(40, ge=0, le=1000, description="The most pairs of columns that it may use.")
    alpha: float | None = Field(
        None,
        ge=1e-9,
        le=1e12,
        description="Multiplies the penalty that each term has learnt; more is smoother. Null "
        "chooses it on a split of the training rows.",
    )
    offset: str | None = Field(
        None, description="A column that is added to the score, and is no feature."
    )
    tol: Tolerance = Field(3e-4, description="Stop when a step would gain less of the objective.")
    max_iter: MaxIter = Field(200, description="The most steps of the last fit.")


def _require_room(params: Params, outputs: int, submission: Submission) -> None:
    """Refuse a model with too many curves, knots or classes."""
    _, dataset, _, selection = submission
    columns = feature_columns(dataset, selection)
    curves = sum(column.type in ("number", "date") for column in columns)
    if dataset.kind == "matrix":
        is_linear = dataset.nonzeros is not None and selection.width > MOST_SPARSE_CURVES
        curves = 0 if is_linear else selection.width
    knots = min(params.knots, dataset.rows)
    weights = outputs * (selection.width + curves * knots)
    if curves * knots**2 > MOST_BASIS_CELLS or weights > MOST_WEIGHTS:
        raise BadInput(
            "too_large_to_train",
            f"params.knots: {selection.width:,} features, with {curves:,} curves of {knots} knots, "
            f"are too many for {outputs} score(s) a row. Use fewer knots, features or classes, or "
            "train lasso or ipm_pa.",
        )


class Gam(Algorithm[Params]):
    """Checks a gam job, and decides its family from the target."""

    name = "gam"
    description = "A readable model of classes, numbers or counts: curves, levels and their pairs."
    task = "regression"
    backends = ("cpu",)
    model = AdditiveModel
    summary = GamSummary
    params = Params
    space: ClassVar[Space] = {
        "alpha": log_range(0.03, 30),
        "knots": [12, 32, 64, 128],
        "pairs": [0, 10, 40, 120],
    }
    example_params = frozenset({"family", "offset"})
    date_parts = ("days", "month", "weekday", "hour")
    warm_starts = True
    shape_params = frozenset({"family"})
    inherited_params = frozenset({"offset"})
    takes_weights = True
    gives_probabilities = True
    own_metrics = ("loss", "alpha", "pairs")

    def task_for(self, params: Params, request: JobRequest, dataset: DatasetInfo) -> Task:
        super().task_for(params, request, dataset)
        if params.family != "auto":
            return self.task_of({"family": params.family})
        return "classification" if looks_like_classes(request, dataset) else "regression"

    def task_of(self, params: dict[str, Any]) -> Task:
        return "classification" if params["family"] in OF_CLASSES else "regression"

    def warnings(self, params: Params, request: JobRequest, dataset: DatasetInfo) -> list[Notice]:
        if params.family != "auto":
            return []
        choices = "poisson or gaussian", "multinomial"
        return guess_warnings(request, dataset, "params.family", *choices)

    def scores(self, params: dict[str, Any]) -> tuple[str, ...]:
        scores = super().scores(params)
        return (*scores, "deviance") if params["family"] == "poisson" else scores

    def complete(self, params: Params, submission: Submission) -> dict[str, Any]:
        family, outputs = families.family_of(params.family, submission)
        decided = {"family": family}
        if params.offset is not None:
            decided["offset"] = families.checked_offset(params.offset, family, submission)
        _require_room(params, outputs, submission)
        return params.model_dump() | decided

    def examples(
        self,
        params: dict[str, Any],
        dataset: Dataset,
        selection: Selection,
        split: Split,
        encoder: Encoder | None = None,
    ) -> TrainingSet:
        own = params["family"], params.get("offset")
        return families.family_examples(*own, dataset, selection, split, encoder, keep_gaps=True)

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        return COPIES_OF_WEIGHTS * 8 * width

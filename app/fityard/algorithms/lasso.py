"""lasso: sparse linear regression and the elastic net, with their path and cross-validation.

For n rows it minimises

    ‖y − Xw − b‖² / 2n + alpha · (l1_ratio · ‖w‖₁ + (1 − l1_ratio) · ‖w‖² / 2)

For classes and counts, the first term is the mean negative log-likelihood of their `family`.
`lasso_model` has the trained model.

Sources: Tibshirani, "Regression shrinkage and selection via the lasso" (1996); Zou and Hastie,
"Regularization and variable selection via the elastic net" (2005).
"""

from typing import Any, ClassVar, Literal

from pydantic import Field

from fityard.algorithms import classification, families, linear
from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.families import OF_CLASSES, invalid
from fityard.algorithms.lasso_model import LassoModel as LassoModel
from fityard.algorithms.lasso_model import LassoSummary as LassoSummary
from fityard.algorithms.lasso_model import PathArrays as PathArrays
from fityard.algorithms.linear import Dtype, MaxIter, Tolerance
from fityard.data.admm_sizes import MAX_ADMM_CELLS, MAX_ADMM_FEATURES
from fityard.data.dataset import Dataset
from fityard.data.table import match_column
from fityard.errors import BadInput
from fityard.evaluation.splits import held_out_rows
from fityard.features.encoders import Encoder
from fityard.features.examples import Split, TrainingSet
from fityard.features.selection import Selection, columns_of, rows_with_target
from fityard.schemas.base import Input, Task
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, JobRequest
from fityard.schemas.spaces import Space
from fityard.schemas.splits import rule_of

PATH_ONLY = {"n_alphas", "alpha_min_ratio", "cv", "rule"}
DEFAULT_PATH_CELLS, MAX_PATH_CELLS, MAX_BATCH_CELLS = 2**25, 2**28, 2**27
MAX_SPARK_FEATURES = 8192
NUMBERS_A_SCORE = 10  # a step's start and end each hold a score, a loss and two derivatives


class Params(Input):
    """The parameters of lasso. Without `alpha`, it fits a path of penalties and chooses one."""

    alpha: float | None = Field(
        None, gt=0, description="The penalty. Null takes that of least cross-validation error."
    )
    n_alphas: int = Field(100, ge=1, le=10_000, description="Points on the path.")
    alpha_min_ratio: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The path's last alpha over its first; by default 0.001, or 0.01 with more "
        "features than rows.",
    )
    cv: int = Field(
        5, ge=0, le=100, description="Folds. 0 gives the path and keeps its last alpha."
    )
    l1_ratio: float = Field(1.0, gt=0, le=1, description="Below 1, the elastic net.")
    standardize: bool = Field(True, description="Penalise columns scaled to deviation 1.")
    fit_intercept: bool = True
    solver: Literal["auto", "cd", "admm"] = Field(
        "auto", description="auto is coordinate descent on a CPU, and ADMM on a GPU."
    )
    tol: Tolerance = Field(1e-6, description="For the duality gap over the objective at w = 0.")
    max_iter: MaxIter = Field(20_000, description="Passes, or ADMM iterations, for each alpha.")
    dtype: Dtype = "float64"
    family: Literal["auto", "gaussian", "binomial", "multinomial", "poisson"] = Field(
        "auto", description="auto is gaussian for numbers, and else binomial or multinomial."
    )
    offset: str | None = Field(
        None, description="A column that is added to the linear predictor, and is no feature."
    )
    rule: Literal["min", "1se"] = Field(
        "min", description="1se takes the largest alpha within a standard error of the least error."
    )


def _require_descent(params: Params, request: JobRequest, family: str) -> None:
    """Refuse what only the gaussian family has."""
    if request.backend in ("cuda", "spark"):
        detail = f"backend: The family {family} does not run on {request.backend}. Use auto or cpu."
        raise BadInput("unsupported_backend", detail)
    if params.solver == "admm":
        raise invalid("solver", f"admm does not fit the family {family}. Use auto or cd.")
    if params.dtype != "float64":
        raise invalid("dtype", f"The family {family} is fitted in float64. Leave it out.")


def _require_admm_size(rows: int, width: int) -> None:
    """Refuse data for which neither the Gram matrix nor the rows × rows matrix will do."""
    most_rows = min(MAX_ADMM_FEATURES, MAX_ADMM_CELLS // max(width, 1))
    if rows > most_rows:
        remedy = (
            f"With so many it takes at most {most_rows} training rows, and there are {rows}. "
            "Use solver cd on backend cpu."
        )
        linear.require_admm_size(width, remedy)


def _is_gaussian(params: dict[str, Any]) -> bool:
    """A job of release 0.2 has no family."""
    return params.get("family", "auto") in ("auto", "gaussian")


def _family_bytes(family: str, submission: Submission) -> int:
    """Count the arrays of all rows that one fit holds during a step. The columns are mapped."""
    request, dataset, _, selection = submission
    rows = rows_with_target(dataset, selection)
    rows -= held_out_rows(selection.task, rows, request.validation)
    outputs = 1
    if family == "multinomial":
        outputs = classification.count_classes(dataset, None, selection.target)
    return 8 * rows * outputs * NUMBERS_A_SCORE


def _path_params(
    params: Params, rows: int, features: int, outputs: int, by_admm: bool
) -> dict[str, Any]:
    """Return the path's parameters for `rows` training rows, with defaults cut to what fits."""
    given, width = params.model_fields_set, features * outputs
    cv = params.cv
    n_alphas = params.n_alphas
    if "cv" not in given:
        cv = min(cv, rows) if rows > 1 else 0
    if cv == 1 or cv > rows:
        raise invalid("cv", f"{rows} rows train, so give 2 to {rows} folds, or 0 for none.")
    if params.rule == "1se" and not params.cv:
        raise invalid("rule", "1se needs folds, and `cv` is 0. Drop one.")
    most = MAX_BATCH_CELLS // (cv + 1) if by_admm else MAX_PATH_CELLS
    if "n_alphas" not in given:
        n_alphas = max(10, min(n_alphas, min(DEFAULT_PATH_CELLS, most) // width))
    if n_alphas * width > most:
        message = f"With {width} features at most {most // width} fit. Lower it, or give `alpha`."
        raise invalid("n_alphas", message)
    ratio = params.alpha_min_ratio or (1e-3 if rows > features else 1e-2)
    return {"cv": cv, "n_alphas": n_alphas, "alpha_min_ratio": ratio}


class Lasso(Algorithm[Params]):
    """Checks a lasso job, and sizes its path and its folds to the data."""

    name = "lasso"
    description = "Sparse linear models of numbers, classes or counts: the Lasso or elastic net."
    task = "regression"
    backends = ("cpu", "cuda", "spark")
    model = LassoModel
    summary = LassoSummary
    params = Params
    space: ClassVar[Space] = {"l1_ratio": [0.5, 0.1, 0.01], "standardize": [True, False]}
    example_params = frozenset({"family", "offset"})
    warm_starts = True
    shape_params = frozenset({"family"})
    inherited_params = frozenset({"offset"})
    takes_weights = True
    gives_probabilities = True
    has_snapshots = True
    own_metrics = ("objective", "duality_gap", "alpha", "nonzeros")

    def task_for(self, params: Params, request: JobRequest, dataset: DatasetInfo) -> Task:
        super().task_for(params, request, dataset)
        if params.family != "auto":
            return self.task_of({"family": params.family})
        columns = columns_of(dataset)
        name = match_column(request.target, columns) if isinstance(request.target, str) else None
        has_words = name is not None and columns[name].type not in ("number", "date")
        return "classification" if has_words else "regression"

    def task_of(self, params: dict[str, Any]) -> Task:
        return "classification" if params.get("family") in OF_CLASSES else "regression"

    def scores(self, params: dict[str, Any]) -> tuple[str, ...]:
        scores = super().scores(params)
        return (*scores, "deviance") if params.get("family") == "poisson" else scores

    def examples(
        self,
        params: dict[str, Any],
        dataset: Dataset,
        selection: Selection,
        split: Split,
        encoder: Encoder | None = None,
    ) -> TrainingSet:
        family, offset = params.get("family", "gaussian"), params.get("offset")
        return families.family_examples(family, offset, dataset, selection, split, encoder)

    def metrics(self, params: dict[str, Any]) -> list[str]:
        names = super().metrics(params)
        if params.get("cv"):
            names.append("cv_mse" if _is_gaussian(params) else "cv_deviance")
        return names

    def complete(self, params: Params, submission: Submission) -> dict[str, Any]:
        request, width = submission.request, submission.selection.width
        family, outputs = families.family_of(params.family, submission)
        if family != "gaussian":
            _require_descent(params, request, family)
        decided = {"family": family}
        if params.offset is not None:
            decided["offset"] = families.checked_offset(params.offset, family, submission)
        if params.solver == "cd" and request.backend == "cuda":
            raise invalid("solver", "cd runs on a CPU only. Use auto or admm, or backend cpu.")
        if request.backend == "spark" and width > MAX_SPARK_FEATURES:
            raise BadInput(
                "too_many_features",
                f"Spark sums the features' Gram matrix, so it takes at most {MAX_SPARK_FEATURES} "
                f"features, and the dataset has up to {width}. Use backend cpu, or fewer features.",
            )
        by_admm = params.solver == "admm" or request.backend == "cuda"
        if by_admm:
            _require_admm_size(linear.training_rows(submission), width)
        if params.alpha is not None:
            if misplaced := PATH_ONLY & params.model_fields_set:
                message = "It shapes the path, and `alpha` asks for none. Drop one."
                raise invalid(min(misplaced), message)
            return params.model_dump(exclude=PATH_ONLY) | decided
        rows = linear.training_rows(submission)
        return params.model_dump() | decided | _path_params(params, rows, width, outputs, by_admm)

    def most_features(self, params: dict[str, Any]) -> int | None:
        return MAX_ADMM_FEATURES if params["solver"] == "admm" else None

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        return int(2 * 8 * job.params.get("n_alphas", 1) * width)

    def data_bytes(self, job: Job, submission: Submission) -> int:
        if job.backend == "cuda":
            return 0
        if not _is_gaussian(job.params):
            return _family_bytes(job.params["family"], submission)
        folds = job.params.get("cv", 0)
        if not folds or rule_of(job.validation).time is not None:
            folds += 1  # the first part, which no fold is tested on
        by_admm = job.params["solver"] == "admm"
        return linear.products_bytes(submission, folds, by_admm, job.backend == "spark")

    def gpu_wins(self, params: Params, dataset: DatasetInfo, selection: Selection) -> bool:
        if selection.task == "classification" or params.family == "poisson":
            return False
        batch = (params.cv + 1) * max(params.n_alphas, selection.width) * selection.width
        modest = batch <= MAX_BATCH_CELLS  # a card that is too small would fail the job
        return (
            params.solver != "cd" and modest and linear.gram_is_gpu_work(dataset, selection.width)
        )

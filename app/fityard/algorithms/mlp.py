"""mlp: a multilayer perceptron, for classes or for one or several numbers.

This module has its parameters and checks, and `mlp_model` has the trained network.
"""

from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from fityard.algorithms import classification
from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.guessed_task import guess_warnings, looks_like_classes
from fityard.algorithms.mlp_model import MlpSummary, Perceptron
from fityard.algorithms.sizes import power_of_two_at_most
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix
from fityard.errors import BadInput
from fityard.features.columns import names_in
from fityard.features.encoders import Encoder
from fityard.features.examples import Split, TrainingSet, examples
from fityard.features.selection import Selection, targets_differ
from fityard.schemas.base import Input, Notice, Task
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, JobRequest
from fityard.schemas.spaces import Space, log_range

RATES = {"adam": 0.001, "adadelta": 1.0, "sgd": 0.01}
MOST_EPOCHS, PATIENCE = 100, 10  # of a job that gives no `epochs`
USUAL_EPOCHS = 20  # after which such a job stops, for an estimate of its work
STEPS_AN_EPOCH, LEAST_BATCH, MOST_BATCH = 128, 16, 512
MAX_PARAMETERS = 50_000_000  # 400 MB as a model
MAX_ACTIVATIONS = 1 << 28
GPU_PRODUCTS_A_BATCH, GPU_PRODUCTS = 1e8, 1e11


class Decay(Input):
    """A schedule that lowers the learning rate by a constant factor."""

    factor: float = Field(gt=0, lt=1, description="Multiplies the learning rate.")
    every: int = Field(1, ge=1, le=1_000_000, description="Epochs between two cuts.")


class Params(Input):
    """The parameters of mlp."""

    hidden: list[Annotated[int, Field(ge=1, le=65_536)]] = Field(
        [100, 100], max_length=64, description="Each ReLU layer's units. [] is a linear model."
    )
    epochs: int | None = Field(
        None, ge=1, le=1_000_000, description="By default up to 100, with a `patience` of 10."
    )
    patience: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="Stop after so many epochs without a new best on a split of the training "
        "rows, and keep the best.",
    )
    batch_size: int | None = Field(
        None, ge=1, le=1 << 24, description="Rows a step; by default 16 to 512, by the data's size."
    )
    optimizer: Literal["adam", "adadelta", "sgd"] = Field(
        "adam", description="sgd has a momentum of 0.9."
    )
    learning_rate: float | None = Field(
        None,
        ge=1e-12,
        le=1e12,
        description="By default 0.001 for adam, 0.01 for sgd, and 1 for adadelta, whose "
        "published step it multiplies.",
    )
    lr_decay: Decay | None = None
    weight_decay: float = Field(
        0.0, ge=0, le=1e6, description="This times each weight is added to its gradient."
    )
    task: Literal["auto", "regression", "classification"] = Field(
        "auto", description="auto takes words, or up to 30 numbers that recur, for classes."
    )


def _batch_size(params: Params, rows: int) -> int:
    """Return the given batch size, or else one for about STEPS_AN_EPOCH steps over `rows`."""
    most = min(max(rows // STEPS_AN_EPOCH, LEAST_BATCH), MOST_BATCH)
    return params.batch_size or power_of_two_at_most(most)


def _parameters(sizes: list[int]) -> int:
    """Count the weights and biases of layers with these `sizes`, from features to outputs."""
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


def _target_count(matrix: Matrix) -> int:
    assert matrix.labels is not None  # checked at submission
    return int(matrix.labels[0].size)


def _check_size(sizes: list[int], batch: int) -> None:
    """Refuse a network whose parameters, or whose activations for one batch, are too many."""
    if (count := _parameters(sizes)) > MAX_PARAMETERS:
        raise BadInput(
            "too_large_to_train",
            f"params.hidden: Layers of {sizes} make {count:,} parameters, and at most "
            f"{MAX_PARAMETERS:,} fit. Use fewer units or features.",
        )
    if batch > (most := MAX_ACTIVATIONS // sum(sizes[1:])):
        raise BadInput(
            "too_large_to_train",
            f"params.batch_size: With these layers at most {most:,} rows fit in a batch. Lower it.",
        )


class Mlp(Algorithm[Params]):
    """Checks an mlp job, and decides from its target whether it learns classes or numbers."""

    name = "mlp"
    description = "A neural network of ReLU layers, for classes or for one or several numbers."
    task = "regression"
    backends = ("cpu", "cuda")
    gpu_dtype = "float32"
    model = Perceptron
    summary = MlpSummary
    params = Params
    space: ClassVar[Space] = {
        "learning_rate": log_range(1e-4, 0.02),
        "weight_decay": log_range(1e-6, 0.1),
        "hidden": [[32], [128], [64, 64], [100, 100], [256, 128]],
    }
    example_params = frozenset({"task"})
    many_targets = True
    warm_starts = True
    shape_params = frozenset({"hidden", "task"})
    length = "epochs"
    adjustable = frozenset({"batch_size", "learning_rate", "lr_decay", "weight_decay"})
    takes_weights = True
    gives_probabilities = True
    own_metrics = ("loss",)

    def task_for(self, params: Params, request: JobRequest, dataset: DatasetInfo) -> Task:
        if params.task != "auto":
            return params.task
        return "classification" if looks_like_classes(request, dataset) else "regression"

    def warnings(self, params: Params, request: JobRequest, dataset: DatasetInfo) -> list[Notice]:
        if params.task != "auto":
            return []
        return guess_warnings(request, dataset, "params.task", "regression", "classification")

    def complete(self, params: Params, submission: Submission) -> dict[str, Any]:
        request, dataset, validation, selection = submission
        task = selection.task
        outputs = max(len(names_in(selection.target)), 1)
        if task == "classification":
            outputs = classification.count_classes(dataset, validation, selection.target)
        batch = _batch_size(params, dataset.rows)
        _check_size([selection.width, *params.hidden, outputs], min(batch, dataset.rows))
        rate = params.learning_rate or RATES[params.optimizer]
        decided = {"task": task, "batch_size": batch, "learning_rate": rate}
        if params.epochs is None:
            decided["epochs"] = MOST_EPOCHS
            if params.patience is None and request.early_stopping is None:
                decided["patience"] = PATIENCE
        return params.model_dump() | decided

    def restart_params(
        self, earlier: dict[str, Any], given: dict[str, Any]
    ) -> dict[str, Any] | None:
        """Take `epochs` within the limit of a run that stopped by itself for an exact number.

        That run may be past them already, and may have kept rows back to watch.
        """
        if earlier.get("patience") is None or given.get("patience") is not None:
            return None
        if given.get("epochs") is None or given["epochs"] > earlier["epochs"]:
            return None
        return earlier | {"patience": None}

    def scores(self, params: dict[str, Any]) -> tuple[str, ...]:
        return "loss", *super().scores(params)

    def task_of(self, params: dict[str, Any]) -> Task:
        task: Task = params["task"]
        return task

    def most_features(self, params: dict[str, Any]) -> int | None:
        hidden = [*params["hidden"], 1]
        return int((MAX_PARAMETERS - _parameters(hidden)) // hidden[0] - 1)

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        """A parameter takes 8 bytes in the model, and 4 each in training and in a moment."""
        return 2 * 8 * _parameters([width, *job.params["hidden"], 1])

    def examples(
        self,
        params: dict[str, Any],
        dataset: Dataset,
        selection: Selection,
        split: Split,
        encoder: Encoder | None = None,
    ) -> TrainingSet:
        # A matrix's record does not say how many targets it has, so these checks come late.
        if selection.task == "regression" and isinstance(dataset, Matrix):
            targets, validation = _target_count(dataset), split.validation
            if isinstance(validation, Matrix) and _target_count(validation) != targets:
                raise targets_differ(targets, _target_count(validation))
            sizes = [len(dataset.feature_ids), *params["hidden"], targets]
            _check_size(sizes, min(params["batch_size"], len(dataset)))
        return examples(dataset, selection, split, encoder, in_blocks=True)

    def gpu_wins(self, params: Params, dataset: DatasetInfo, selection: Selection) -> bool:
        """Say whether the batches and the whole job are large enough for a GPU.

        A step launches dozens of kernels, which pays only if a batch takes a CPU milliseconds.
        """
        count = _parameters([selection.width, *params.hidden, 1])
        batch = min(_batch_size(params, dataset.rows), dataset.rows)
        in_all = count * dataset.rows * (params.epochs or USUAL_EPOCHS)
        return count * batch >= GPU_PRODUCTS_A_BATCH and in_all >= GPU_PRODUCTS

"""What every algorithm provides to the service."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Design
from fityard.errors import BadInput
from fityard.features.description import has_several_targets
from fityard.features.examples import Examples, TrainingSet
from fityard.features.selection import Selection, Task
from fityard.schemas.base import Input, Metrics, Notice
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Backend, Job, JobRequest
from fityard.schemas.models import Predictions

P = TypeVar("P", bound=Input)
SCORES: dict[Task, tuple[str, ...]] = {
    "classification": ("accuracy", "f1", "auc"),
    "regression": ("mse", "mae", "r2"),
    "documents": ("perplexity",),
    "signal": (),
}


class Model(ABC):
    grows_with_rows: ClassVar[bool] = False  # then it is stored as a file, not in Redis
    # Arrays that only the export shows. `restore`, `predict` and `evaluate` work without them.
    export_only: ClassVar[frozenset[str]] = frozenset()

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Return the export, which is also all that is stored."""

    @classmethod
    @abstractmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self: ...

    def outputs(self) -> int:
        """Count the numbers in one row's prediction."""
        return 1

    def require_predicts(self) -> None:  # noqa: B027 (most do)
        """Refuse to predict, before any rows are read."""

    @abstractmethod
    def predict(self, X: Design) -> Predictions: ...

    @abstractmethod
    def evaluate(self, examples: Examples) -> Metrics:
        """Score held-out rows. The names gain the prefix `val_`."""

    @abstractmethod
    def baseline(self, data: TrainingSet) -> Metrics:
        """Score the trivial predictor on the held-out rows. The names gain `baseline_`."""

    @abstractmethod
    def summary(self, data: TrainingSet) -> BaseModel:
        """Describe the model for a person or a chart, in a size that stays small."""

    def graph(self) -> str:
        """Return the computation graph in Graphviz's language."""
        raise BadInput("no_graph", "query.format: Only an mlp has a graph. Use npz or json.")


class Algorithm(ABC, Generic[P]):
    name: ClassVar[str]
    description: ClassVar[str]
    task: ClassVar[Task]
    backends: ClassVar[tuple[Backend, ...]]
    model: ClassVar[type[Model]]
    summary: ClassVar[type[BaseModel]]
    params: type[P]
    many_targets: ClassVar[bool] = False
    # The parameter that counts steps. With one, the algorithm has snapshots and can be resumed.
    length: ClassVar[str | None] = None
    adjustable: ClassVar[frozenset[str]] = frozenset()  # others that `resume` may change
    own_metrics: ClassVar[tuple[str, ...]] = ()  # of the training rows, at the last step

    def scores(self, params: dict[str, Any]) -> tuple[str, ...]:
        """Name what the model's `evaluate` gives."""
        return SCORES[self.task]

    def metrics(self, params: dict[str, Any]) -> list[str]:
        """Name every metric that a job with held-out rows ends with. A gate may use these."""
        scores = self.scores(params)
        baselines = (f"baseline_{name}" for name in scores if name != "loss")
        return [*(f"val_{name}" for name in scores), *self.own_metrics, *baselines]

    def task_for(self, params: P, request: JobRequest, dataset: DatasetInfo) -> Task:
        """Name what the job is to learn, and refuse more targets than the algorithm fits."""
        if has_several_targets(dataset) and not self.many_targets and self.task != "documents":
            raise BadInput(
                "several_targets",
                f"dataset: Its y has several columns, and {self.name} fits one target. "
                "Use mlp, or save y with one value a row.",
            )
        return self.task

    def warnings(self, params: P, request: JobRequest, dataset: DatasetInfo) -> list[Notice]:
        """Tell, at submission, of a guess that the user should check. `params` are as given."""
        return []

    def step_metrics(self, params: dict[str, Any]) -> tuple[str, ...]:
        """Name the metrics that early stopping may watch, its default first."""
        return *(f"val_{name}" for name in self.scores(params)), *self.own_metrics

    @abstractmethod
    def resolve(
        self, params: P, request: JobRequest, dataset: DatasetInfo, validation: DatasetInfo | None
    ) -> dict[str, Any]:
        """Refuse a job that its data cannot serve. Return the parameters with every default."""

    @abstractmethod
    def prepare(self, job: Job, dataset: Dataset, validation: Dataset | None) -> TrainingSet: ...

    def inputs(self, params: P) -> dict[str, str]:
        """Return the ids of the datasets that the parameters name, each under its field."""
        return {}

    def check_input(self, info: DatasetInfo, dataset: DatasetInfo, selection: Selection) -> None:
        """Refuse one of `inputs` that does not fit the training data."""

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        """Give a lower bound of the job's memory. A model is held twice while it is saved."""
        return 0

    def gpu_wins(self, params: P, dataset: DatasetInfo, selection: Selection) -> bool:
        """Tell whether `backend: auto` should take a GPU that is there."""
        return False

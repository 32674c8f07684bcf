"""What every algorithm provides to the service."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from pydantic import BaseModel

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Encoded
from fityard.errors import BadInput
from fityard.evaluation.classification import OF_ANY_CLASSIFIER
from fityard.evaluation.metrics import BASELINE, HELD_OUT, has_baseline, scores_of
from fityard.features.description import has_several_targets
from fityard.features.encoders import Encoder
from fityard.features.examples import Examples, Split, TrainingSet, examples
from fityard.features.origin import Growth
from fityard.features.selection import Selection
from fityard.schemas.base import Input, Metrics, Notice, Task
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.encodings import ONLY_DAYS, Part
from fityard.schemas.jobs import Backend, Job, JobRequest
from fityard.schemas.models import Predictions
from fityard.schemas.spaces import Space

P = TypeVar("P", bound=Input)


class Submission(NamedTuple):
    """A request with the records of its datasets, and the columns that were found for it."""

    request: JobRequest
    dataset: DatasetInfo
    validation: DatasetInfo | None
    selection: Selection


class Model(ABC):
    """A trained model, as arrays. It sees only encoded rows."""

    grows_with_rows: ClassVar[bool] = False  # then it is stored as a file, not in Redis
    reads_blocks: ClassVar[bool] = False  # then a table comes as `Blocks`, and not as a matrix
    maps_scores: ClassVar[bool] = False  # then many rows' scores lie in a file, not in memory
    # Arrays that only the export shows. `restore`, `predict` and `evaluate` work without them.
    export_only: ClassVar[frozenset[str]] = frozenset()

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """Return the export, which is also all that is stored."""

    @classmethod
    @abstractmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        """Rebuild the model from what `arrays` returned, and from its job's parameters."""

    def outputs(self) -> int:
        """Count the numbers in one row's prediction."""
        return 1

    def require_predicts(self) -> None:  # noqa: B027 (most models do predict)
        """Raise BadInput if this kind of model cannot predict. No rows have been read yet."""

    @abstractmethod
    def predict(self, X: Encoded) -> Predictions:
        """Predict for X, which is (rows, features). A large request comes in several calls."""

    @abstractmethod
    def evaluate(self, examples: Examples) -> Metrics:
        """Score held-out rows. The names gain the prefix `val_`."""

    @abstractmethod
    def baseline(self, data: TrainingSet) -> Metrics:
        """Score the trivial predictor on the held-out rows. The names gain `baseline_`.

        For a stored model, `data.train` has only the mean or the classes' shares of training.
        """

    @abstractmethod
    def summary(self, data: TrainingSet) -> BaseModel:
        """Describe the model for a person or a chart, in a size that stays small."""

    def grown(self, growth: Growth) -> Self:
        """Return the same model over more features and classes, for a job that starts from it.

        Only an algorithm with `warm_starts` needs this.
        """
        raise BadInput("invalid_field", "init: This kind of model starts no other. Leave it out.")

    def graph(self) -> str:
        """Return the computation graph in Graphviz's language."""
        raise BadInput("no_graph", "query.format: Only an mlp has a graph. Use npz or json.")


class Algorithm(Generic[P]):
    """What the service knows of an algorithm. Its solver lives with the workers.

    At submission the service calls `task_for`, selects the columns, and calls `complete`. A worker
    splits the rows, calls `examples`, and hands the result to the solver.
    """

    name: ClassVar[str]  # as a request gives it in `algorithm`
    description: ClassVar[str]
    task: ClassVar[Task]
    backends: ClassVar[tuple[Backend, ...]]
    model: ClassVar[type[Model]]
    summary: ClassVar[type[BaseModel]]  # what `Model.summary` returns; its `kind` is `name`
    params: type[P]
    many_targets: ClassVar[bool] = False  # whether `target` may be a list
    date_parts: ClassVar[tuple[Part, ...]] = ONLY_DAYS  # of a date that `encode` does not name
    # The parameter that counts steps. With one, the algorithm has snapshots and can be resumed.
    length: ClassVar[str | None] = None
    adjustable: ClassVar[frozenset[str]] = frozenset()  # other parameters that `resume` may change
    takes_weights: ClassVar[bool] = False  # whether its solver and its metrics heed `weight`
    warm_starts: ClassVar[bool] = False  # whether its solver starts from `Task.init`
    # The parameters that a job takes from its `init`. It may give others for the second kind only.
    shape_params: ClassVar[frozenset[str]] = frozenset()
    inherited_params: ClassVar[frozenset[str]] = frozenset()
    # Whether its classifier has a `Decision`, and so probabilities and all the metrics of classes.
    # It then heeds `positive`, `threshold` and `class_weight`.
    gives_probabilities: ClassVar[bool] = False
    own_metrics: ClassVar[tuple[str, ...]] = ()  # of the training rows, at the last step
    space: ClassVar[Space] = {}  # what a sweep searches unless it is given a space
    prunes_own_space: ClassVar[bool] = True  # whether that sweep stops weak trials early
    trial_metrics: ClassVar[tuple[str, ...]] = ()  # that a leaderboard shows beside its metric
    # The parameters that `examples` reads, or None if any. Trials that agree in them share it.
    example_params: ClassVar[frozenset[str] | None] = None
    # Its precision on a GPU, unless it has the parameter `dtype`.
    gpu_dtype: ClassVar[str] = "float64"

    @property
    def has_snapshots(self) -> bool:
        """Whether its solver has `state` and `restore`, so that a crash loses only some steps."""
        return self.length is not None

    def scores(self, params: dict[str, Any]) -> tuple[str, ...]:
        """Name what the model's `evaluate` gives."""
        task = self.task_of(params)
        if task == "classification" and not self.gives_probabilities:
            return OF_ANY_CLASSIFIER
        return scores_of(task)

    def metrics(self, params: dict[str, Any]) -> list[str]:
        """Name every metric that a job with held-out rows ends with. A gate may use these."""
        scores = self.scores(params)
        baselines = [BASELINE + name for name in scores if has_baseline(name)]
        return [*(HELD_OUT + name for name in scores), *self.own_metrics, *baselines]

    def task_of(self, params: dict[str, Any]) -> Task:
        """Return the task of a job whose parameters are complete."""
        return self.task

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
        return *(HELD_OUT + name for name in self.scores(params)), *self.own_metrics

    def complete(self, params: P, submission: Submission) -> dict[str, Any]:
        """Refuse a job that its data cannot serve. Return the parameters with every default."""
        return self.resolve(params, submission.request, submission.dataset, submission.validation)

    def resolve(
        self, params: P, request: JobRequest, dataset: DatasetInfo, validation: DatasetInfo | None
    ) -> dict[str, Any]:
        """Do what `complete` does, without the selection. Plug-ins for 0.2 override this one."""
        return params.model_dump()

    def examples(
        self,
        params: dict[str, Any],
        dataset: Dataset,
        selection: Selection,
        split: Split,
        encoder: Encoder | None = None,
    ) -> TrainingSet:
        """Encode a dataset in the form that the solver takes. See `features.examples.examples`."""
        return examples(dataset, selection, split, encoder, in_blocks=self.model.reads_blocks)

    def space_for(self, dataset: DatasetInfo, selection: Selection) -> Space:
        """Return `space` without what would take too long on this data."""
        return self.space

    def restart_params(
        self, earlier: dict[str, Any], given: dict[str, Any]
    ) -> dict[str, Any] | None:
        """Return the parameters to inherit if `resume` must train from the start, or else None.

        `earlier` are those of the resumed job, and `given` those of the request.
        """
        return None

    def most_features(self, params: dict[str, Any]) -> int | None:
        """Return the width beyond which a warm start must not grow its model, if there is one."""
        return None

    def inputs(self, params: P) -> dict[str, str]:
        """Return the ids of the datasets that the parameters name, each under its field."""
        return {}

    def check_input(self, info: DatasetInfo, dataset: DatasetInfo, selection: Selection) -> None:
        """Refuse one of `inputs` that does not fit the training data."""

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        """Return a lower bound of the job's memory, for `width` encoded features.

        A model is held twice while it is saved.
        """
        return 0

    def data_bytes(self, job: Job, submission: Submission) -> int:
        """Return a lower bound of what the solver makes of the data, beside `least_bytes`.

        Mapped files do not count.
        """
        return 0

    def gpu_wins(self, params: P, dataset: DatasetInfo, selection: Selection) -> bool:
        """Tell whether `backend: auto` should take a GPU that is there."""
        return False

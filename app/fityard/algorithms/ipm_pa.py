"""ipm_pa: a linear classifier, trained by Passive-Aggressive updates on shards that are mixed.

A class scores w·x + b, and the highest score wins. The loss is the hinge, max(0, 1 − margin), where
the margin is the actual class's score less the best other. Two classes share one w, and their
margin is ±(w·x + b).

Sources: Crammer et al., "Online Passive-Aggressive Algorithms" (2006); McDonald, Hall and Mann,
"Distributed Training Strategies for the Structured Perceptron" (2010).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import log_softmax

from fityard.algorithms import classification
from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.coefficients import largest
from fityard.algorithms.decision import ClassifierSummary, Decision
from fityard.algorithms.grown_weights import MOST_UNHASHED_FEATURES, grown_linear_weights
from fityard.algorithms.outputs import ArrayModel, Outputs
from fityard.algorithms.regression import require_finite
from fityard.algorithms.scores import linear_scores
from fityard.algorithms.sizes import power_of_two_at_most
from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.dataset import Dataset
from fityard.data.matrix import Encoded, SparseRows, as_sparse
from fityard.data.pairs import HASHED_SLOTS, pair_slots
from fityard.errors import BadInput
from fityard.evaluation.classification import all_metrics
from fityard.evaluation.metrics import scores_of
from fityard.features.encoders import Encoder
from fityard.features.examples import Examples, Split, TrainingSet, examples
from fityard.features.origin import Growth
from fityard.features.selection import Selection, columns_of
from fityard.schemas.base import Input, Metrics
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.models import Label
from fityard.schemas.spaces import Space, log_range

MAX_DEFAULT_SHARDS = 16
ENTRIES_A_SHARD = 2_000_000
CHARACTERS_A_WORD = 6
MAX_WEIGHTS = 2**34  # over all shards: 64 GiB
MAX_PAIRED_ENTRIES = 5000
MOST_SEARCHED_ENTRIES = 100  # of a row, beyond which a sweep does not try degree 2 unasked
RESIDENT_CELLS = 1 << 18
STRONGEST, MOST_CLASSES_SHOWN = 20, 100


class Params(Input):
    """The parameters of ipm_pa."""

    C: float = Field(1.0, gt=0, description="Aggressiveness: how far one row may move the weights.")
    epochs: int = Field(10, ge=1, le=1_000_000)
    variant: Literal["pa1", "pa2"] = Field(
        "pa1", description="pa1 caps each step at C; pa2 damps it by 1/2C."
    )
    shards: int | None = Field(
        None,
        ge=1,
        le=1024,
        description="Parts that learn at once; by default from the data's size.",
    )
    mixing: Literal["accelerated", "uniform"] = Field(
        "accelerated", description="uniform is the plain mean of the shards, once an epoch."
    )
    average: bool = Field(True, description="Keep a running mean of the weights, not the last.")
    normalize: bool = Field(False, description="Scale each row to unit length.")
    standardize: bool | None = Field(
        None,
        description="For a table, and then by default: give its numbers mean 0 and deviation 1.",
    )
    shuffle: bool = Field(True, description="Take the rows in a new order each epoch.")
    fit_intercept: bool = True
    degree: int = Field(1, ge=1, le=2, description="2 adds the product of each pair of features.")


class Weight(BaseModel):
    """The weight of one feature. A product of two is named as in `a*b`."""

    feature: str
    weight: float


class ClassWeights(BaseModel):
    """The features that count most for or against one class."""

    label: Label
    strongest: list[Weight] = Field(description="Largest first; a positive one favours `label`.")


class IpmPaSummary(ClassifierSummary):
    """An ipm_pa model: its strongest weights, and its errors on the held-out rows."""

    kind: Literal["ipm_pa"] = "ipm_pa"
    classes: list[Label]
    features: int
    weights: list[ClassWeights] = Field(description="For two classes, those of the second.")


@dataclass(frozen=True)
class LinearClassifier(ArrayModel):
    """The weights of a linear classifier over `width` features.

    weights: (width + pair slots + 1, classes), with one column for two classes. It has a row for
    each feature, each slot of `data.pairs` and the intercept, in that order. classes: the sorted
    labels.
    """

    reads_blocks = True

    weights: Array
    classes: Array
    width: int
    degree: int
    normalize: bool
    decision: Decision = field(default_factory=Decision)

    def arrays(self) -> dict[str, Array]:
        coef, pairs, intercept = np.split(self.weights.T, [self.width, -1], axis=1)
        arrays = {"coef": coef, "intercept": intercept[:, 0], "classes": self.classes}
        arrays |= self.decision.arrays()
        return arrays | ({"pair_coef": pairs} if self.degree == 2 else {})

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        coef = arrays["coef"]
        pairs = [arrays["pair_coef"].T] if params["degree"] == 2 else []
        weights = np.ascontiguousarray(np.vstack([coef.T, *pairs, arrays["intercept"]]))
        shape = coef.shape[1], params["degree"], params["normalize"]
        return cls(weights, arrays["classes"], *shape, Decision.restore(arrays))

    def scores(self, design: Encoded, rows: Array) -> Array:
        """Return the (len(rows), classes) scores of these rows of `design`."""
        X = design if isinstance(design, Blocks) else as_sparse(design)
        if self.degree == 2:
            refuse_long_rows(X)
        scores = linear_scores(X, rows, self.weights, self.degree, self.normalize)
        return classification.class_scores(scores)

    def grown(self, growth: Growth) -> Self:
        weights = grown_linear_weights(self.weights, self.degree, growth)
        shape = growth.encoder.width, self.degree, self.normalize
        return type(self)(weights, growth.classes, *shape, self.decision.grown(growth))

    def outputs(self) -> int:
        return 2 * len(self.classes) + 1

    def predict_arrays(self, X: Encoded) -> Outputs:
        scores = self.scores(X, np.arange(len(X)))
        require_finite(scores, "score")
        return self.decision.outputs(scores, self.classes)

    @np.errstate(all="ignore")  # the Trainer reports a metric that is not finite
    def evaluate(self, examples: Examples) -> Metrics:
        """Return a classifier's metrics, and as `loss` the mean hinge loss of the known labels."""
        scores, actual = self.scores(examples.X, examples.rows), examples.targets
        if not np.isfinite(scores).all():  # as in `predict`, such a row has no answer
            return dict.fromkeys(("loss", *scores_of("classification")), np.nan)
        answers = self.decision.answers(scores)
        if len(self.classes) > 2:
            # Training fixes only the differences between a row's scores, but AUC ranks the rows.
            answers = answers._replace(scores=log_softmax(scores, axis=1))
        metrics, weights = all_metrics(answers, examples), examples.weights
        known = np.flatnonzero(actual >= 0)
        margins = scores[known, actual[known]]
        if len(self.classes) > 2:
            scores[known, actual[known]] = -np.inf
            margins -= scores[known].max(axis=1)
        if not len(known):
            return metrics | {"loss": None}
        weights = None if weights is None else weights[known]
        return metrics | {"loss": float(np.average(np.maximum(0, 1 - margins), weights=weights))}

    def baseline(self, data: TrainingSet) -> Metrics:
        return self.decision.baseline(data)

    def summary(self, data: TrainingSet) -> IpmPaSummary:
        def name(row: int) -> str:
            if row < self.width:
                return data.encoder.name(row)
            # The pair of features i <= j has the slot j(j + 1)/2 + i, which this inverts.
            slot = row - self.width
            second = (int(np.sqrt(8 * slot + 1)) - 1) // 2
            first = slot - second * (second + 1) // 2
            return f"{name(first)}*{name(second)}"

        # A hashed slot stands for many pairs, so it has no name.
        hashed = pair_slots(self.width, self.degree) == HASHED_SLOTS
        named = self.weights[: self.width if hashed else -1].T
        # Two classes have one column of weights, which favours the second.
        labels = self.classes[-len(named) :].tolist()[:MOST_CLASSES_SHOWN]
        weights = [
            ClassWeights(
                label=label,
                strongest=[Weight(feature=name(j), weight=w[j]) for j in largest(w, STRONGEST)],
            )
            for label, w in zip(labels, named, strict=False)
        ]
        shared = self.decision.summary(data, lambda held: self.scores(held.X, held.rows))
        return IpmPaSummary(
            classes=self.classes.tolist(), features=self.width, weights=weights, **shared
        )


def compressed(X: Encoded) -> SparseRows | Blocks:
    """Return rows as the kernels read them. Large blocks stay, and are read a slab at a time."""
    if isinstance(X, Blocks) and X.numbers.size + X.codes.size > RESIDENT_CELLS:
        return X
    return as_sparse(X)


def refuse_long_rows(X: SparseRows | Blocks) -> None:
    """Refuse a row with so many entries that degree 2 could not pair them all."""
    if X.longest > MAX_PAIRED_ENTRIES:
        raise BadInput(
            "row_too_long",
            f"A row has {X.longest} entries, and degree 2 pairs at most {MAX_PAIRED_ENTRIES}. "
            "Use degree 1, or fewer features.",
        )


def default_shards(entries: int, weights: int) -> int:
    """Return the most shards, a power of two, that are each worth a thread.

    Each needs ENTRIES_A_SHARD of the data's `entries`, and six for each of the `weights`, so that
    mixing costs little beside learning.
    """
    most = min(entries // ENTRIES_A_SHARD, entries // (6 * weights), MAX_DEFAULT_SHARDS)
    return power_of_two_at_most(max(most, 1))


def _copies(shards: int, on_spark: bool) -> int:
    """Count the worker's copies of the weights. On Spark it has none for the shards."""
    return 2 if on_spark else shards + 2


def _estimated_entries(dataset: DatasetInfo, selection: Selection) -> int:
    """Estimate the non-zero entries of all encoded rows, before any row is read."""
    if dataset.nonzeros is not None:
        return dataset.nonzeros
    features = selection.features
    entries = dataset.rows * min(selection.width, len(features) if features else dataset.features)
    for column in columns_of(dataset).values():
        if column.type == "text" and (not features or column.name in features):
            entries += (column.characters or 0) // CHARACTERS_A_WORD
    return entries


class IpmPa(Algorithm[Params]):
    """Checks an ipm_pa job, chooses its shards, and encodes its rows as a sparse matrix."""

    name = "ipm_pa"
    description = "A linear classifier: Passive-Aggressive with Iterative Parameter Mixing."
    task = "classification"
    backends = ("cpu", "spark")
    model = LinearClassifier
    summary = IpmPaSummary
    params = Params
    space: ClassVar[Space] = {"C": log_range(1e-4, 10), "variant": ["pa1", "pa2"], "degree": [1, 2]}
    example_params = frozenset({"standardize", "degree"})
    warm_starts = True
    shape_params = frozenset({"degree", "normalize", "standardize", "fit_intercept"})
    length = "epochs"
    adjustable = frozenset({"C", "variant"})
    takes_weights = True
    gives_probabilities = True
    own_metrics = ("loss", "updates")

    def scores(self, params: dict[str, Any]) -> tuple[str, ...]:
        return "loss", *super().scores(params)

    def complete(self, params: Params, submission: Submission) -> dict[str, Any]:
        request, dataset, validation, selection = submission
        on_spark = request.backend == "spark"
        width = selection.width
        classes = classification.count_classes(dataset, validation, selection.target)
        entries = _estimated_entries(dataset, selection)
        if params.degree == 2:
            entries += entries * entries // (2 * dataset.rows)
        columns = width + pair_slots(width, params.degree) + 1
        shards = params.shards or default_shards(entries, columns)
        if shards > dataset.rows:
            raise BadInput(
                "invalid_field",
                f"params.shards: {shards} is more than the {dataset.rows} rows. Use fewer.",
            )
        weights = columns * (classes if classes > 2 else 1) * _copies(shards, on_spark)
        if weights > MAX_WEIGHTS:
            raise BadInput(
                "too_large_to_train",
                f"{columns} weights for {classes} classes on {shards} shards would take "
                f"{weights * 4 / 2**30:.0f} GiB. Use fewer shards, classes or features.",
            )
        if dataset.kind == "table":
            return params.model_dump() | {
                "shards": shards,
                "standardize": params.standardize is not False,
            }
        if params.standardize:
            raise BadInput(
                "invalid_field",
                "params.standardize: It applies to tables, and a matrix is used as it is. "
                "Leave it out, or use `normalize`.",
            )
        return params.model_dump(exclude={"standardize"}) | {"shards": shards}

    def space_for(self, dataset: DatasetInfo, selection: Selection) -> Space:
        if _estimated_entries(dataset, selection) <= MOST_SEARCHED_ENTRIES * dataset.rows:
            return self.space
        return {name: values for name, values in self.space.items() if name != "degree"}

    def most_features(self, params: dict[str, Any]) -> int | None:
        return MOST_UNHASHED_FEATURES if params["degree"] == 2 else None

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        classes = classification.count_classes(dataset, None, job.target)
        columns = width + pair_slots(width, job.params["degree"])
        copies = _copies(job.params["shards"], job.backend == "spark")
        return int(4 * columns * (classes if classes > 2 else 1) * copies)

    def examples(
        self,
        params: dict[str, Any],
        dataset: Dataset,
        selection: Selection,
        split: Split,
        encoder: Encoder | None = None,
    ) -> TrainingSet:
        scaled = bool(params.get("standardize"))
        data = examples(dataset, selection, split, encoder, scaled=scaled, in_blocks=True)
        X, held = compressed(data.train.X), data.held_out
        if params["degree"] == 2:
            refuse_long_rows(X)
        if held is not None:
            held = replace(held, X=X if held.X is data.train.X else compressed(held.X))
        return replace(data, train=replace(data.train, X=X), held_out=held)

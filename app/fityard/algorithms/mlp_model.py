"""A trained perceptron. Its layers take unscaled rows and answer in the user's units."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from fityard.algorithms import mlp_graph, regression
from fityard.algorithms.decision import ClassifierSummary, Decision
from fityard.algorithms.grown_weights import grown_layers
from fityard.algorithms.outputs import ArrayModel, Outputs
from fityard.algorithms.regression import Sample
from fityard.data.arrays import Array, frozen, row_spans, scratch_array
from fityard.data.blocks import NUMBER, Blocks
from fityard.data.compiled import kernel
from fityard.data.matrix import Encoded
from fityard.evaluation.classification import all_metrics
from fityard.features.examples import Examples, TrainingSet
from fityard.features.origin import Growth
from fityard.features.rows import dense_piece, take_rows
from fityard.schemas.base import Metrics
from fityard.schemas.models import Label

PIECE_CELLS, LEAST_PIECE_ROWS = 1 << 16, 256
SHOWN_TARGETS = 20
SCALINGS = "input_scaling", "target_scaling"
DENSE_SHARE, MOST_DENSE_COLUMNS = 0.1, 2048


class TargetFit(BaseModel):
    """How well a regression predicts one of its targets."""

    name: str | None = Field(description="Null for the labels of a matrix.")
    metrics: Metrics = Field(description="Of this target alone, on the held-out rows.")
    sample: Sample


class MlpSummary(ClassifierSummary):
    """A neural network: its size, and a classifier's errors or a regression's fit."""

    kind: Literal["mlp"] = "mlp"
    task: Literal["regression", "classification"]
    layers: list[int] = Field(description="Features, then each hidden layer's units, then outputs.")
    parameters: int
    classes: list[Label] | None = None
    targets: list[TargetFit] | None = Field(None, description="A regression's first 20.")


def _log_softmax(outputs: Array) -> Array:
    """Turn (rows, classes) outputs z into z − log Σ exp z along each row, in place."""
    outputs -= outputs.max(axis=1, keepdims=True)
    outputs -= np.log(np.exp(outputs).sum(axis=1, keepdims=True))
    return outputs


@kernel
def _add_levels(codes: Array, weights: Array, signal: Array) -> None:
    """Add to each row of `signal`, (rows, units), the weights of its levels in `Blocks.codes`."""
    for row in range(len(codes)):
        for column in range(codes.shape[1]):
            feature = codes[row, column]
            if feature >= 0:
                for unit in range(weights.shape[1]):
                    signal[row, unit] += weights[feature, unit]


def _multiplier(X: Encoded, weights: Array) -> Callable[[Array], Any]:
    """Return a function from some row numbers to X[rows] @ weights, at the cost of their cells."""
    if isinstance(X, Blocks) and X.only_numbers:
        X = X.numbers
    if isinstance(X, np.ndarray):
        return lambda rows: X[rows] @ weights
    if isinstance(X, Blocks) and not X.has_words:
        of_numbers = weights[X.spans_of(NUMBER)[:, 0]]

        def multiply(rows: Array) -> Array:
            signal: Array = X.numbers.take(rows, axis=0) @ of_numbers
            _add_levels(X.codes.take(rows, axis=0), frozen(weights), signal)
            return signal

        return multiply
    if X.entries >= DENSE_SHARE * len(X) * X.width and X.width <= MOST_DENSE_COLUMNS:
        return lambda rows: dense_piece(X, rows) @ weights
    return lambda rows: take_rows(X, rows) @ weights


def _cross_entropy(outputs: Array, actual: Array, weights: Array | None) -> float | None:
    """Return the mean of -outputs[row, actual[row]], over the rows whose class is known."""
    total = count = 0.0
    for span in row_spans(len(actual), max(PIECE_CELLS // outputs.shape[1], 1)):
        scores, classes = outputs[span], actual[span]
        if np.isnan(scores).any():  # even in a row whose label the loss leaves out
            return np.nan
        known = np.flatnonzero(classes >= 0)
        weight = np.ones(len(known)) if weights is None else weights[span][known]
        total -= float(np.sum(weight * scores[known, classes[known]]))
        count += float(weight.sum())
    return total / count if count else None


@dataclass(frozen=True)
class Perceptron(ArrayModel):
    """A network whose layers each compute h · weights + bias, with max(0, ·) between them.

    A classifier ends with a softmax, which gives its scores. `decision` calibrates them.
    """

    reads_blocks = True
    maps_scores = True

    layers: list[tuple[Array, Array]]  # (inputs, units) weights and a (units,) bias for each
    classes: Array  # empty for a regression
    targets: Array  # their names; empty for a matrix
    decision: Decision = field(default_factory=Decision)
    # The shifts and spreads of training, as (2, columns). Only a warm start needs them.
    input_scaling: Array | None = field(default=None, kw_only=True)
    target_scaling: Array | None = field(default=None, kw_only=True)

    def arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for depth, (weights, bias) in enumerate(self.layers):
            arrays |= {f"weights_{depth}": weights, f"bias_{depth}": bias}
        arrays |= {name: part for name in SCALINGS if (part := getattr(self, name)) is not None}
        arrays |= self.decision.arrays()
        names = {"classes": self.classes, "target_names": self.targets}
        return arrays | {name: array for name, array in names.items() if len(array)}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        depths = range(len(params["hidden"]) + 1)
        layers = [(arrays[f"weights_{depth}"], arrays[f"bias_{depth}"]) for depth in depths]
        classes, targets = (arrays.get(name, np.empty(0)) for name in ("classes", "target_names"))
        scalings = {name: arrays.get(name) for name in SCALINGS}
        return cls(layers, classes, targets, Decision.restore(arrays), **scalings)

    def grown(self, growth: Growth) -> Self:
        inputs = None if self.input_scaling is None else growth.by_feature(self.input_scaling.T).T
        layers, decision = grown_layers(self.layers, growth), self.decision.grown(growth)
        return replace(
            self, layers=layers, classes=growth.classes, decision=decision, input_scaling=inputs
        )

    @np.errstate(all="ignore")
    def forward(self, X: Encoded, rows: Array) -> Array:
        """Return (len(rows), outputs): the targets, or the classes' log probabilities."""
        (first, first_bias), *others = self.layers
        widths = [len(bias) for _, bias in self.layers]
        step = max(LEAST_PIECE_ROWS, PIECE_CELLS // max(widths))
        outputs = scratch_array((len(rows), widths[-1]), np.float64)
        times_first = _multiplier(X, first)
        for span in row_spans(len(rows), step):
            signal = times_first(rows[span])
            signal += first_bias
            for weights, bias in others:
                signal = np.maximum(signal, 0, out=signal) @ weights
                signal += bias
            outputs[span] = _log_softmax(signal) if len(self.classes) else signal
        return outputs

    def outputs(self) -> int:
        return len(self.layers[-1][1]) + len(self.classes)

    def predict_arrays(self, X: Encoded) -> Outputs:
        outputs = self.forward(X, np.arange(len(X)))
        if not len(self.classes):
            return regression.outputs(outputs[:, 0] if outputs.shape[1] == 1 else outputs)
        regression.require_finite(outputs)
        return self.decision.outputs(outputs, self.classes)._replace(values=np.exp(outputs))

    @np.errstate(all="ignore")  # the Trainer reports a metric that is not finite
    def evaluate(self, examples: Examples) -> Metrics:
        """Return the task's metrics, and as `loss` the MSE or the mean cross-entropy."""
        outputs, actual = self.forward(examples.X, examples.rows), examples.targets
        if not len(self.classes):
            metrics = regression.metrics(outputs, actual, examples.weights)
            return {"loss": metrics["mse"]} | metrics
        loss = _cross_entropy(outputs, actual, examples.weights)
        return {"loss": loss} | all_metrics(self.decision.answers(outputs), examples)

    def baseline(self, data: TrainingSet) -> Metrics:
        return self.decision.baseline(data) if len(self.classes) else regression.baseline(data)

    def summary(self, data: TrainingSet) -> MlpSummary:
        layers = [len(self.layers[0][0]), *(len(bias) for _, bias in self.layers)]
        count = sum(weights.size + bias.size for weights, bias in self.layers)
        if not len(self.classes):
            fits = self._fits(data)
            return MlpSummary(task="regression", layers=layers, parameters=count, targets=fits)
        return MlpSummary(
            task="classification",
            layers=layers,
            parameters=count,
            classes=self.classes.tolist(),
            **self.decision.summary(data, lambda held: self.forward(held.X, held.rows)),
        )

    def _fits(self, data: TrainingSet) -> list[TargetFit]:
        def by_target(examples: Examples) -> list[tuple[Array, Array]]:
            outputs = self.forward(examples.X, examples.rows)
            return list(zip(outputs.T, examples.targets.reshape(outputs.shape).T, strict=True))

        held = by_target(data.held_out) if data.held_out else []
        weights = data.held_out.weights if data.held_out else None
        return [
            TargetFit(
                name=str(self.targets[k]) if len(self.targets) else None,
                metrics=regression.metrics(*held[k], weights) if held else {},
                sample=Sample(held_out=bool(held), actual=y.tolist(), predicted=ours.tolist()),
            )
            for k, (ours, y) in enumerate(by_target(regression.sampled(data))[:SHOWN_TARGETS])
        ]

    def graph(self) -> str:
        names = (self.classes if len(self.classes) else self.targets).tolist()
        shapes = [weights.shape for weights, _ in self.layers]
        return mlp_graph.dot(shapes, [str(name) for name in names], len(self.classes) > 0)

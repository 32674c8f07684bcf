"""Which models have a graph, and how each of them scores a row."""

import json
from collections.abc import Callable
from inspect import getattr_static, isfunction
from typing import Any, NamedTuple

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Model
from fityard.algorithms.decision import Decision
from fityard.algorithms.gam_model import AdditiveModel
from fityard.algorithms.ipm_pa import LinearClassifier
from fityard.algorithms.lasso_model import LassoClassifier, LassoModel
from fityard.algorithms.linear import LinearRegressor
from fityard.algorithms.mlp_model import Perceptron
from fityard.errors import quoted
from fityard.features.ids import IdEncoder
from fityard.onnx_export import additive
from fityard.onnx_export.answers import PREDICTION, PROBABILITIES, answer_classes, answer_values
from fityard.onnx_export.encoding import Features, encode, input_names
from fityard.onnx_export.graph import Graph, Tensor, refusal
from fityard.onnx_export.products import expanded_scores, product

# A plug-in's subclass may have its own version of these methods, and keep its parent's graph.
BESIDE_PREDICTING = {"arrays", "baseline", "evaluate", "graph", "grown", "outputs", "summary"}


class Scores(NamedTuple):
    """A regression's predictions, or a classifier's scores. Two classes may share one column."""

    values: Tensor  # (rows, width)
    width: int


def _linear(graph: Graph, X: Features, model: LinearRegressor) -> Scores:
    weights = np.atleast_2d(model.coef).T
    values = graph.op("Add", product(graph, X, weights), np.asarray(model.intercept, float))
    return Scores(values, weights.shape[1])


def _lasso(graph: Graph, X: Features, model: LassoModel) -> Scores:
    weights = np.atleast_2d(model.coef).T
    if model.offset is not None:
        weights = np.vstack([weights, [1.0]])
    values = graph.op("Add", product(graph, X, weights), np.asarray(model.intercept, float))
    return Scores(_mean(graph, values, model.family), weights.shape[1])


def _gam(graph: Graph, X: Features, model: AdditiveModel) -> Scores:
    values = additive.predictor(graph, X, model)
    if model.offset is not None:
        assert X.numbers is not None
        values = graph.op("Add", values, graph.column(X.numbers, -1))
    return Scores(_mean(graph, values, model.family), len(model.heights))


def _ipm_pa(graph: Graph, X: Features, model: LinearClassifier) -> Scores:
    return Scores(expanded_scores(graph, X, model), model.weights.shape[1])


def _mlp(graph: Graph, X: Features, model: Perceptron) -> Scores:
    """A classifier's own softmax is left out. It lowers all of a row's scores alike."""
    (first, bias), *others = model.layers
    signal = graph.op("Add", product(graph, X, first), bias)
    for weights, bias in others:
        signal = graph.op("Add", graph.op("MatMul", graph.op("Relu", signal), weights), bias)
    return Scores(signal, len(bias))


def _mean(graph: Graph, predictor: Tensor, family: str) -> Tensor:
    return graph.op("Exp", predictor) if family == "poisson" else predictor


Scorer = Callable[[Graph, Features, Any], Scores]
SCORERS: dict[type, Scorer] = {
    LinearRegressor: _linear,
    LassoModel: _lasso,
    LassoClassifier: _lasso,
    AdditiveModel: _gam,
    LinearClassifier: _ipm_pa,
    Perceptron: _mlp,
}
CLASSIFIERS = LassoClassifier, AdditiveModel, LinearClassifier, Perceptron


def graph_of(trained: Trained) -> bytes:
    """See `to_onnx`."""
    model, encoder = trained.model, trained.encoder
    scorer, names = _scorer_of(trained), input_names(encoder)
    classifier = model if isinstance(model, CLASSIFIERS) and len(model.classes) else None
    has_probabilities = classifier is not None and classifier.decision.calibration is not None
    _require_free(names, [PREDICTION, PROBABILITIES] if has_probabilities else [PREDICTION])

    graph = Graph(names)
    X, description = encode(graph, encoder)
    values, width = scorer(graph, X, model)
    metadata: dict[str, Any] = {"params": trained.params}
    if classifier is None:
        answer_values(graph, values, width)
    else:
        if width == 1:
            values = graph.side_by_side([graph.op("Neg", values), values])
        answer_classes(graph, values, classifier.classes, classifier.decision)
        metadata["classes"] = classifier.classes.tolist()
    if isinstance(model, Perceptron) and width > 1 and not classifier and len(model.targets):
        metadata["targets"] = model.targets.tolist()
    if isinstance(encoder, IdEncoder):
        metadata["feature_ids"] = encoder.feature_ids.tolist()
        if encoder.words:
            metadata["words"] = encoder.words
    documents = {key: json.dumps(value, sort_keys=True) for key, value in metadata.items()}
    return graph.to_bytes(trained.algorithm, description, documents)


def _scorer_of(trained: Trained) -> Scorer:
    """Return the scorer of the model's nearest known class, if it predicts as that class does."""
    model = trained.model
    parent = next((kind for kind in type(model).__mro__ if kind in SCORERS), None)
    if parent is None:
        raise refusal(
            f"There is no graph for {trained.algorithm}, only for gam, generalized_lasso, ipm_pa, "
            "lasso and mlp. Export it as npz or json."
        )
    if own := _own_methods(model, parent):
        raise refusal(
            f"{trained.algorithm} has its own `{own[0]}`, which a graph of {parent.__name__} "
            "would not follow. Export it as npz or json."
        )
    return SCORERS[parent]


def _own_methods(model: Model, parent: type) -> list[str]:
    """Name the methods of `parent` that the model replaces, and that predicting may call."""
    own = [
        name
        for name in dir(parent)
        if not name.startswith("__")
        and name not in BESIDE_PREDICTING
        and isfunction(method := getattr_static(parent, name))
        and getattr_static(model, name) is not method
    ]
    if isinstance(model, CLASSIFIERS) and type(model.decision) is not Decision:
        own.append("decision")
    return own


def _require_free(inputs: list[str], outputs: list[str]) -> None:
    """Refuse a column whose name no input can have."""
    for name in inputs:
        if name in outputs or not name:
            fault = "has the name of an output" if name else "has no name"
            raise refusal(
                f"Its column {quoted(name)} {fault}, and each value of a graph needs its own. "
                "Rename the column in the file or by the option `names`, and train again."
            )

"""A graph's outputs: a regression's values, or what a classifier's `Decision` makes of scores."""

import numpy as np

from fityard.algorithms.decision import Decision
from fityard.data.arrays import Array
from fityard.onnx_export.graph import Graph, Tensor

PREDICTION, PROBABILITIES = "prediction", "probabilities"
LABEL_TYPES = {"f": np.float64, "i": np.int64, "u": np.int64, "b": np.bool_}  # or else strings


def answer_values(graph: Graph, values: Tensor, targets: int) -> None:
    """Give out (rows, targets) `values`. Those of a single target are (rows,), as in the route."""
    if targets == 1:
        graph.output(PREDICTION, graph.op("Squeeze", values, [1]), np.float64)
    else:
        graph.output(PREDICTION, values, np.float64, [targets])


def answer_classes(graph: Graph, scores: Tensor, classes: Array, decision: Decision) -> None:
    """Give out the labels for (rows, classes) `scores`, and if there are any the probabilities."""
    op, probabilities = graph.op, None
    if decision.calibration is not None:
        slope, offsets = decision.calibration
        below_best = op("Sub", scores, op("ReduceMax", scores, [1]))
        probabilities = op("Softmax", op("Add", op("Mul", below_best, slope), offsets), axis=1)
    if probabilities is None or decision.threshold is None or decision.positive is None:
        predicted = op("ArgMax", scores, axis=1, keepdims=0)
    else:
        others = np.delete(np.arange(len(classes)), decision.positive)
        best = op("ArgMax", op("Gather", scores, others, axis=1), axis=1, keepdims=0)
        of_positive = op("Gather", probabilities, decision.positive, axis=1)
        reached = op("GreaterOrEqual", of_positive, float(decision.threshold))
        predicted = op("Where", reached, decision.positive, op("Gather", others, best))
    labels = op("Gather", classes, predicted)
    graph.output(PREDICTION, labels, LABEL_TYPES.get(classes.dtype.kind, object))
    if probabilities is not None:
        graph.output(PROBABILITIES, probabilities, np.float64, [len(classes)])

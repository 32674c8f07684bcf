"""The `Decision` of a classifier that was fitted by its likelihood, and so needs no calibration."""

from collections.abc import Callable

import numpy as np

from fityard.algorithms.decision import Decision
from fityard.data.arrays import Array
from fityard.evaluation.calibration import Calibration, best_f1_threshold
from fityard.features.examples import TrainingSet


def likelihood_decision(
    data: TrainingSet, family: str, scored: Callable[[], tuple[Array, Array]]
) -> Decision:
    """`scored` gives some training rows and their (rows, classes) scores, for `best_f1`."""
    train, threshold = data.train, data.threshold
    # Class weights multiply the odds, and the offsets take that back.
    offsets: Array = np.zeros(len(data.classes))
    if data.class_weights is not None:
        offsets = -np.log(data.class_weights)
    calibration = Calibration(0.5 if family == "binomial" else 1.0, offsets)
    if isinstance(threshold, str):
        rows, scores = scored()
        shares = calibration.probabilities(scores)[:, train.positive]
        weights = np.ones(len(rows)) if train.weight is None else train.weight[rows]
        threshold = best_f1_threshold(shares, train.y[rows] == train.positive, weights)
    return Decision(calibration, train.positive, threshold)

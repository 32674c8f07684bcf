"""Laying out the weights of ipm_pa and mlp over more features and classes, for a warm start."""

import math

import numpy as np

from fityard.data.arrays import Array
from fityard.data.pairs import HASHED_SLOTS, pair_slots
from fityard.features.origin import Growth

# With more features, pairs share hashed slots. A new feature would move them all.
MOST_UNHASHED_FEATURES = (math.isqrt(8 * (HASHED_SLOTS - 1) + 1) - 1) // 2
NEW_CLASS_ODDS = 0.01  # against the best of the earlier classes, at most

Layers = list[tuple[Array, Array]]


def grown_linear_weights(weights: Array, degree: int, growth: Growth) -> Array:
    """Grow the `weights` of a `LinearClassifier`. What is new has the weight 0.

    Training keeps the sum of a row's scores at 0, so a new class does not win by that.
    """
    places, width = growth.feature_places, growth.encoder.width
    if width > len(places):
        rows = [places]
        if degree == 2:
            later, earlier = (places[k] for k in np.tril_indices(len(places)))
            rows.append(width + later * (later + 1) // 2 + earlier)
        wider = np.zeros((width + pair_slots(width, degree) + 1, weights.shape[1]), weights.dtype)
        wider[np.concatenate([*rows, [-1]])] = weights
        weights = wider
    if len(growth.classes) == len(growth.class_places):
        return weights
    if weights.shape[1] == 1:  # two classes share one column
        weights = np.hstack([-weights, weights])
    return growth.by_class(weights, 0.0)


def grown_layers(layers: Layers, growth: Growth) -> Layers:
    """Grow the `layers` of a `Perceptron`. A new feature has the weights 0.

    A new class scores a little below the mean of the others, so it starts unlikely in every row.
    """
    (first, first_bias), *others = layers
    *others, (weights, bias) = [(growth.by_feature(first), first_bias), *others]
    if len(growth.classes) > len(growth.class_places):
        weights = growth.by_class(weights, weights.mean(axis=1, keepdims=True))
        bias = growth.by_class(bias, bias.mean() + math.log(NEW_CLASS_ODDS))
    return [*others, (weights, bias)]

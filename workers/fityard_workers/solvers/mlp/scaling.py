"""Turning a network that was trained on scaled columns into one for the user's units, and back."""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.features.standardize import ColumnScaling
from fityard_workers.solvers.mlp.network import Layers


class EarlierNetwork(NamedTuple):
    """What a warm start takes from a `Perceptron`. Its layers are in the user's units."""

    layers: Layers
    input_scaling: Array | None
    target_scaling: Array | None


def in_user_units(layers: Layers, inputs: ColumnScaling, targets: ColumnScaling | None) -> Layers:
    """Fold the scalings into a copy of the first and last layers. Large offsets need float64."""
    folded = [(weights.astype(np.float64), bias.astype(np.float64)) for weights, bias in layers]
    weights, bias = folded[0]
    weights *= inputs.factor[:, None]
    shifted = np.flatnonzero(inputs.shift)
    bias -= (inputs.shift[shifted, None] * weights[shifted]).sum(axis=0)
    if targets is not None:
        weights, bias = folded[-1]
        weights *= targets.spread
        bias *= targets.spread
        bias += targets.shift
    return folded


def in_scaled_units(layers: Layers, inputs: ColumnScaling, targets: ColumnScaling | None) -> Layers:
    """Undo `in_user_units` in a copy. A column with spread 0 loses its weights."""
    scaled = [(weights.copy(), bias.copy()) for weights, bias in layers]
    if targets is not None:
        weights, bias = scaled[-1]
        weights *= targets.factor
        bias -= targets.shift
        bias *= targets.factor
    weights, bias = scaled[0]
    shifted = np.flatnonzero(inputs.shift)
    bias += (inputs.shift[shifted, None] * weights[shifted]).sum(axis=0)
    weights *= inputs.spread[:, None]
    return scaled


def kept_scaling(measured: ColumnScaling, earlier: Array | None, weights: Array) -> ColumnScaling:
    """Return the scaling under which a network goes on, so that a step means what it did before.

    `earlier` is the network's (2, columns) shifts and spreads, which a model of 0.2.0 lacks. Where
    it has no spread, that of the new rows counts. `weights` is (columns, units).
    """
    shift, spread = measured
    if earlier is not None:
        shift, spread = np.where(earlier[1] > 0, earlier, measured)
    # The new rows may lack a level, or hold a number constant. Its weights must survive that.
    idle = (spread == 0) & weights.any(axis=1)
    return ColumnScaling(shift, np.where(idle, np.maximum(np.abs(shift), 1), spread))

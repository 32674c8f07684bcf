"""Turning a network that was trained on scaled columns into one for the user's units."""

import numpy as np

from fityard.features.standardize import ColumnScaling
from fityard_workers.solvers.mlp.network import Layers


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

"""A quick guess at which columns of a wide model are worth shuffling.

Each function returns some columns, ascending, and how far each moves the scores of the sample.
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.evaluation.profiles import distinct
from fityard.explanations.columns import NOWHERE, Columns, Method
from fityard.explanations.held_out import HeldOut
from fityard.explanations.shuffling import Entries


def by_weights(entries: Entries, rows: int, weights: Array, inputs: Columns) -> tuple[Array, Array]:
    """For a linear model: the variance of each feature's products, summed within its column."""
    features, which = distinct(entries.features)
    sizes = _variances(which, entries.values, rows) * np.square(weights[features]).sum(axis=1)
    return _summed(inputs.owners_of(features), sizes)


def by_effects(method: Method, sample: HeldOut, inputs: Columns) -> tuple[Array, Array]:
    """For a model that can be explained: the variance of each column's effects."""
    if sample.has_classes and method.outputs > 1:
        chosen = sample.actual.argmax(axis=1)
    else:
        chosen = np.arange(len(sample.rows)) % method.outputs
    effects, others, _ = method(sample.X, sample.rows, chosen)
    owners = np.hstack([np.broadcast_to(inputs.fixed, (len(chosen), len(inputs.fixed))), others])
    columns, which = distinct(owners[owners != NOWHERE])
    return columns, _variances(which, effects[owners != NOWHERE], len(chosen))


def by_correlation(entries: Entries, predictions: Array, inputs: Columns) -> tuple[Array, Array]:
    """For any other: how much of the (rows, outputs) predictions each feature explains alone."""
    features, which = distinct(entries.features)
    centred = (predictions - predictions.mean(axis=0)).T
    sums = np.array([np.bincount(which, entries.values * own[entries.places]) for own in centred])
    sizes = np.square(sums).sum(axis=0) / _variances(which, entries.values, len(predictions))
    return _summed(inputs.owners_of(features), np.where(np.isfinite(sizes), sizes, 0))


def _variances(which: Array, values: Array, rows: int) -> Array:
    """Return the variance of each group of `values`, filled up with zeros to `rows`."""
    means = np.bincount(which, values) / rows
    squares = np.bincount(which, np.square(values - means[which]))
    variances: Array = (squares + (rows - np.bincount(which)) * means**2) / rows
    return variances


def _summed(owners: Array, sizes: Array) -> tuple[Array, Array]:
    columns, which = distinct(owners)
    return columns, np.bincount(which, sizes)

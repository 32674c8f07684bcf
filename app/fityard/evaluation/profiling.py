"""Taking the profile of a fit's training rows. `profiles` describes what it holds."""

from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from fityard.data.arrays import Array, row_spans
from fityard.data.blocks import Blocks
from fityard.data.dataset import Dataset
from fityard.data.matrix import Encoded, width_of
from fityard.data.table import Table
from fityard.evaluation.profiles import (
    Average,
    Watched,
    bin_counts,
    distinct,
    drawn,
    input_columns,
    measure_of,
    measured,
    sample_for,
)
from fityard.features.encoders import Encoder
from fityard.features.examples import TrainingSet
from fityard.features.ids import IdEncoder
from fityard.features.rows import take_rows
from fityard.features.table_columns import Category, DateLevels
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder

MOST_COLUMNS = 200
SAMPLE_CELLS, FEWEST_ROWS, MOST_ROWS = 50_000, 500, 2000
QUANTILES = np.arange(1, 10) / 10
# A level or a sparse feature that is rarer may owe its place among the commonest to luck.
MOST_LEVELS, LEAST_COUNT, LEAST_SHARE = 20, 10, 0.01
MOST_MEANS = 20_000
PIECE_CELLS = 1 << 20


def profile_of(
    dataset: Dataset, data: TrainingSet, first: Sequence[str] = ()
) -> dict[str, Any] | None:
    """Return the `Profile` of the training rows as JSON, or None for a signal, which has none.

    Of a table with more than MOST_COLUMNS, those named in `first` are kept before the others.
    """
    encoder, train = data.encoder, data.train
    # A plug-in may make rows or features of its own.
    if not encoder.width or (len(train.X), width_of(train.X)) != (len(dataset), encoder.width):
        return None
    watched = _watched(data, first) if isinstance(dataset, Table) else []
    size = SAMPLE_CELLS // (len(watched) or min(encoder.width, MOST_COLUMNS))
    rows = np.sort(train.rows[drawn(len(train.rows), min(max(size, FEWEST_ROWS), MOST_ROWS))])
    weights = None if train.weight is None else train.weight[rows].astype(np.float64)
    if weights is not None:
        weights = weights / weights.max() if weights.any() else None
    columns: list[dict[str, Any]] = []
    values = np.empty((0, len(rows)))
    if isinstance(encoder, IdEncoder):
        features = FeatureSample(train.X, rows, weights)
        common = features.commonest(max(LEAST_COUNT, LEAST_SHARE * len(rows)), MOST_COLUMNS)
        columns = [{"column": k, "measure": "values"} for k in features.found[common].tolist()]
        values, average = features.values(common), features.average()
    else:
        average = average_of(encoder, train.X, rows, weights)
        if isinstance(dataset, Table) and watched:
            columns = [{"column": one.name, "measure": one.measure} for one in watched]
            values = np.array(list(measured(sample_for(encoder, dataset, watched, rows), watched)))
    _add_bins(columns, values, weights)
    profile = {"rows": len(rows), "columns": columns, "average": average.model_dump()}
    if weights is not None:  # Kish's effective sample size
        profile["weighted_rows"] = float(weights.sum() ** 2 / (weights @ weights))
    return profile


def _watched(data: TrainingSet, first: Sequence[str]) -> list[Watched]:
    if isinstance(data.encoder, TextEncoder):
        return [Watched(name, "lengths", None) for name in data.encoder.columns[:MOST_COLUMNS]]
    columns = input_columns(data.encoder)
    if len(columns) > MOST_COLUMNS:
        columns = {name: columns[name] for name in first if name in columns} | columns
    used = (column for column in columns.values() if column.missing_share != 1)
    return [
        Watched(c.name, "gaps" if c.name == data.dependence.time_column else measure_of(c), c)
        for c in islice(used, MOST_COLUMNS)
    ]


def _shares(rows: Array, weights: Array | None) -> Array:
    return np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()


class FeatureSample:
    """Some rows of a matrix. It counts and averages the features that are `found` there."""

    def __init__(self, X: Encoded, rows: Array, weights: Array | None) -> None:
        self._X, self._rows, shares = X, rows, _shares(rows, weights)
        if isinstance(X, np.ndarray):
            self.found = np.arange(X.shape[1])
            self._counts: Array = np.zeros(X.shape[1])
            self._means: Array = np.zeros(X.shape[1])
            for span in row_spans(len(rows), max(PIECE_CELLS // X.shape[1], 1)):
                piece = X.take(rows[span], axis=0)
                self._counts += np.count_nonzero(piece, axis=0)
                self._means += shares[span] @ piece
            return
        sample = take_rows(X, rows)
        self.found, self._which = distinct(sample.indices)  # of each entry, as are the next two
        self._places = np.repeat(np.arange(len(rows)), np.diff(sample.indptr))
        self._values = sample.data
        self._counts = np.bincount(self._which, sample.data != 0)
        self._means = np.bincount(self._which, sample.data * shares[self._places])

    def commonest(self, least: float, most: int) -> Array:
        """Return up to `most` ascending places in `found`, each not 0 in at least `least` rows."""
        common = np.flatnonzero(self._counts >= least)
        return np.sort(common[np.argsort(-self._counts[common], kind="stable")[:most]])

    def values(self, chosen: Array) -> Array:
        """Return (len(chosen), rows) float64 for some places in `found`."""
        if isinstance(self._X, np.ndarray):
            return self._X[self._rows, chosen[:, None]].astype(np.float64, copy=False)
        lines = np.full(len(self.found), len(chosen))  # all others share a spare line
        lines[chosen] = np.arange(len(chosen))
        values = np.zeros((len(chosen) + 1, len(self._rows)))
        values[lines[self._which], self._places] = self._values
        return values[:-1]

    def average(self) -> Average:
        filled = self.commonest((len(self._rows) + 1) / 2, MOST_MEANS)
        return Average(features=self.found[filled].tolist(), means=self._means[filled].tolist())


def average_of(encoder: Encoder, X: Encoded, rows: Array, weights: Array | None) -> Average:
    """Average a table's indicators, or those features of a matrix that are mostly not 0.

    The means of a table's numbers are in its encoder already.
    """
    if isinstance(encoder, IdEncoder):
        return FeatureSample(X, rows, weights).average()
    if not isinstance(encoder, TableEncoder):
        return Average()
    shares = _shares(rows, weights)
    has_levels = [isinstance(column, Category | DateLevels) for column in encoder.columns]
    if not any(has_levels):
        return Average()
    if isinstance(X, Blocks):
        codes = X.codes.take(rows, axis=0)
        means = np.bincount(codes.ravel() + 1, shares.repeat(codes.shape[1]), X.width + 1)[1:]
    else:
        means = shares @ (X.take(rows, axis=0) if isinstance(X, np.ndarray) else take_rows(X, rows))
        means *= np.repeat(has_levels, [column.width for column in encoder.columns])
    features = np.flatnonzero(means)
    features = np.sort(features[np.argsort(-means[features], kind="stable")[:MOST_MEANS]])
    return Average(features=features.tolist(), means=means[features].round(6).tolist())


def _add_bins(columns: list[dict[str, Any]], values: Array, weights: Array | None) -> None:
    """Complete the fields of each `ColumnProfile`, from (columns, rows) `values`."""
    rows = values.shape[1]
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan), axis=1)  # gaps come last
    filled = np.count_nonzero(ordered == ordered, axis=1)
    means = np.nansum(ordered / np.maximum(filled, 1)[:, None], axis=1).tolist()
    parts = zip(
        columns, values, ordered, filled.tolist(), means, *_cuts(ordered, filled), strict=True
    )
    for column, own, in_order, count, mean, cuts, middles in parts:
        edges: list[float] = []
        levels: list[int] = []
        counts = [count, rows - count]
        if column["measure"] == "levels":
            column["levels"] = levels = _commonest(own[own >= 0].astype(np.intp), rows)
            counts = bin_counts(own, edges, levels).tolist()
        elif column["measure"] != "gaps" and count:
            inner = {cut: edge for cut, edge in zip(cuts, middles, strict=True) if 0 < cut < count}
            edges = list(inner.values())
            counts = [stop - start for start, stop in pairwise([0, *inner, count, rows])]
            if not edges:
                edges = _around(float(in_order[0]))
                counts = bin_counts(own, edges, levels).tolist()
            column |= {"edges": edges, "mean": mean}
        column["counts"] = counts
        if weights is not None:
            weighted = bin_counts(own, edges, levels, weights)
            column["weighted_shares"] = (weighted / weighted.sum()).round(5).tolist()


def _commonest(codes: Array, rows: int) -> list[int]:
    counts = np.bincount(codes)
    order = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    return sorted(order[counts[order] >= max(LEAST_COUNT, LEAST_SHARE * rows)].tolist())


def _cuts(ordered: Array, filled: Array) -> tuple[list[list[int]], list[list[float]]]:
    """Cut each line of ascending numbers near its deciles. Return the positions and the edges.

    A value that fills a tenth gets a bin to itself. An edge lies halfway between two values, so
    rounding in another file moves no value across it. Some cuts repeat, or lie at either end.
    """
    places = (QUANTILES * np.maximum(filled - 1, 0)[:, None]).astype(np.intp)
    deciles = np.take_along_axis(ordered, places, axis=1)
    starts, stops = np.empty((2, *places.shape), np.intp)
    for k, line in enumerate(ordered):
        starts[k], stops[k] = line.searchsorted(deciles[k]), line.searchsorted(deciles[k], "right")
    is_long = 10 * (stops - starts) > filled[:, None]
    cuts = np.sort(np.hstack([stops, np.where(is_long, starts, 0)]), axis=1)
    below, above = (
        np.take_along_axis(ordered, own.clip(0, ordered.shape[1] - 1), axis=1)
        for own in (cuts - 1, cuts)
    )
    middles = below / 2 + above / 2  # of two neighbouring floats, that may be the upper
    return cuts.tolist(), np.where(middles < above, middles, below).tolist()


def _around(only: float) -> list[float]:
    """Return the edges of a bin for a constant column's value."""
    margin = abs(only) * 1e-6 or 1e-30
    return [edge for edge in (only - margin, only + margin) if abs(edge) < np.inf]

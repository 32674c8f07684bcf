"""Taking the profile of a fit's training rows. `profiles` describes what it holds."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.dataset import Dataset
from fityard.data.matrix import Encoded, width_of
from fityard.data.table import Table
from fityard.evaluation.profiles import (
    Measure,
    Watched,
    bin_counts,
    drawn,
    input_columns,
    measure_of,
    measured,
    sample_for,
)
from fityard.features.examples import TrainingSet
from fityard.features.ids import IdEncoder
from fityard.features.rows import take_rows
from fityard.features.table_columns import Category, DateLevels
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder

MOST_COLUMNS = 200
SAMPLE_CELLS, FEWEST_ROWS, MOST_ROWS = 100_000, 500, 5000
QUANTILES = np.arange(1, 10) / 10
# A level or a sparse feature that is rarer may owe its place among the commonest to luck.
MOST_LEVELS, LEAST_COUNT, LEAST_SHARE = 20, 10, 0.01
MOST_MEANS = 20_000

Measured = tuple[str | int, Measure, Array]  # a column, and its (rows,) values


def profile_of(
    dataset: Dataset, data: TrainingSet, first: Sequence[str] = ()
) -> dict[str, Any] | None:
    """Return the `Profile` of the training rows as JSON, or None for a signal, which has none.

    Of a table with more than MOST_COLUMNS, those named in `first` are kept before the others.
    """
    encoder, train = data.encoder, data.train
    if not encoder.width or len(train.X) != len(dataset):  # a plug-in may make rows of its own
        return None
    watched = _watched(data, first) if isinstance(dataset, Table) else []
    size = SAMPLE_CELLS // (len(watched) or min(encoder.width, MOST_COLUMNS))
    rows = np.sort(train.rows[drawn(len(train.rows), min(max(size, FEWEST_ROWS), MOST_ROWS))])
    weights = None if train.weight is None else train.weight[rows].astype(np.float64)
    if weights is not None:
        weights = weights / weights.max() if weights.any() else None
    columns: Iterator[Measured] = iter(())
    average: dict[str, Any] = {}
    if isinstance(encoder, IdEncoder) and width_of(train.X) == encoder.width:
        columns, average = _of_matrix(train.X, rows, weights)
    elif isinstance(dataset, Table) and watched:
        columns = _of_table(dataset, data, watched, rows)
        if isinstance(encoder, TableEncoder) and width_of(train.X) == encoder.width:
            average = _level_shares(encoder, train.X, rows, weights)
    profiles = [_column_profile(*column, weights) for column in columns]
    profile: dict[str, Any] = {"rows": len(rows), "columns": profiles, "average": average}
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


def _of_table(
    table: Table, data: TrainingSet, watched: list[Watched], rows: Array
) -> Iterator[Measured]:
    sample = sample_for(data.encoder, table, watched, rows)
    for one, values in zip(watched, measured(sample, watched), strict=True):
        yield one.name, one.measure, values


def _of_matrix(
    X: Encoded, rows: Array, weights: Array | None
) -> tuple[Iterator[Measured], dict[str, Any]]:
    """Measure the features that are most often not 0, and average those that mostly are not."""
    sample: Any
    if isinstance(X, np.ndarray):
        sample = X.take(rows, axis=0)
        features, counts = np.arange(X.shape[1]), np.count_nonzero(sample, axis=0)
    else:
        sample = take_rows(X, rows)
        features, counts = np.unique(sample.indices[sample.data != 0], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    features, counts = features[order], counts[order]
    filled = np.sort(features[2 * counts > len(rows)][:MOST_MEANS])
    common = counts >= max(LEAST_COUNT, LEAST_SHARE * len(rows))
    watched = np.sort(features[common][:MOST_COLUMNS])
    shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
    average = {"features": filled.tolist(), "means": (shares @ sample[:, filled]).tolist()}
    values = sample[:, watched] if isinstance(X, np.ndarray) else sample[:, watched].toarray()
    by_column = zip(watched.tolist(), values.T.astype(np.float64, order="C"), strict=True)
    return ((feature, "values", own) for feature, own in by_column), average


def _level_shares(
    encoder: TableEncoder, X: Encoded, rows: Array, weights: Array | None
) -> dict[str, Any]:
    """Average a table's indicators. The means of its numbers are in the encoder already."""
    has_levels = [isinstance(column, Category | DateLevels) for column in encoder.columns]
    if not any(has_levels):
        return {}
    shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
    if isinstance(X, Blocks):
        codes = X.codes.take(rows, axis=0)
        means = np.bincount(codes.ravel() + 1, shares.repeat(codes.shape[1]), X.width + 1)[1:]
    else:
        means = shares @ (X.take(rows, axis=0) if isinstance(X, np.ndarray) else take_rows(X, rows))
        means *= np.repeat(has_levels, [column.width for column in encoder.columns])
    features = np.flatnonzero(means)
    features = np.sort(features[np.argsort(-means[features], kind="stable")[:MOST_MEANS]])
    return {"features": features.tolist(), "means": means[features].round(6).tolist()}


def _column_profile(
    column: str | int, measure: Measure, values: Array, weights: Array | None
) -> dict[str, Any]:
    """Return the fields of a `ColumnProfile`."""
    profile: dict[str, Any] = {"column": column, "measure": measure}
    filled, edges, levels = values[np.isfinite(values)], [], []
    if measure == "levels":
        profile["levels"] = levels = _commonest(filled[filled >= 0].astype(np.intp), len(values))
    elif measure != "gaps" and len(filled):
        filled.sort()
        profile["edges"] = edges = _edges(filled)
        profile["mean"] = float((filled / len(filled)).sum())
    profile["shares"] = (bin_counts(values, edges, levels) / len(values)).round(5).tolist()
    if weights is not None:
        counts = bin_counts(values, edges, levels, weights)
        profile["weighted_shares"] = (counts / counts.sum()).round(5).tolist()
    return profile


def _commonest(codes: Array, rows: int) -> list[int]:
    counts = np.bincount(codes)
    order = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    return sorted(order[counts[order] >= max(LEAST_COUNT, LEAST_SHARE * rows)].tolist())


def _edges(ordered: Array) -> list[float]:
    """Cut ascending numbers near their deciles. A value that fills a tenth gets a bin to itself.

    An edge lies halfway between two values, so rounding in another file moves no value across it.
    """
    if ordered[0] == ordered[-1]:
        only = float(ordered[0])
        margin = abs(only) * 1e-6 or 1e-30
        return [edge for edge in (only - margin, only + margin) if abs(edge) < np.inf]
    deciles = ordered[(QUANTILES * (len(ordered) - 1)).astype(np.intp)]
    starts, stops = ordered.searchsorted(deciles), ordered.searchsorted(deciles, "right")
    cuts = {*stops.tolist(), *starts[10 * (stops - starts) > len(ordered)].tolist()}
    inner = np.array(sorted(cuts - {0, len(ordered)}), np.intp)
    edges: list[float] = (ordered[inner - 1] / 2 + ordered[inner] / 2).tolist()
    return edges

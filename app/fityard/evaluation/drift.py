"""Comparing new rows with the profile of a model's training rows, column by column.

A shift is measured by the population stability index, PSI = Σ (q − p) ln(q / p), where p and q are
a bin's shares in training and now. Small samples have a large PSI by chance, so a column is
reported only if a G-test also rejects that both samples have one source.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, rel_entr

from fityard.data.arrays import Array, row_spans
from fityard.data.dataset import Dataset
from fityard.data.matrix import Matrix, SparseRows
from fityard.data.table import Table
from fityard.errors import quoted
from fityard.evaluation.profiles import (
    ColumnProfile,
    Profile,
    Watched,
    bin_counts,
    drawn,
    input_columns,
    measured,
    read_profile,
    sample_for,
    table_rows,
)
from fityard.features.encoders import Encoder
from fityard.features.ids import IdEncoder
from fityard.features.rows import take_rows
from fityard.features.table_columns import Category
from fityard.schemas.base import Notice
from fityard.schemas.drift import Drift

LEAST_PSI = 0.1
FALSE_ALARMS = 1e-4  # the chance of any, for all columns together
FEWEST_ROWS = 30  # with fewer, the G-test's chances cannot be trusted
SAMPLE_CELLS, LEAST_SAMPLE, MOST_SAMPLE = 1_000_000, 2000, 20_000
PIECE_CELLS = 1 << 21
SHOWN_COLUMNS = 5


class Shift(NamedTuple):
    """How far some rows are from the training `shares`, and the `chance` of that without drift."""

    psi: float
    beyond_chance: float  # the PSI, less what samples of these sizes have on average
    chance: float
    of_gaps: float  # the part of the PSI that missing values make
    shares: Array


def drift_of(
    profile: dict[str, Any] | None, encoder: Encoder, dataset: Dataset, among: Array | None = None
) -> list[Drift] | None:
    """Return the columns of `dataset` that have shifted, largest first. It reads only a sample.

    `among` are the ascending rows that count, by default all. None means that nothing can be said:
    there is no profile, or either side has too few rows.
    """
    count = len(dataset if among is None else among)
    if profile is None or count < FEWEST_ROWS:
        return None
    trained = read_profile(profile, encoder)
    if trained.rows < FEWEST_ROWS or not trained.columns:
        return None
    size = min(max(SAMPLE_CELLS // len(trained.columns), LEAST_SAMPLE), MOST_SAMPLE)
    rows, columns = drawn(count, size), input_columns(encoder)
    if among is not None:
        rows = among[rows]
    if isinstance(encoder, IdEncoder):
        found = _of_features(trained, encoder, dataset, rows)
    elif isinstance(dataset, Table):
        named = ((str(own.column), own.measure) for own in trained.columns)
        watched = [Watched(name, measure, columns.get(name)) for name, measure in named]
        found = measured(sample_for(encoder, dataset, watched, rows), watched)
    else:  # counts of words, for a model of text
        return None
    drift = []
    for own, values in zip(trained.columns, found, strict=True):
        counts = bin_counts(values, own.edges, own.levels)
        shift = _nearest_shift(trained, own, counts)
        if shift.beyond_chance < LEAST_PSI or shift.chance * len(trained.columns) > FALSE_ALARMS:
            continue
        name = encoder.name(own.column) if isinstance(own.column, int) else own.column
        known = column.known if isinstance(column := columns.get(name), Category) else []
        detail = _described(own, known, shift, counts / len(values), values)
        drift.append(Drift(column=name, psi=round(shift.psi, 4), detail=detail))
    return sorted(drift, key=lambda one: -one.psi)


def drift_warnings(drift: list[Drift] | None) -> list[Notice]:
    """Return one warning that names the largest shifts, if there are any."""
    if not drift:
        return []
    shown = " ".join(
        f"{quoted(one.column)} (PSI {one.psi:.2f}): {one.detail}" for one in drift[:SHOWN_COLUMNS]
    )
    subject = "One column has" if len(drift) == 1 else f"{len(drift)} columns have"
    detail = (
        f"{subject} shifted since training. {shown} "
        "Check how the rows were made, or train again on recent ones."
    )
    return [Notice(code="drift", detail=detail)]


def _of_features(
    trained: Profile, encoder: IdEncoder, dataset: Dataset, rows: Array
) -> Iterator[Array]:
    """Return the (rows,) values of each feature of a matrix's profile."""
    features = [int(own.column) for own in trained.columns]
    size = len(rows)
    if isinstance(dataset, Matrix) and not isinstance(dataset.rows, SparseRows):
        size = max(PIECE_CELLS // max(dataset.rows.shape[1], 1), 1)
    values = np.empty((len(features), len(rows)))
    for span in row_spans(len(rows), size):
        X = encoder.transform(_rows_of(dataset, rows[span]))
        if isinstance(X, SparseRows):
            values[:, span] = take_rows(X, np.arange(len(X)))[:, features].toarray().T
        else:
            values[:, span] = X[:, features].T
    return iter(values)


def _rows_of(dataset: Dataset, rows: Array) -> Dataset:
    if isinstance(dataset, Table):
        return table_rows(dataset, list(dataset.types), rows)
    if not isinstance(dataset.rows, SparseRows):
        return Matrix(dataset.rows.take(rows, axis=0), dataset.feature_ids, None, dataset.words)
    own = take_rows(dataset.rows, rows)
    sparse = SparseRows(own.indptr, own.indices, own.data, dataset.rows.width)
    return replace(dataset, rows=sparse, labels=None, weights=None)


def _nearest_shift(trained: Profile, own: ColumnProfile, counts: Array) -> Shift:
    """New rows may be like the training rows as they stood, or like those that they stood for."""
    shifts = [_shift(own.counts, trained.rows, counts)]
    if own.weighted_shares and trained.weighted_rows:
        shifts.append(_shift(own.weighted_shares, trained.weighted_rows, counts))
    return min(shifts, key=lambda shift: shift.psi)


def _shift(shares: Sequence[float], trained_rows: float, counts: Array) -> Shift:
    all_shares, rows = np.array(shares) / sum(shares), counts.sum()
    used = (all_shares > 0) | (counts > 0)
    p, q, freedom = all_shares[used], counts[used] / rows, int(used.sum()) - 1
    pooled = (trained_rows * p + rows * q) / (trained_rows + rows)
    g = 2 * (trained_rows * rel_entr(p, pooled).sum() + rows * rel_entr(q, pooled).sum())
    # An empty bin would make the PSI infinite, so it counts as half a row.
    p = np.where(p > 0, p, np.minimum(0.5 / trained_rows, q))
    q = np.where(q > 0, q, np.minimum(0.5 / rows, p))
    terms = (q - p) * np.log(q / p)
    psi = float(terms.sum())
    by_chance = freedom * (1 / trained_rows + 1 / rows)
    chance = chdtrc(freedom, max(g, 0)) if freedom else 1.0
    return Shift(psi, psi - by_chance, chance, terms[-1] if used[-1] else 0.0, all_shares)


def _described(own: ColumnProfile, known: list[str], shift: Shift, q: Array, values: Array) -> str:
    """Say what changed most, from the shares of training to the shares `q` of `values`."""
    p = shift.shares

    def went(what: str, bins: slice) -> str:
        return f"{what} went from {p[bins].sum():.0%} to {q[bins].sum():.0%} of the rows."

    change = np.abs(q - p)
    # Gaps take their rows from all other bins, and may so change exactly as much as one of them.
    if 2 * change[-1] >= change[:-1].sum() * 1.5 or 2 * shift.of_gaps > shift.psi:
        return went("Missing values", slice(-1, None))
    most = int(change[:-1].argmax())
    if own.measure == "levels":
        if most == len(own.levels) or change[-2] >= 0.9 * change[most]:
            return went("Rare or new levels", slice(-2, -1))
        return went(f"The level {quoted(known[own.levels[most]])}", slice(most, most + 1))
    filled = values[np.isfinite(values)]
    if own.mean is None or not own.edges or not len(filled):
        return went("Missing values", slice(-1, None))
    # The edge at which the two distributions lie furthest apart, as in Kolmogorov's test.
    edge = int(np.abs(np.cumsum(q - p)[: len(own.edges)]).argmax())
    mean, of = ("mean length", "Lengths") if own.measure == "lengths" else ("mean", "Values")
    means = f"The {mean} went from {_number(own.mean)} to {_number((filled / len(filled)).sum())}."
    return f"{means} {went(f'{of} above {_number(own.edges[edge])}', slice(edge + 1, -1))}"


def _number(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"

"""Permutation importance: how much a model's held-out loss rises once a column is shuffled.

The loss is a share of that of predicting the mean, so an importance is a fall in R². The work is
bounded by counts and never by the clock, so the same job gives the same numbers.

Source: Breiman, "Random Forests" (2001), section 10.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from fityard.algorithms.base import Model
from fityard.data.arrays import Array, row_spans
from fityard.data.matrix import width_of
from fityard.errors import BadInput
from fityard.evaluation.profiling import average_of
from fityard.explanations import screening
from fityard.explanations.columns import Columns
from fityard.explanations.held_out import HeldOut, cells_a_row
from fityard.explanations.methods import linear_form, method_for, predicts_counts
from fityard.explanations.shuffling import (
    UNSHUFFLED,
    ShuffledProducts,
    ShuffledRows,
    entries_of,
)
from fityard.features.examples import TrainingSet
from fityard.schemas.importance import Importance

MOST_COLUMNS, LEADING_COLUMNS = 100, 10
MOST_SHUFFLES, FEWEST_ROWS = 10, 30
# How many shuffled rows a job may predict: so many for each training row, within these bounds.
ROWS_A_TRAINING_ROW, LEAST_ROWS, MOST_ROWS = 2, 4000, 40_000
LEAST_CELLS = 8_000_000  # very wide rows get only so many values in place of LEAST_ROWS
LINEAR_ROWS = 20_000  # for a linear model, whose rows cost the same however wide they are
PIECE_CELLS = 1 << 17
SCREENING_STEPS = 1

Shuffled = Callable[[Array, Array, Array], Array]


@np.errstate(all="ignore")
def importance_of(model: Model, data: TrainingSet) -> dict[str, float] | None:
    """Measure up to MOST_COLUMNS input columns on the held-out rows.

    None means that there are no such rows, or no targets, or that those are all the same.
    """
    held, encoder = data.held_out, data.encoder
    if held is None or not held.y.size or not 0 < encoder.width == width_of(held.X):
        return None
    sample = HeldOut.drawn(held, len(data.classes), predicts_counts(model))
    if sample is None:
        return None
    inputs = Columns(encoder)
    try:
        model.require_predicts()
        if (form := linear_form(model)) and len(form.weights) == encoder.width:
            entries, rows = entries_of(sample), len(sample.rows)
            screen = partial(screening.by_weights, entries, rows, form.weights, inputs)
            columns = _best(inputs, screen, MOST_COLUMNS)
            owners = inputs.owners_of(entries.features)
            exchanged = ShuffledProducts(model, form, entries, owners, rows, columns)
            rises = _rises(exchanged, sample, columns, LINEAR_ROWS, cells=1)
        else:
            shuffled, cells = ShuffledRows(model, sample, inputs), cells_a_row(held.X)
            least = min(LEAST_ROWS, LEAST_CELLS // cells)
            budget = min(max(ROWS_A_TRAINING_ROW * len(data.train.rows), least), MOST_ROWS)
            most = min(max(budget // FEWEST_ROWS, 2 * LEADING_COLUMNS), MOST_COLUMNS)
            columns = _best(inputs, partial(_screened, model, shuffled, sample, inputs), most)
            rises = _rises(shuffled, sample, columns, budget, cells)
    except BadInput:  # as when a shuffled row overflows. The model itself is sound
        return None
    if not np.isfinite(rises).all():
        return None
    return dict(zip(map(inputs.name, columns.tolist()), rises.tolist(), strict=True))


def ranked(folds: Sequence[Mapping[str, float] | None]) -> list[Importance] | None:
    """Average the importance of each fit that has one, and list the largest first."""
    measured = [fold for fold in folds if fold is not None]
    means: dict[str, float] = {}
    for fold in measured:
        for column, importance in fold.items():
            means[column] = means.get(column, 0.0) + importance / len(measured)
    best = sorted(means, key=lambda column: -means[column])[:MOST_COLUMNS]
    listed = [
        Importance(column=column, importance=round(means[column], 6) + 0.0) for column in best
    ]
    return listed if measured else None


def _best(inputs: Columns, screen: Callable[[], tuple[Array, Array]], most: int) -> Array:
    """Return all columns, or of too many the `most` that `screen` finds best. They ascend."""
    if inputs.count <= MOST_COLUMNS:
        return np.arange(inputs.count)
    columns, sizes = screen()
    best = np.argsort(-sizes, kind="stable")[:most]
    return np.sort(columns[best[sizes[best] > 0]])


def _screened(
    model: Model, shuffled: Shuffled, sample: HeldOut, inputs: Columns
) -> tuple[Array, Array]:
    centred = Columns(inputs.encoder, average_of(inputs.encoder, sample.X, sample.rows, None))
    if (method := method_for(model, centred, SCREENING_STEPS)) is not None:
        return screening.by_effects(method, sample, centred)
    places = np.arange(len(sample.rows))
    predictions = shuffled(places, places, np.array([UNSHUFFLED]))[0]
    return screening.by_correlation(entries_of(sample), predictions, inputs)


def _rises(shuffled: Shuffled, sample: HeldOut, columns: Array, budget: int, cells: int) -> Array:
    """Return (columns,) rises of the loss, from about `budget` shuffled rows of `cells` values.

    If that is too few for all, half of it goes to the columns that lead after the first half.
    """
    if not len(columns):
        return np.empty(0)
    rows, outputs = sample.actual.shape
    every = rows * min(MOST_SHUFFLES, rows - 1)
    places = np.arange(rows)
    before = sample.losses(shuffled(places, places, np.array([UNSHUFFLED]))[0], places)

    def measure(columns: Array, budget: int) -> Array:
        # The sample's order is random, so each shift along it is a shuffle that moves every row.
        shifts, places = np.divmod(
            np.arange(min(max(budget // len(columns), FEWEST_ROWS), every)), rows
        )
        donors = (places + shifts + 1) % rows
        weights = sample.weights[places] * sample.weights[donors]
        rises = np.zeros(len(columns))
        piece_rows = max(PIECE_CELLS // max(cells, outputs), FEWEST_ROWS)
        for span in row_spans(len(places), piece_rows):
            own = places[span]
            for some in row_spans(len(columns), piece_rows // len(own)):
                after = sample.losses(shuffled(own, donors[span], columns[some]), own)
                rises[some] += (after - before[own]) @ weights[span]
        return rises / float(weights.sum())

    if len(columns) <= 2 * LEADING_COLUMNS or len(columns) * every <= budget:
        return measure(columns, budget)
    rises = measure(columns, budget // 2)
    leading = np.argsort(-np.abs(rises), kind="stable")[:LEADING_COLUMNS]
    rises[leading] = measure(columns[leading], budget // 2)
    return rises

"""Columns that give the target away, such as a date of cancellation beside `churned`.

A sample of the rows is sorted by each column in turn. If neighbours then have almost the same
target, the column predicts it, whether by a line, a curve, its levels or its gaps. The measure
follows Chatterjee, "A new coefficient of correlation" (2021).
"""

import numpy as np

from fityard.data.arrays import Array
from fityard.data.blocks import Blocks
from fityard.data.matrix import Encoded, width_of
from fityard.errors import quoted
from fityard.features.encoders import Encoder
from fityard.features.examples import TrainingSet
from fityard.features.rows import dense_piece, take_rows
from fityard.features.table_columns import Number, Text
from fityard.features.tables import TableEncoder
from fityard.schemas.base import Metrics, Notice

SAMPLE_ROWS, DRAWN_ROWS, FEWEST_ROWS = 200, 5000, 40
MOST_UNEXPLAINED = 0.02  # of the disagreement between rows that are taken at random
FEWEST_DISAGREEMENTS = 15  # by chance. With fewer, a column could sort the classes by luck
MANY_COLUMNS = 256  # more are searched only if the model is nearly perfect
NEARLY_PERFECT = {"val_r2": 0.95, "val_auc": 0.98}
COMMON_SHARE = 0.05  # a sparse feature in fewer rows cannot tell most of them apart


def leaking_columns(data: TrainingSet, metrics: Metrics) -> list[Notice]:
    """Warn of the columns that predict the target almost perfectly, each by itself."""
    encoder, train = data.encoder, data.train
    count = len(encoder.types) if isinstance(encoder, TableEncoder) else width_of(train.X)
    nearly_perfect = any((metrics.get(n) or 0) > least for n, least in NEARLY_PERFECT.items())
    # A model of one column is meant to rest on it.
    if count < 2 or len(train.rows) < FEWEST_ROWS or train.y.ndim > 1:
        return []
    if count > MANY_COLUMNS and not nearly_perfect:
        return []
    rows = _sample(data)
    columns, values = _by_column(train.X, rows, encoder)
    unexplained = _unexplained(values, train.y[rows], are_classes=len(data.classes) > 0)
    found = columns[unexplained < MOST_UNEXPLAINED].tolist()
    if not found:
        return []
    if isinstance(encoder, TableEncoder):
        # Several parts of one date count once.
        found = list({encoder.columns[column].name: column for column in found}.values())
        names = [encoder.columns[column].name for column in found[:5]]
        remedy = "take it out with `exclude`"
    else:
        names, remedy = list(map(encoder.name, found[:5])), "remove it from the file"
    subject = "The column" if len(found) == 1 else f"Each of {len(found)} columns, such as"
    detail = (
        f"{subject} {', '.join(map(quoted, names))} predicts the target almost perfectly by "
        f"itself. If it is not known at the time of a prediction, {remedy}."
    )
    return [Notice(code="leaking_column", detail=detail)]


def _sample(data: TrainingSet) -> Array:
    """Draw training rows in a random order. Rare classes get as many rows as common ones."""
    random, rows = np.random.default_rng(0), data.train.rows
    size = DRAWN_ROWS if len(data.classes) else SAMPLE_ROWS
    rows = rows[random.choice(len(rows), min(size, len(rows)), replace=False)]
    if not len(data.classes):
        return rows
    classes = data.train.y[rows].astype(np.int16)  # which NumPy sorts by radix
    order = np.argsort(classes, kind="stable")
    ranks = np.arange(len(rows)) - np.searchsorted(classes[order], classes[order])
    return random.permutation(rows[order[ranks < max(SAMPLE_ROWS // len(data.classes), 20)]])


def _by_column(X: Encoded, rows: Array, encoder: Encoder) -> tuple[Array, Array]:
    """Return the numbers of the columns that are worth a look, and their (columns, rows) values.

    A category's value is the number of its level.
    """
    if isinstance(X, np.ndarray):
        features = X.take(rows, axis=0)
    elif isinstance(X, Blocks) and X.only_numbers:
        features = X.numbers.take(rows, axis=0)
    elif X.width <= MANY_COLUMNS:
        features = dense_piece(X, rows)
    else:
        features = take_rows(X, rows)
    if isinstance(encoder, TableEncoder) and encoder.width > len(encoder.columns):
        return _of_table(features, encoder)
    if isinstance(features, np.ndarray):
        return np.arange(features.shape[1]), features.T
    columns, sizes = np.unique(features.indices, return_counts=True)
    columns = columns[sizes >= COMMON_SHARE * len(rows)]
    return columns, features[:, columns].toarray().T


def _of_table(features: Array, encoder: TableEncoder) -> tuple[Array, Array]:
    """Join each category's indicators in (rows, features), which may be sparse. Text is dropped."""
    widths = np.array([column.width for column in encoder.columns])
    owners, firsts = np.repeat(np.arange(len(widths)), widths), np.cumsum(widths) - widths
    is_number = np.array([isinstance(column, Number) for column in encoder.columns])
    row, feature = features.nonzero()
    owner = owners[feature]
    values = np.zeros((len(widths), features.shape[0]))
    levels = feature - firsts[owner] + 1
    values[owner, row] = np.where(is_number[owner], features[row, feature], levels)
    columns = np.flatnonzero([not isinstance(column, Text) for column in encoder.columns])
    return columns, values[columns]


def _unexplained(values: Array, y: Array, are_classes: bool) -> Array:
    """Return (columns,): how far neighbours' targets differ, over how far any two rows' do.

    `values` is (columns, rows), and `y` is (rows,). Numbers are compared by their ranks.
    """
    if are_classes:
        sizes = np.bincount(y)
        by_chance = len(y) * (1 - np.sum((sizes / len(y)) ** 2))
        if by_chance < FEWEST_DISAGREEMENTS:
            return np.ones(len(values))
        changes = np.count_nonzero(np.diff(y[np.argsort(values, axis=1)]), axis=1)
        return np.asarray((changes - (np.count_nonzero(sizes) - 1)) / by_chance)
    ranks = np.searchsorted(np.sort(y), y).astype(np.float64)
    # A target that is nearly constant is easy to sort by luck.
    if np.count_nonzero(ranks != np.median(ranks)) < FEWEST_DISAGREEMENTS:
        return np.ones(len(values))
    steps = np.diff(ranks[np.argsort(values, axis=1)])
    return np.asarray(np.vecdot(steps, steps) / (2 * len(y) * ranks.var()))

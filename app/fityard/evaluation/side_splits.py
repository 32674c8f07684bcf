"""Which training rows calibrate a classifier, and which model scores them. None is held out.

The same rows tell an `mlp` when to stop, so `by_twin` and `held_back` serve a regression too.

Scores of rows that a model has learnt are too sure. So the rows are scored by a twin, which is the
same model trained without them, or by the model itself if it has not learnt them by heart.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array, taken
from fityard.evaluation.partitions import deal, hold_out
from fityard.features.class_roles import class_totals
from fityard.features.examples import TrainingSet

SCORED_SHARE = 0.2
FOLDS = 3
LEAST_POOL, OWN_POOL = 1 << 15, 1 << 18  # rows among which those of a rare class are sought
LEAST_SAMPLE, MOST_SAMPLE, ROWS_A_SAMPLED = 1 << 12, 1 << 15, 128
LONGEST_RUN = 256
STREAM = 12  # keeps these random numbers apart from the others that the seed gives


class SideSplit(NamedTuple):
    """Some rows to score, each with the weight of the rows that it stands for."""

    twin_rows: Array | None  # those that a twin trains on; None if the model itself scores
    scored: Array
    weights: Array


def by_itself(data: TrainingSet, seed: int) -> list[SideSplit]:
    """Let the model score rows that it has learnt: right if it has many rows for each weight."""
    return [_sampled(data, None, thinned(data.train.rows, OWN_POOL), seed)]


def by_twin(data: TrainingSet, most_rows: int, seed: int) -> list[SideSplit]:
    """Train one twin on up to `most_rows` rows. If no row can be spared, there is no twin."""
    pool = thinned(data.train.rows, max(LEAST_POOL, round(most_rows / (1 - SCORED_SHARE))))
    count = round(SCORED_SHARE * len(pool))
    training, scored = hold_out(pool, count, seed, data.dependence, _classes(data))
    if not len(scored):
        return by_itself(data, seed)
    return [_sampled(data, thinned(training, most_rows), scored, seed)]


def by_folds(data: TrainingSet, seed: int) -> list[SideSplit]:
    """Score every row by a twin, since few rows give a noisy calibration. Time allows one twin."""
    rows = data.train.rows
    parts = deal(rows, FOLDS, seed, data.dependence, data.train.y)
    if data.dependence.times is not None or len(parts) < FOLDS:
        return by_twin(data, len(rows), seed)
    return [_sampled(data, np.setdiff1d(rows, part), part, seed) for part in parts]


def held_back(data: TrainingSet, count: int, seed: int) -> tuple[Array, list[SideSplit]] | None:
    """Keep about `count` rows from the model, which then scores them. Return its rows too.

    The answer is None if that would cost the model a class, or over twice as many rows.
    """
    y = _classes(data)
    training, scored = hold_out(data.train.rows, count, seed, data.dependence, y)
    if not 0 < len(scored) <= 2 * count:
        return None
    left = replace(data.train, rows=training)
    if y is not None and not class_totals(left, len(data.classes))[y[scored]].all():
        return None
    return training, [_sampled(data, None, scored, seed)]


def _classes(data: TrainingSet) -> Array | None:
    return data.train.y if len(data.classes) else None


def thinned(rows: Array, most: int) -> Array:
    """Return up to `most` of `rows`, in evenly spaced runs, which a disk reads quickly."""
    if len(rows) <= most:
        return rows
    length = min(max(most // LONGEST_RUN, 1), LONGEST_RUN)
    starts = np.arange(most // length) * len(rows) // (most // length)
    return taken(rows, (starts[:, None] + np.arange(length)).ravel())


def _sampled(data: TrainingSet, twin_rows: Array | None, rows: Array, seed: int) -> SideSplit:
    """Take few enough of `rows` to score them after every epoch, and more of a rare class."""
    train, classes = data.train, len(data.classes)
    y = train.y[rows]
    weights = np.ones(len(rows)) if train.weight is None else train.weight[rows]
    most = min(max(len(train.rows) // ROWS_A_SAMPLED, LEAST_SAMPLE), MOST_SAMPLE)
    if len(rows) <= most or not classes:
        return SideSplit(twin_rows, rows, weights)
    # Half of the sample goes to the classes by their sizes, and half to all of them alike.
    sizes = np.bincount(y, minlength=classes).clip(min=1)
    chances = most / 2 * (1 / len(rows) + 1 / (classes * sizes))
    kept = np.random.default_rng([seed, STREAM]).random(len(rows)) < chances[y]
    before, after = np.bincount(y, weights), np.bincount(y[kept], weights[kept])
    return SideSplit(twin_rows, rows[kept], weights[kept] * before[y[kept]] / after[y[kept]])

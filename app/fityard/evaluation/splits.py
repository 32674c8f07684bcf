"""The one place that decides which rows are held out.

That depends on the targets, the share and the seed, and on nothing else.
"""

import numpy as np

from fityard.data.arrays import Array, positions_of, row_spans, taken
from fityard.data.compiled import kernel
from fityard.data.dataset import Dataset
from fityard.features.examples import Split
from fityard.features.selection import Selection
from fityard.features.targets import targets_of
from fityard.schemas.base import Notice, Task

DEFAULT_SHARE = 0.2
DEFAULT_MOST_ROWS = 100_000
UNSUPERVISED = ("documents", "signal")  # these hold nothing out unless they are asked to


def split_rows(
    dataset: Dataset, selection: Selection, validation: float | Dataset | None, seed: int
) -> Split:
    """Decide which rows of `dataset` train, and which are held out to score the model.

    `validation` is the share of the rows to hold out, None for the task's default share, or another
    dataset, all of whose rows are then held out. Rows without a target are on neither side. Each
    class gives its share.
    """
    strata = None
    if selection.task in UNSUPERVISED:
        rows = np.arange(len(dataset))
    else:
        targets = targets_of(dataset, selection)
        rows = targets.rows
        if selection.task == "classification":
            strata = taken(targets.y, rows)
    if isinstance(validation, Dataset):
        return Split(rows, rows[:0], validation)
    if validation == 0 or (validation is None and selection.task in UNSUPERVISED):
        return Split(rows, rows[:0])
    if strata is None:
        strata = np.zeros(len(rows), np.int32)
    training, held = split(strata, held_out_count(len(rows), validation), seed)
    warnings = []
    if not len(held):
        detail = "The dataset is too small to hold rows out. Name a dataset as `validation`."
        warnings.append(Notice(code="no_validation", detail=detail))
    if len(rows) < len(dataset):
        training, held = taken(rows, training), taken(rows, held)
    return Split(training, held, None, warnings)


def held_out_rows(task: Task, rows: int, validation: float | str | None) -> int:
    """Count, before any row is read, how many of a dataset's `rows` a job will hold out.

    `validation` is as in a request, where a string names another dataset.
    """
    if isinstance(validation, str) or (validation is None and task in UNSUPERVISED):
        return 0
    return held_out_count(rows, validation)


def held_out_count(rows: int, share: float | None) -> int:
    """Turn a share of `rows`, or None for the default, into a count."""
    if share is None:
        return min(round(rows * DEFAULT_SHARE), DEFAULT_MOST_ROWS)
    return round(rows * share)


def split(strata: Array, count: int, seed: int) -> tuple[Array, Array]:
    """Return the ascending positions of the training rows and of about `count` held-out rows.

    `strata` is (rows,), each row's group, counted from 0. Each group gives its share, rounded by
    the largest remainders, and keeps at least one row for training.
    """
    groups = int(strata.max()) + 1
    pieces = (np.bincount(strata[span], minlength=groups) for span in row_spans(len(strata)))
    sizes = sum(pieces, np.zeros(groups, np.int64))
    exact = sizes * (count / len(strata))
    room = np.maximum(sizes - 1, 0)
    quotas = np.minimum(exact.astype(np.int64), room)
    by_remainder = np.argsort(quotas - exact, kind="stable")
    can_give = by_remainder[quotas[by_remainder] < room[by_remainder]]
    quotas[can_give[: count - quotas.sum()]] += 1

    # Each group draws the ranks of its held-out members. The groups lie in turn in `drawn`.
    random = np.random.default_rng([seed, 1])
    starts = np.cumsum(sizes) - sizes
    drawn = np.zeros(len(strata), np.bool_)
    for start, size, quota in zip(starts, sizes, quotas, strict=True):
        drawn[start + random.choice(size, quota, replace=False, shuffle=False)] = True
    held = _in_row_order(drawn, strata.astype(np.int32, copy=False), starts)
    return positions_of(~held), positions_of(held)


@kernel
def _in_row_order(drawn: Array, strata: Array, starts: Array) -> Array:
    """Give each row the next entry of its group, whose entries begin at `starts` in `drawn`."""
    following = starts.copy()
    held = np.empty(len(strata), np.bool_)
    for row in range(len(strata)):
        held[row] = drawn[following[strata[row]]]
        following[strata[row]] += 1
    return held

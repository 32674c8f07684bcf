"""The one place that decides which rows are held out.

That depends on the data, on `validation` and on the seed, and on nothing else.
"""

from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from fityard.data.arrays import Array, taken
from fityard.data.dataset import Dataset
from fityard.data.table import Table
from fityard.errors import BadInput, quoted
from fityard.evaluation.keys import column_hashes, key_places
from fityard.evaluation.partitions import chosen, deal, hold_out
from fityard.features.examples import INDEPENDENT, Dependence, Split
from fityard.features.selection import Selection
from fityard.features.targets import targets_of
from fityard.features.weights import row_weights
from fityard.schemas.base import Notice, Task
from fityard.schemas.splits import Posted, SplitRule, rule_of

DEFAULT_SHARE = 0.2
DEFAULT_MOST_ROWS = 100_000
UNSUPERVISED = ("documents", "signal")  # these hold nothing out unless they are asked to
HeldOut = float | Dataset | SplitRule | None


def split_rows(dataset: Dataset, selection: Selection, validation: HeldOut, seed: int) -> Split:
    """Decide which rows of `dataset` train, and which are held out to score the model.

    `validation` is the share of the rows to hold out, None for the task's default share, a rule, or
    another dataset, all of whose rows are then held out. For folds, use `Splits`.
    """
    return Splits(dataset, selection, validation, seed)[0]


class Splits:
    """The splits that a `validation` asks for: one, or one for each fold.

    Rows without a target, or of weight 0, are on neither side.
    """

    def __init__(
        self, dataset: Dataset, selection: Selection, validation: HeldOut, seed: int
    ) -> None:
        self._task, self._validation, self._seed = selection.task, validation, seed
        self._rule = rule_of(validation)
        self._classes: Array | None = None
        self._needs_two_classes = False
        self._warnings: list[Notice] = []
        if selection.task in UNSUPERVISED:
            rows = np.arange(len(dataset))
        else:
            targets = targets_of(dataset, replace(selection, origin=None))  # `init` moves no row
            rows = targets.rows
            if selection.task == "classification":
                self._classes = targets.y
                self._needs_two_classes = selection.origin is None and len(targets.classes) > 1
        if (weight := row_weights(dataset, selection.weight, rows)) is not None:
            rows = chosen(rows, taken(weight, rows) > 0)
        self._dependence = dependence_of(dataset, self._rule)
        self._rows = self._with_times(rows)

    def __len__(self) -> int:
        return self._rule.folds or 1

    def __getitem__(self, fold: int) -> Split:
        rows, validation = self._rows, self._validation
        if isinstance(validation, Dataset):
            return Split(rows, rows[:0], validation)
        if validation == 0 or (validation is None and self._task in UNSUPERVISED):
            return self.whole()
        training, held = self._fold(fold) if self._rule.folds else self._share()
        if self._rule.role:
            self._require_usable(training, held)
        warnings = list(self._warnings)
        if not len(held):
            detail = "The dataset is too small to hold rows out. Name a dataset as `validation`."
            warnings.append(Notice(code="no_validation", detail=detail))
        return Split(training, held, None, warnings, self._dependence)

    def whole(self) -> Split:
        """Return the split in which every row trains."""
        return Split(self._rows, self._rows[:0], None, self._warnings, self._dependence)

    def of_training_rows(self, folds: int | None) -> "Splits":
        """Split the training rows of our one split again by its rule: in two, or in `folds`.

        A sweep's trials are judged on these, so that the held-out rows judge only its winner.
        """
        inner = copy(self)
        inner._rows = self[0].train
        vars(inner).pop("_key_places", None)
        inner._validation = inner._rule = self._rule.model_copy(
            update={"share": None, "folds": folds}
        )
        inner._seed = self._seed + 1  # or a `key` would hold the same rows out again
        return inner

    def _with_times(self, rows: Array) -> Array:
        """Leave out the rows that a split by time cannot place."""
        if self._dependence.times is None:
            return rows
        timed = chosen(rows, ~np.isnan(taken(self._dependence.times, rows)))
        if not len(timed):
            raise self._unusable("No row has a value there", "Name another column")
        if lacking := len(rows) - len(timed):
            detail = f"{lacking} rows have no {quoted(self._column)} and are left out."
            self._warnings.append(Notice(code="missing_times", detail=detail))
        return timed

    @property
    def _column(self) -> str:
        return str(getattr(self._rule, self._rule.role or ""))

    @cached_property
    def _key_places(self) -> Array:
        assert self._dependence.groups is not None
        return key_places(taken(self._dependence.groups, self._rows), self._seed)

    def _share(self) -> tuple[Array, Array]:
        rows, rule = self._rows, self._rule
        if rule.key is not None:  # no cap on the rows, which would move as the data grows
            held = self._key_places < (rule.share or DEFAULT_SHARE)
            return chosen(rows, ~held), chosen(rows, held)
        share = self._validation if isinstance(self._validation, int | float) else rule.share
        count = held_out_count(len(rows), share)
        return hold_out(rows, count, self._seed, self._dependence, self._classes)

    @cached_property
    def _parts(self) -> list[Array]:
        """The rows that each fold holds out. By time, one more part comes first and only trains."""
        rows, count = self._rows, len(self)
        if self._rule.key is not None:
            numbers = (self._key_places * count).astype(np.int64)
            return [chosen(rows, numbers == fold) for fold in range(count)]
        wanted = count if self._rule.time is None else count + 1
        parts = deal(rows, wanted, self._seed, self._dependence, self._classes)
        if len(parts) == wanted:
            return parts
        if self._rule.role:
            fact = f"{count} folds need {wanted} different values, and it has {len(parts)}"
            raise self._unusable(fact, "Use fewer folds, or name another column")
        detail = f"validation.folds: Only {len(rows)} rows can train. Use at most so many folds."
        raise BadInput("cannot_split", detail)

    def _fold(self, fold: int) -> tuple[Array, Array]:
        parts = self._parts
        if self._rule.time is not None:
            return np.sort(np.concatenate(parts[: fold + 1])), parts[fold + 1]
        return np.sort(np.concatenate(parts[:fold] + parts[fold + 1 :])), parts[fold]

    def _require_usable(self, training: Array, held: Array) -> None:
        remedy = "Name a column with more values, or change the share or the folds"
        if not len(training) or not len(held):
            side = "is held out" if len(training) else "is left to train"
            raise self._unusable(f"It has so few different values that no row {side}", remedy)
        classes = self._classes if self._needs_two_classes else None
        if classes is not None and np.ptp(taken(classes, training)) == 0:
            raise self._unusable("Split by it, all training rows have the same class", remedy)

    def _unusable(self, fact: str, remedy: str) -> BadInput:
        place = f"validation.{self._rule.role}: The rows cannot be split by {quoted(self._column)}."
        return BadInput("cannot_split", f"{place} {fact}. {remedy}.")


def dependence_of(dataset: Dataset, rule: SplitRule) -> Dependence:
    """Read the column that a rule names, if it names one."""
    if rule.role is None:
        return INDEPENDENT
    assert isinstance(dataset, Table)  # checked at submission
    if rule.time is not None:
        return Dependence(times=dataset.numbers(rule.time), time_column=rule.time)
    return Dependence(groups=column_hashes(dataset, getattr(rule, rule.role)))


def held_out_rows(task: Task, rows: int, validation: Posted) -> int:
    """Estimate, before any row is read, how many of a dataset's `rows` a fit will hold out.

    `validation` is as in a request, where a string names another dataset.
    """
    if isinstance(validation, str) or (validation is None and task in UNSUPERVISED):
        return 0
    if not isinstance(validation, SplitRule):
        return held_out_count(rows, validation)
    if validation.folds:
        return -(-rows // validation.folds)
    return held_out_count(rows, validation.share or (DEFAULT_SHARE if validation.key else None))


def held_out_count(rows: int, share: float | None) -> int:
    """Turn a share of `rows`, or None for the default, into a count."""
    if share is None:
        return min(round(rows * DEFAULT_SHARE), DEFAULT_MOST_ROWS)
    return round(rows * share)

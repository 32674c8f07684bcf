"""Which of a job's held-out rows a stored model has trained on, as far as its record shows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.table import Table, match_column
from fityard.errors import FityardError
from fityard.evaluation.keys import column_hashes, key_places
from fityard.evaluation.splits import DEFAULT_SHARE, split_rows
from fityard.features.selection import Selection
from fityard.schemas.base import Task
from fityard.schemas.models import ModelInfo
from fityard.schemas.splits import TrainingRows, rule_of
from fityard_workers.engine.messages import Baseline

MOST_EARLIER_RUNS = 50


class Seen(NamedTuple):
    """The rows that a model has trained on. If it is not `certain`, there may be others too."""

    rows: Array  # (all rows,) booleans
    certain: bool


class SeenRows:
    """Finds the training rows of stored models in `source`, which has a job's held-out rows.

    `apart` says that `source` is a validation dataset. Such a file is taken to share no rows with
    another, whereas a training file may be an older one that has grown.
    """

    def __init__(
        self, source: Dataset, task: Task, apart: bool, open_dataset: Callable[[str], Dataset]
    ) -> None:
        self._source, self._task, self._apart, self._open = source, task, apart, open_dataset

    def of(self, model: Baseline) -> Seen:
        """Join the rows of a model's own training with those of the models it started from."""
        seen, certain = np.zeros(len(self._source), np.bool_), True
        for run in model.info.all_training:
            if run.dataset in model.same_datasets:
                rows = self._of_same_data(run)
            elif self._apart:
                continue
            else:
                rows = self._of_other_data(run)
            if rows is None:
                certain = False
            else:
                seen[rows] = True
        return Seen(seen, certain)

    def _of_same_data(self, run: TrainingRows) -> Array | None:
        """Split the data again, as that run did."""
        if run.seed is None:
            return None
        if run.took_all_rows:
            return np.arange(len(self._source))
        rule = rule_of(run.validation)
        if rule.role and self._column(getattr(rule, rule.role)) != getattr(rule, rule.role):
            return None  # the same file, read under other names
        assert not isinstance(run.validation, str)
        selection = Selection(self._task, run.target, weight=run.weight)
        try:
            return split_rows(self._source, selection, run.validation, run.seed).train
        except FityardError:
            return None

    def _of_other_data(self, run: TrainingRows) -> Array | None:
        """Only a key or a time tells a row of one file in another."""
        rule, table = rule_of(run.validation), self._source
        name = self._column(rule.key or rule.time)
        if name is None or run.seed is None or not isinstance(table, Table):
            return None
        if rule.time is not None:
            if run.trained_until is None or table.types[name] not in ("date", "number"):
                return None
            return np.flatnonzero(table.numbers(name) <= run.trained_until)
        keys = column_hashes(table, name)
        if not run.took_all_rows:
            return np.flatnonzero(key_places(keys, run.seed) >= (rule.share or DEFAULT_SHARE))
        try:
            earlier = self._open(run.dataset)
            assert isinstance(earlier, Table) and rule.key is not None
            return np.flatnonzero(np.isin(keys, column_hashes(earlier, rule.key)))
        except FityardError:  # its dataset is deleted, so no key can be shown to be new
            return np.arange(len(table))

    def _column(self, name: str | None) -> str | None:
        if name is None or not isinstance(self._source, Table):
            return None
        return match_column(name, self._source.types)


def inherited_training(init: ModelInfo) -> list[TrainingRows]:
    """Return the runs that a model which starts from `init` must remember, newest first.

    A nightly job adds one a night. Of those that say the same of any file, the newest stays, and
    of those split by one time, the one that reaches furthest. So they do not crowd out the others.
    """
    kept: dict[object, TrainingRows] = {}
    for run in init.all_training:
        rule = rule_of(run.validation)
        if rule.key is not None and not run.took_all_rows:
            kept.setdefault((rule.key, rule.share, run.seed), run)
        elif rule.time is not None and run.trained_until is not None:
            latest = kept.setdefault(("time", rule.time), run).trained_until
            if latest is not None and run.trained_until > latest:
                kept["time", rule.time] = run
        else:
            kept.setdefault(run.model_dump_json(), run)
    return list(kept.values())[:MOST_EARLIER_RUNS]

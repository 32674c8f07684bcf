"""The checks for leaks, by which held-out rows score better than new rows will."""

from collections.abc import Callable

from fityard.data.dataset import Dataset
from fityard.data.table import Table
from fityard.evaluation.leaking_columns import leaking_columns
from fityard.evaluation.repeated_ids import repeated_ids
from fityard.evaluation.repeated_rows import repeated_rows
from fityard.features.examples import Examples, TrainingSet
from fityard.features.selection import Selection
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.splits import SplitRule


def leak_warnings(
    dataset: Dataset,
    source: Dataset,
    selection: Selection,
    rule: SplitRule,
    data: TrainingSet,
    metrics: Metrics,
    evaluate: Callable[[Examples], Metrics],
) -> list[Notice]:
    """Check one fit, whose model has these `metrics` and scores rows with `evaluate`.

    The held-out rows of `data` are in `source`, which is `dataset` or a validation dataset.
    """
    if selection.task not in ("classification", "regression"):
        return []
    warnings = leaking_columns(data, metrics)
    if data.held_out is None:
        return warnings
    if isinstance(dataset, Table) and isinstance(source, Table):
        warnings += repeated_ids(data, dataset, source, selection, rule)
    return warnings + repeated_rows(data, metrics, evaluate)

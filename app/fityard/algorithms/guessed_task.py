"""Guessing from the target whether a job is to learn classes or numbers."""

from fityard.algorithms.classification import count_classes
from fityard.features.columns import names_in, require_column
from fityard.features.selection import columns_of
from fityard.schemas.base import Notice
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import JobRequest

MOST_GUESSED_CLASSES, ROWS_A_GUESSED_CLASS = 30, 5


def looks_like_classes(request: JobRequest, dataset: DatasetInfo) -> bool:
    """Say whether the target is words, has two values, or has a few numbers that recur."""
    if dataset.kind == "matrix":
        counts = dataset.labels.counts if dataset.labels else None
        if not counts or not (len(counts) == 2 or all(float(c.label) % 1 == 0 for c in counts)):
            return False
        distinct, rows = len(counts), dataset.rows
    else:
        columns, names = columns_of(dataset), names_in(request.target)
        if len(names) != 1:
            return False
        name = require_column(names[0], columns, "unknown_target", "target: The dataset")
        if columns[name].type != "number":
            return True
        distinct, rows = columns[name].distinct or 0, dataset.rows - columns[name].missing
    return distinct == 2 or 2 < distinct <= min(MOST_GUESSED_CLASSES, rows / ROWS_A_GUESSED_CLASS)


def guess_warnings(
    request: JobRequest, dataset: DatasetInfo, field: str, for_numbers: str, for_classes: str
) -> list[Notice]:
    """Warn if over two numbers are taken for classes. `field` would settle it with those values."""
    if not looks_like_classes(request, dataset):
        return []
    target = next(iter(names_in(request.target)), None)
    if target is not None and columns_of(dataset)[target].type != "number":
        return []
    if (count := count_classes(dataset, None, target)) == 2:
        return []
    detail = (
        f"The target's {count} different numbers are taken for classes. If they are counts or "
        f"ratings, set {field} to {for_numbers}. If they are classes, set it to {for_classes}."
    )
    return [Notice(code="task_guessed", detail=detail)]

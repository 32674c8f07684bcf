"""Helpers for an algorithm that has a method `prepare(job, dataset, validation)`, as in 0.2.

Each splits and encodes in one call. A new algorithm needs none of them: see `Algorithm.examples`.
"""

from typing import Any

from fityard.data.dataset import Dataset
from fityard.evaluation.splits import split_rows
from fityard.features.documents import WordFilter
from fityard.features.examples import TrainingSet, examples
from fityard.features.selection import Selection
from fityard.schemas.base import Task
from fityard.schemas.jobs import Job


def for_classification(
    job: Job, dataset: Dataset, validation: Dataset | None, scaled: bool = False
) -> TrainingSet:
    """Split and encode a job's rows, with class numbers as y. `scaled` standardises a table."""
    return _prepared("classification", job, dataset, validation, scaled=scaled)


def for_regression(job: Job, dataset: Dataset, validation: Dataset | None) -> TrainingSet:
    """Split and encode a job's rows, with numbers as y."""
    return _prepared("regression", job, dataset, validation)


def for_signal(job: Job, dataset: Dataset) -> TrainingSet:
    """Return a job's target as one signal in the order of its rows, with NaN for a gap."""
    return _prepared("signal", job, dataset, None)


def for_documents(job: Job, dataset: Dataset, validation: Dataset | None) -> TrainingSet:
    """Split a job's documents, and count the words that its parameters keep."""
    words = WordFilter.of(job.params, dataset)
    return _prepared("documents", job, dataset, validation, words=words)


def _prepared(
    task: Task, job: Job, dataset: Dataset, validation: Dataset | None, **options: Any
) -> TrainingSet:
    selection = Selection.of(job, task)
    share = 0.0 if isinstance(job.validation, str) else job.validation
    split = split_rows(dataset, selection, share if validation is None else validation, job.seed)
    return examples(dataset, selection, split, **options)

"""Scoring a job's model and its gate's baselines on the held-out rows that are new to both."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from fityard.algorithms.base import Model
from fityard.data.dataset import Dataset
from fityard.errors import FityardError
from fityard.evaluation.gates import BaselineScores
from fityard.evaluation.metrics import HELD_OUT
from fityard.evaluation.partitions import chosen
from fityard.evaluation.regression import with_rmse
from fityard.features.examples import TrainingSet
from fityard.features.selection import Selection
from fityard.features.unseen_features import unseen_features
from fityard.schemas.base import Metrics, Notice
from fityard.store.files.dataset_files import DatasetFiles
from fityard.store.files.folder import DataFolder
from fityard.store.files.model_files import ModelFiles
from fityard_workers.engine.baseline_model import BaselineModel
from fityard_workers.engine.messages import Assignment, Baseline
from fityard_workers.engine.seen_rows import Seen, SeenRows

FEWEST_ROWS = 30  # with fewer left, chance would decide a comparison
REMEDY = (
    "Train every model with the same `validation.key` and `seed`, and without `refit` or folds, "
    "or set `validation` to a dataset that no model trains on."
)


class Compared(BaseModel):
    """One baseline beside the model of one fit, on the held-out rows that are new to both."""

    model: str
    rows: int = 0
    left_out: int = 0
    theirs: Metrics = {}
    ours: Metrics = {}
    why_missing: dict[str, str] = {}  # for a metric that the baseline lacks, the reason
    warnings: list[Notice] = []


class Comparison:
    """Compares each of a job's fits with the models that its gate names."""

    def __init__(
        self, assignment: Assignment, selection: Selection, source: Dataset, folder: DataFolder
    ) -> None:
        """`source` is the dataset that the held-out rows are in."""
        self._job, self._baselines = assignment.job, assignment.baselines
        self._selection, self._source, self._files = selection, source, ModelFiles(folder)
        apart = isinstance(self._job.validation, str)
        self._finder = SeenRows(source, selection.task, apart, DatasetFiles(folder).open)
        self._init = None if assignment.init is None else self._finder.of(assignment.init)
        self._opened: dict[str, tuple[BaselineModel, Seen]] = {}

    def compare(self, model: Model, metrics: Metrics, data: TrainingSet) -> dict[str, Compared]:
        """Return the comparison under each baseline's name. `metrics` are those of `model`."""
        assert self._job.gate is not None or not self._baselines
        compared = {}
        for name, stored in self._baselines.items():
            try:
                compared[name] = self._with(name, stored, model, metrics, data)
            except FityardError as error:
                assert self._job.gate is not None
                reasons = dict.fromkeys(self._job.gate.rules, error.detail)
                compared[name] = Compared(model=stored.info.id, why_missing=reasons)
        return compared

    def init_warnings(self, data: TrainingSet) -> list[Notice]:
        """Warn if the model that the job starts from may have trained on the held-out rows."""
        if self._init is None or data.held_out is None:
            return []
        rows = data.held_out.rows
        if count := np.count_nonzero(self._init.rows[rows]):
            fact = f"has trained on {count} of the {len(rows)} held-out rows"
        elif not self._init.certain:
            fact = "trained on another file, which may have had some of the held-out rows"
        else:
            return []
        detail = (
            f"{self._job.init}, from which this job starts, {fact}. Such rows flatter the val_ "
            f"metrics. {REMEDY}"
        )
        return [Notice(code="init_may_have_seen_rows", detail=detail)]

    def _with(
        self, name: str, stored: Baseline, model: Model, metrics: Metrics, data: TrainingSet
    ) -> Compared:
        if name not in self._opened:
            opened = BaselineModel(stored, self._files, self._job, self._selection, self._source)
            self._opened[name] = opened, self._finder.of(stored)
        baseline, seen = self._opened[name]
        obstacles = baseline.obstacles(data)
        result = Compared(model=stored.info.id, why_missing=obstacles)
        if (held := data.held_out) is None:
            return result
        known = seen.rows[held.rows]
        if self._init is not None:
            known |= self._init.rows[held.rows]
        rows = chosen(held.rows, ~known)
        result.rows, result.left_out = len(rows), len(held.rows) - len(rows)
        if len(rows):
            theirs = baseline.metrics(data, rows)
            result.theirs = {key: value for key, value in theirs.items() if key not in obstacles}
            result.ours = metrics
        if len(rows) and result.left_out:
            scores = with_rmse(model.evaluate(replace(held, rows=rows)))
            result.ours = {HELD_OUT + key: value for key, value in scores.items()}
        if not seen.certain:
            detail = (
                f"{name} may have trained on the rows that it is scored on, which would flatter "
                f"it: its record does not show which rows of this file it knows. {REMEDY}"
            )
            result.warnings.append(Notice(code="baseline_may_have_seen_rows", detail=detail))
        result.warnings += unseen_features(baseline.trained.encoder, self._source, name)
        return result


def over_folds(
    name: str, folds: Sequence[Compared], metrics: Sequence[str]
) -> tuple[BaselineScores, list[Notice]]:
    """Join the comparisons of all folds with the baseline `name`, for a gate on `metrics`."""
    rows, left_out = sum(fold.rows for fold in folds), sum(fold.left_out for fold in folds)
    why_missing = {key: reason for fold in folds for key, reason in fold.why_missing.items()}
    warnings = list(folds[-1].warnings)
    # Where rows are left out, a fold may keep very few, and must not count like the others.
    weights = [fold.rows if left_out else 1 for fold in folds]
    theirs = weighted_means([fold.theirs for fold in folds], weights)
    theirs = {key: value for key, value in theirs.items() if key not in why_missing}
    if not left_out:
        return BaselineScores(folds[0].model, theirs, why_missing), warnings
    fact = f"It, or `init`, has trained on {left_out} of the {rows + left_out} held-out rows"
    detail = f"The comparison with {name} leaves rows out for both models. {fact}. {REMEDY}"
    warnings.append(Notice(code="baseline_may_have_seen_rows", detail=detail))
    if rows < FEWEST_ROWS:
        reason = f"{fact}, and a comparison needs {FEWEST_ROWS} others. {REMEDY}"
        return BaselineScores(folds[0].model, {}, dict.fromkeys(metrics, reason)), warnings
    ours = weighted_means([fold.ours for fold in folds], weights)
    return BaselineScores(folds[0].model, theirs, why_missing, ours, rows), warnings


def weighted_means(folds: Sequence[Mapping[str, float | None]], weights: Sequence[int]) -> Metrics:
    """Return each metric's mean over the folds in which it is defined, or else None."""
    if len(folds) == 1:
        return dict(folds[0])
    means: Metrics = {}
    for name in dict.fromkeys(name for fold in folds for name in fold):
        pairs = [(fold.get(name), weight) for fold, weight in zip(folds, weights, strict=True)]
        defined = np.array([pair for pair in pairs if pair[0] is not None])
        means[name] = (
            float(np.average(defined[:, 0], weights=defined[:, 1])) if len(defined) else None
        )
    return means

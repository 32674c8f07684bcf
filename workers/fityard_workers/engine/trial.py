"""A sweep's trial: a job that is judged on a split of its training rows, and may be pruned.

It does only what the search needs. The checks for leaks and the gate are left to the final job.
"""

import json
import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from fityard.evaluation.metrics import higher_is_better
from fityard.evaluation.splits import Splits
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Metrics
from fityard.schemas.jobs import Outcome
from fityard.schemas.trials import Trial
from fityard.store.files.folder import DataFolder
from fityard.store.files.snapshots import Snapshots
from fityard_workers.backends.spark import Spark
from fityard_workers.engine import verdict
from fityard_workers.engine.fit import Fitted
from fityard_workers.engine.job_fits import SNAPSHOT_SECONDS, JobFits
from fityard_workers.engine.messages import Assignment, Report, StopRequest, Succeeded
from fityard_workers.engine.train import TrainingJob
from fityard_workers.engine.verdict import Scored
from fityard_workers.training.extensions import progress_of
from fityard_workers.training.pruning import Pruner
from fityard_workers.training.trainer import Extension
from fityard_workers.training.triggers import Trigger, at_end

MOST_ENCODINGS = 32
KEPT_ENTRIES = 1 << 24  # of all encodings. One is kept however large it is


class SharedWork:
    """The splits and encodings that one engine keeps from one trial of a sweep to the next."""

    def __init__(self) -> None:
        self._sweep: str | None = None
        self.splits: Splits | None = None
        self._encodings: dict[Hashable, TrainingSet] = {}

    def keep_for(self, sweep: str | None) -> None:
        """Let go of what belongs to another sweep, and so of the files that it maps."""
        if sweep != self._sweep:
            self._sweep, self.splits, self._encodings = sweep, None, {}

    def encoding(self, key: Hashable, encode: Callable[[], TrainingSet]) -> TrainingSet:
        """Return what `encode` gave for this key before, or call it."""
        kept = self._encodings
        if key not in kept:
            # Folds come round in a circle, so the latest encoding is the one that is needed last.
            while len(kept) >= MOST_ENCODINGS or sum(map(_entries, kept.values())) > KEPT_ENTRIES:
                kept.popitem()
            kept[key] = encode()
        return kept[key]


def _entries(data: TrainingSet) -> int:
    X = data.train.X
    return len(X) + (X.size if isinstance(X, np.ndarray) else X.entries)


class TrialFits(JobFits):
    """A trial has one fit for each fold. Only the first can be pruned."""

    def __init__(self, assignment: Assignment, *others: Any) -> None:
        assert assignment.job.trial is not None
        self._trial = assignment.job.trial
        self._saved_at = time.monotonic()
        self.pruner = Pruner(self._trial.metric, self._trial.rungs)
        super().__init__(assignment, *others)

    def _count_fits(self) -> int:
        return self._trial.folds or 1

    def _extensions(self) -> list[Extension]:
        chosen = super()._extensions()
        if self._trial.rungs and not self.scored:
            chosen.append(self.pruner)
        return chosen

    def _scored_at(self) -> Trigger:
        """To score every epoch would take as long as to train it."""
        return at_end if self.scored else self.pruner.awaits_value

    def _save_between_fits(self) -> None:
        """A quick fold is cheaper to repeat than to save."""
        seconds = self._job.snapshot_every or SNAPSHOT_SECONDS
        if self._leaving() or time.monotonic() > self._saved_at + seconds:
            super()._save_between_fits()
            self._saved_at = time.monotonic()


class TrialJob(TrainingJob):
    """Scores a trial's parameters, and keeps the last fit's model if it may win the sweep."""

    def __init__(
        self,
        assignment: Assignment,
        folder: DataFolder,
        spark: Spark,
        send: Callable[[Report], None],
        stop: StopRequest,
        shared: SharedWork,
    ) -> None:
        super().__init__(assignment, folder, spark, send, stop)
        assert self._job.trial is not None
        self._trial: Trial = self._job.trial
        self._shared = shared

    def _new_fits(self) -> JobFits:
        snapshots = Snapshots(self._folder)
        return TrialFits(self._assignment, self._algorithm, snapshots, self._send, self._stop)

    def _new_splits(self) -> Splits:
        if self._shared.splits is None:
            self._shared.splits = super()._new_splits().of_training_rows(self._trial.folds)
        return self._shared.splits

    def _examples(self, fold: int | None) -> TrainingSet:
        job, encode = self._job, super()._examples
        read = self._algorithm.example_params
        params = {name: v for name, v in job.params.items() if read is None or name in read}
        key = job.algorithm, fold, json.dumps(params, sort_keys=True)
        return self._shared.encoding(key, lambda: encode(fold))

    def _train(self, fits: JobFits) -> Succeeded:
        assert isinstance(fits, TrialFits)
        with self._resources(fits) as resources:
            while True:
                fold = len(fits.scored)
                data, fitted = self._fit(fits, fold, resources)
                scored = Scored(
                    metrics=fitted.metrics,
                    stop_reason=fitted.stop_reason,
                    steps=fitted.run.step,
                    warnings=[*data.warnings, *fitted.warnings],
                    compared={},
                    held_out_rows=len(data.held_out.rows) if data.held_out else 0,
                    reached=fits.pruner.reached,
                )
                if fold == len(self._splits) - 1 or fitted.stop_reason == "pruned":
                    return self._result(fits, data, fitted, [*fits.scored, scored])
                fits.keep(fitted, scored)

    def _result(
        self, fits: JobFits, data: TrainingSet, fitted: Fitted, scored: list[Scored]
    ) -> Succeeded:
        metrics = fitted.metrics | verdict.held_out_metrics(scored)[0]
        if fitted.stop_reason != "pruned" and self._may_win(metrics):
            result = self._conclude(fits, data, fitted._replace(metrics=metrics), scored)
            result.outcome.reached = scored[0].reached
            return replace(result, resumable=False)
        outcome = Outcome(
            progress=fits.progress(progress_of(fitted.run)),
            metrics=metrics,
            stop_reason=verdict.stop_reason_of(fitted.stop_reason, scored),
            warnings=verdict.joined_warnings([], scored),
            timings=self._timings,
            reached=scored[0].reached,
        )
        return Succeeded(outcome, fits.history(), model=None, in_file=False, resumable=False)

    def _may_win(self, metrics: Metrics) -> bool:
        value, bar = metrics.get(self._trial.metric), self._trial.to_beat
        if value is None or bar is None:
            return value is not None
        return value > bar if higher_is_better(self._trial.metric) else value < bar

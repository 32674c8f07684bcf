"""A job of the kind `train`, from its datasets to its model's bytes."""

import logging
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Algorithm
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.dataset import Dataset
from fityard.errors import BadInput, FityardError, NoRoom
from fityard.evaluation.splits import split_rows
from fityard.features.examples import TrainingSet
from fityard.features.selection import Selection
from fityard.features.tokens import Tokenizer, fitting_with, tokens_of
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Outcome
from fityard.store.files.dataset_files import DatasetFiles
from fityard.store.files.folder import NO_ROOM, DataFolder
from fityard.store.files.model_files import ModelFiles
from fityard.store.files.snapshots import Snapshots
from fityard_workers.backends.spark import Spark
from fityard_workers.engine.comparison import Comparison
from fityard_workers.engine.fit import Fitted, Start, fit, resources_for
from fityard_workers.engine.messages import (
    Assignment,
    Failed,
    Report,
    Stopped,
    StopRequest,
    Succeeded,
)
from fityard_workers.solvers.registry import SOLVERS
from fityard_workers.training import extensions
from fityard_workers.training.solver import Cancelled, Cluster, State
from fityard_workers.training.stopping import TimeLimit, early_stopping
from fityard_workers.training.trainer import Extension

SHORTFALLS = {
    "iteration_limit": "The fit did not reach `tol`; its metrics show how near it came. "
    "Raise max_iter, or tol.",
    "time_limit": "The time limit ended training early. The model is the one reached by then.",
}
SNAPSHOT_SECONDS = 30.0
ANY_NUMBER = 1 << 30
log = logging.getLogger(__name__)


class TrainingJob:
    """Calls `fit` with what a job adds: reports, snapshots, a cancel, a time limit and a gate."""

    def __init__(
        self,
        assignment: Assignment,
        folder: DataFolder,
        spark: Spark,
        send: Callable[[Report], None],
        stop: StopRequest,
    ) -> None:
        self._job, self._threads = assignment.job, assignment.threads
        self._folder, self._spark, self._send, self._stop = folder, spark, send, stop
        self._baselines = assignment.baselines
        self._snapshots = Snapshots(folder)
        self._tokenizer = tokens_of
        self._warnings: list[Notice] = []
        self._log = extensions.Log()
        self._timings = {"load": 0.0, "train": 0.0, "evaluate": 0.0, "save": 0.0}
        self._mark = time.perf_counter()

    def run(self) -> Succeeded | Failed | Stopped:
        """Return how the job ended. No exception leaves, since the engine must take the next."""
        try:
            return self._train()
        except Cancelled:
            return Stopped()
        except Exception as error:
            return Failed(self._cause(error), self._log.take())

    @cached_property
    def _algorithm(self) -> Algorithm[Any]:
        name = self._job.algorithm
        if name not in ALGORITHMS or name not in SOLVERS:
            detail = (
                f"This worker lacks the algorithm {name}. Install its plug-in for every worker."
            )
            raise BadInput("unknown_algorithm", detail)
        return ALGORITHMS[name]

    def _cause(self, error: Exception) -> Notice:
        if isinstance(error, FityardError):
            return Notice(code=error.code, detail=error.detail)
        log.error("%s failed", self._job.id, exc_info=error, extra={"job_id": self._job.id})
        if isinstance(error, MemoryError):
            detail = (
                f"The worker ran out of memory ({error}). Use a smaller job or a larger worker."
            )
            return Notice(code="out_of_memory", detail=detail)
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            detail = "The data folder's disk is full. Make room, and run the job again."
            return Notice(code="no_room", detail=detail)
        detail = f"{type(error).__name__}: {error}. The worker's log has the traceback."
        return Notice(code="internal_error", detail=detail)

    def _lap(self, phase: str) -> None:
        """Count the time since the last call as `phase`."""
        before, self._mark = self._mark, time.perf_counter()
        self._timings[phase] += self._mark - before

    def _train(self) -> Succeeded:
        job, algorithm = self._job, self._algorithm
        open_dataset = DatasetFiles(self._folder).open
        dataset = open_dataset(job.dataset)
        validation = open_dataset(job.validation) if isinstance(job.validation, str) else None
        named = algorithm.inputs(algorithm.params.model_validate(job.params))
        inputs = {name: open_dataset(name) for name in named.values()}
        selection = Selection(algorithm.task_of(job.params), job.target, job.features)
        start = self._start()
        with resources_for(
            job.backend,
            self._threads,
            cluster=self._cluster(),
            inputs=inputs,
            cancelled=self._cancelled,
        ) as resources:
            with fitting_with(self._tokenizer):
                data = self._examples(dataset, selection, validation)
            self._lap("load")
            chosen = self._extensions()
            fitted = fit(algorithm, job.params, data, resources, chosen, start, job.seed)
            self._lap("train")
            for phase, seconds in fitted.run.aside.items():
                self._timings["train"] -= seconds
                self._timings[phase] += seconds
            held_out_from = dataset if validation is None else validation
            return self._conclude(fitted, data, held_out_from, selection)

    def _start(self) -> Start | None:
        """Find the snapshot of an earlier attempt, or of the job that this one resumes."""
        owner, state = self._snapshots.latest(self._job.id, self._job.attempt)
        if state is None:
            return None
        self._tokenizer = Tokenizer.of(state)  # its weights stand for the words of its own rules
        return Start(state, same_run=owner == self._job.id)

    def _examples(
        self, dataset: Dataset, selection: Selection, validation: Dataset | None
    ) -> TrainingSet:
        job = self._job
        if prepare := getattr(self._algorithm, "prepare", None):  # a plug-in written for 0.2
            data: TrainingSet = prepare(job, dataset, validation)
            return data
        held_out = validation if isinstance(job.validation, str) else job.validation
        split = split_rows(dataset, selection, held_out, job.seed)
        return self._algorithm.examples(job.params, dataset, selection, split)

    def _leaving(self) -> bool:
        """Tell whether the worker wants the job back, with a snapshot or without."""
        return self._stop.message is not None

    def _cancelled(self) -> bool:
        """Tell whether to stop at once, since no snapshot is wanted or none can be taken."""
        stop = self._stop.message
        return stop is not None and not (stop.snapshot and self._algorithm.length)

    def _snapshot(self, state: State) -> None:
        """A full disk costs the snapshot, and not the job."""
        job = self._job
        try:
            rules = {"tokens": {"ignore": self._tokenizer.ignore}}
            self._snapshots.save(job.id, job.attempt, state | rules)
        except NoRoom as error:
            self._warnings = [Notice(code="snapshot_skipped", detail=error.detail)]
            if state["stop_reason"]:  # `resume` must not take an earlier one for the end
                self._snapshots.remove(job.id, job.attempt)

    def _cluster(self) -> Cluster | None:
        if self._job.backend != "spark":
            return None
        return Cluster(self._spark, self._folder.staging, self._job.threads or ANY_NUMBER)

    def _extensions(self) -> list[Extension]:
        job = self._job
        chosen = [
            self._log,
            extensions.Cancellation(self._cancelled),
            extensions.ProgressReport(self._log, lambda *report: self._send(Report(*report))),
        ]
        if self._algorithm.length is not None:
            seconds = job.snapshot_every or SNAPSHOT_SECONDS
            chosen.append(extensions.Snapshot(seconds, self._snapshot, self._leaving))
        if job.time_limit is not None:
            chosen.append(TimeLimit(job.time_limit))
        if rule := job.early_stopping:
            kind = self._algorithm.model
            chosen += early_stopping(rule, lambda arrays: kind.restore(arrays, job.params))
        return chosen

    def _conclude(
        self, fitted: Fitted, data: TrainingSet, held_out_from: Dataset, selection: Selection
    ) -> Succeeded:
        model, metrics, stop_reason = fitted.model, fitted.metrics, fitted.stop_reason
        summary = model.summary(data).model_dump_json()
        warnings = [*data.warnings, *fitted.warnings, *self._warnings]
        gate = self._job.gate
        if gate:
            files = ModelFiles(self._folder)
            comparison = Comparison(self._job, selection, data, held_out_from, files)
            gate = comparison.verdict(metrics, self._baselines)
            warnings += comparison.warnings
        self._lap("evaluate")

        content = Trained(self._job.algorithm, self._job.params, data.encoder, model).to_npz()
        self._lap("save")
        if stop_reason in SHORTFALLS:
            warnings.append(Notice(code=stop_reason, detail=SHORTFALLS[stop_reason]))
        if (rule := self._job.early_stopping) and "best_step" not in metrics:
            detail = f"{rule.metric} was never defined, so the model is the last. Watch another."
            warnings.append(Notice(code="no_best_step", detail=detail))
        outcome = Outcome(
            progress=extensions.progress_of(fitted.run),
            metrics=metrics,
            stop_reason=stop_reason,
            warnings=warnings,
            timings=self._timings,
            summary=summary,
            gate=gate,
        )
        return Succeeded(outcome, self._log.take(), content, model.grows_with_rows)

"""One job, from its datasets to its model's bytes. This runs in the engine."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack

from fityard.algorithms.archive import Trained
from fityard.algorithms.registry import algorithm_named
from fityard.data.dataset import Dataset
from fityard.errors import FityardError, NoRoom
from fityard.features.examples import TrainingSet
from fityard.features.tokens import Tokenizer, fitting_with, tokens_of
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Outcome
from fityard.store.files.folder import NO_ROOM, DataFolder
from fityard.store.files.model_files import ModelFiles
from fityard.store.files.snapshots import Snapshots
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.cuda import gpu
from fityard_workers.backends.device import HOST
from fityard_workers.backends.spark import Spark
from fityard_workers.backends.threads import Threads
from fityard_workers.engine.comparison import Comparison
from fityard_workers.engine.messages import (
    Assignment,
    Failed,
    Report,
    Stopped,
    StopRequest,
    Succeeded,
)
from fityard_workers.solvers.registry import SOLVERS
from fityard_workers.training import extensions, overflow
from fityard_workers.training.solver import Cancelled, Cluster, State, Task
from fityard_workers.training.stopping import TimeLimit, early_stopping
from fityard_workers.training.trainer import Extension, Result, train

SHORTFALLS = {
    "iteration_limit": "The fit did not reach `tol`; its metrics show how near it came. "
    "Raise max_iter, or tol.",
    "time_limit": "The time limit ended training early. The model is the one reached by then.",
}
SNAPSHOT_SECONDS = 30.0
ANY_NUMBER = 1 << 30
log = logging.getLogger(__name__)


class Execution:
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
        self._baselines, self._algorithm = (
            assignment.baselines,
            algorithm_named(assignment.job.algorithm),
        )
        self._snapshots = Snapshots(folder)
        self._tokenizer = tokens_of
        self._warnings: list[Notice] = []
        self._log = extensions.Log()
        self._timings = {"load": 0.0, "train": 0.0, "evaluate": 0.0, "save": 0.0}
        self._mark = time.perf_counter()

    def run(self) -> Succeeded | Failed | Stopped:
        try:
            with ExitStack() as resources:
                return self._fit(resources)
        except Cancelled:
            return Stopped()
        except Exception as error:
            return Failed(self._cause(error), self._log.take())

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
        before, self._mark = self._mark, time.perf_counter()
        self._timings[phase] += self._mark - before

    def _fit(self, resources: ExitStack) -> Succeeded:
        job, open_dataset = self._job, self._folder.open_dataset
        algorithm = self._algorithm
        params = algorithm.params.model_validate(job.params)
        resources.enter_context(blas_threads(self._threads))
        validation = open_dataset(job.validation) if isinstance(job.validation, str) else None
        dataset = open_dataset(job.dataset)
        owner, start = self._snapshots.latest(job.id, job.attempt)
        if start is not None:  # its weights stand for the words that its own rules gave
            self._tokenizer = Tokenizer.of(start)
        with fitting_with(self._tokenizer):
            data = algorithm.prepare(job, dataset, validation)
        task = Task(
            data,
            job.seed,
            job.backend,
            resources.enter_context(Threads(self._threads)),
            resources.enter_context(gpu()) if job.backend == "cuda" else HOST,
            {name: open_dataset(name) for name in algorithm.inputs(params).values()},
            self._cluster(),
            self._cancelled,
            watched=job.early_stopping is not None,
        )
        self._lap("load")
        solver = SOLVERS[job.algorithm](params, task)
        result = train(solver, self._extensions(data), start, same_job=owner == job.id)
        self._lap("train")
        for phase, seconds in result.run.aside.items():
            self._timings["train"] -= seconds
            self._timings[phase] += seconds
        return self._conclude(result, data, dataset if validation is None else validation)

    def _leaving(self) -> bool:
        return self._stop.message is not None

    def _cancelled(self) -> bool:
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

    def _extensions(self, data: TrainingSet) -> list[Extension]:
        job = self._job
        chosen = [
            self._log,
            extensions.Cancellation(self._cancelled),
            extensions.DivergenceGuard(),
            extensions.ProgressReport(self._log, lambda *report: self._send(Report(*report))),
        ]
        if self._algorithm.length is not None:
            seconds = job.snapshot_every or SNAPSHOT_SECONDS
            chosen.append(extensions.Snapshot(seconds, self._snapshot, self._leaving))
        if job.time_limit is not None:
            chosen.append(TimeLimit(job.time_limit))
        if data.held_out:
            every_step = job.early_stopping is not None
            chosen.append(extensions.Evaluator(data.held_out, every_step, data.train))
        if rule := job.early_stopping:
            kind = self._algorithm.model
            chosen += early_stopping(rule, lambda arrays: kind.restore(arrays, job.params))
        return chosen

    def _conclude(self, result: Result, data: TrainingSet, held_out_from: Dataset) -> Succeeded:
        run, stop_reason, model, metrics = *result[:3], dict(result.metrics)
        overflow.require_finite_model(model)
        if data.held_out:
            metrics |= {f"baseline_{name}": value for name, value in model.baseline(data).items()}
            scores = {k: v for k, v in metrics.items() if k.startswith(("val_", "baseline_"))}
            overflow.require_finite_scores(scores, model, data.held_out, data.train)
        summary = model.summary(data).model_dump_json()
        warnings, gate = [*data.warnings, *run.solver.warnings, *self._warnings], self._job.gate
        if gate:
            comparison = Comparison(self._job, data, held_out_from, ModelFiles(self._folder))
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
            progress=extensions.progress_of(run),
            metrics=metrics,
            stop_reason=stop_reason,
            warnings=warnings,
            timings=self._timings,
            summary=summary,
            gate=gate,
        )
        return Succeeded(outcome, self._log.take(), content, model.grows_with_rows)

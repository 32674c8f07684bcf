"""One job, from its datasets to its model's bytes. This runs in the engine."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.registry import algorithm_named
from fityard.errors import FityardError
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Outcome
from fityard.store.folder import DataFolder
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.cuda import gpu
from fityard_workers.backends.device import HOST
from fityard_workers.backends.spark import Spark
from fityard_workers.backends.threads import Threads
from fityard_workers.runner.messages import Assignment, Failed, Report, Stopped, Succeeded
from fityard_workers.solvers.registry import SOLVERS
from fityard_workers.training import extensions
from fityard_workers.training.solver import Cancelled, Cluster, Task
from fityard_workers.training.trainer import Extension, Run, train

SHORTFALLS = {
    "iteration_limit": "The fit did not reach `tol`; its metrics show how near it came. "
    "Raise max_iter, or tol."
}
ANY_NUMBER = 1 << 30
log = logging.getLogger(__name__)


class Execution:
    def __init__(
        self,
        assignment: Assignment,
        folder: DataFolder,
        spark: Spark,
        send: Callable[[Report], None],
        cancelled: Callable[[], bool],
    ) -> None:
        self._job, self._threads = assignment.job, assignment.threads
        self._folder, self._spark, self._send, self._cancelled = folder, spark, send, cancelled
        self._log = extensions.Log()
        self._timings = {"load": 0.0, "train": 0.0, "evaluate": 0.0, "save": 0.0}
        self._mark = time.perf_counter()

    def run(self) -> Succeeded | Failed | Stopped:
        try:
            with ExitStack() as resources:
                return self._fit(resources)
        except Cancelled:
            return Stopped()
        except FityardError as error:
            notice = Notice(code=error.code, detail=error.detail)
        except MemoryError as error:
            detail = (
                f"The worker ran out of memory ({error}). Use a smaller job or a larger worker."
            )
            notice = Notice(code="out_of_memory", detail=detail)
        except Exception as error:
            log.exception("%s failed", self._job.id)
            detail = f"{type(error).__name__}: {error}. The worker's log has the traceback."
            notice = Notice(code="internal_error", detail=detail)
        return Failed(notice, self._log.take())

    def _lap(self, phase: str) -> None:
        before, self._mark = self._mark, time.perf_counter()
        self._timings[phase] += self._mark - before

    def _fit(self, resources: ExitStack) -> Succeeded:
        job, open_dataset = self._job, self._folder.open_dataset
        algorithm = algorithm_named(job.algorithm)
        params = algorithm.params.model_validate(job.params)
        resources.enter_context(blas_threads(self._threads))
        validation = open_dataset(job.validation) if isinstance(job.validation, str) else None
        data = algorithm.prepare(job, open_dataset(job.dataset), validation)
        task = Task(
            data,
            job.seed,
            job.backend,
            resources.enter_context(Threads(self._threads)),
            resources.enter_context(gpu()) if job.backend == "cuda" else HOST,
            {name: open_dataset(name) for name in algorithm.inputs(params).values()},
            self._cluster(),
            self._cancelled,
        )
        self._lap("load")
        solver = SOLVERS[job.algorithm](params, task)
        run = train(solver, self._extensions(data, solver.evaluated_each_step))
        self._lap("train")
        self._timings["train"] -= run.evaluating
        self._timings["evaluate"] += run.evaluating
        return self._conclude(run, data)

    def _cluster(self) -> Cluster | None:
        if self._job.backend != "spark":
            return None
        return Cluster(self._spark, self._folder.staging, self._job.threads or ANY_NUMBER)

    def _extensions(self, data: TrainingSet, each_step: bool) -> list[Extension]:
        return [
            self._log,
            extensions.Cancellation(self._cancelled),
            extensions.DivergenceGuard(),
            extensions.ProgressReport(self._log, lambda *report: self._send(Report(*report))),
            *([extensions.Evaluator(data.held_out, each_step)] if data.held_out else []),
        ]

    def _conclude(self, run: Run, data: TrainingSet) -> Succeeded:
        assert run.stop_reason is not None
        model, metrics = run.solver.model(), dict(run.metrics)
        for name, array in model.arrays().items():
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                raise extensions.diverged(f"the model's {name} is not finite")
        if data.held_out:
            metrics |= {f"baseline_{name}": value for name, value in model.baseline(data).items()}
        summary = model.summary(data).model_dump_json()
        self._lap("evaluate")

        content = Trained(self._job.algorithm, self._job.params, data.encoder, model).to_npz()
        self._lap("save")
        warnings = [*data.warnings, *run.solver.warnings]
        if run.stop_reason in SHORTFALLS:
            warnings.append(Notice(code=run.stop_reason, detail=SHORTFALLS[run.stop_reason]))
        outcome = Outcome(
            progress=extensions.progress_of(run),
            metrics=metrics,
            stop_reason=run.stop_reason,
            warnings=warnings,
            timings=self._timings,
            summary=summary,
        )
        return Succeeded(outcome, self._log.take(), content, model.grows_with_rows)

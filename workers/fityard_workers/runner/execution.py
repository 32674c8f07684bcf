"""One job, from its datasets to its model's bytes. This runs in the engine."""

import logging
import time
from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from fityard.algorithms.archive import Trained
from fityard.algorithms.registry import algorithm_named
from fityard.errors import FityardError
from fityard.schemas.base import Notice
from fityard.schemas.jobs import Outcome
from fityard.store.folder import DataFolder
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.cuda import gpu
from fityard_workers.backends.device import HOST, Device
from fityard_workers.backends.threads import Threads
from fityard_workers.runner.messages import Assignment, Failed, Report, Stopped, Succeeded
from fityard_workers.solvers.registry import SOLVERS
from fityard_workers.training import extensions
from fityard_workers.training.solver import Task
from fityard_workers.training.trainer import Extension, train

SHORT = {
    "iteration_limit": [
        Notice(
            code="iteration_limit",
            detail="The fit did not reach `tol`; its metrics show how near it came. "
            "Raise max_iter, or tol.",
        )
    ]
}
log = logging.getLogger(__name__)


def execute(
    assignment: Assignment,
    folder: DataFolder,
    send: Callable[[Report], None],
    cancelled: Callable[[], bool],
) -> Succeeded | Failed | Stopped:
    history = extensions.Log()
    standing = [
        history,
        extensions.Cancellation(cancelled),
        extensions.DivergenceGuard(),
        extensions.ProgressReport(history, lambda *report: send(Report(*report))),
    ]
    try:
        with (
            Threads(assignment.threads) as threads,
            blas_threads(assignment.threads),
            gpu() if assignment.job.backend == "cuda" else nullcontext(HOST) as device,
        ):
            outcome, model = _fit(assignment, folder, threads, device, standing)
        in_file = algorithm_named(assignment.job.algorithm).model.grows_with_rows
        return Succeeded(outcome, history.take(), model, in_file)
    except extensions.Cancelled:
        return Stopped()
    except FityardError as error:
        notice = Notice(code=error.code, detail=error.detail)
    except MemoryError as error:
        detail = f"The worker ran out of memory ({error}). Use a smaller job or a larger worker."
        notice = Notice(code="out_of_memory", detail=detail)
    except Exception as error:
        log.exception("%s failed", assignment.job.id)
        detail = f"{type(error).__name__}: {error}. The worker's log has the traceback."
        notice = Notice(code="internal_error", detail=detail)
    return Failed(notice, history.take())


def _fit(
    assignment: Assignment,
    folder: DataFolder,
    threads: Threads,
    device: Device,
    standing: list[Extension],
) -> tuple[Outcome, bytes]:
    job = assignment.job
    algorithm = algorithm_named(job.algorithm)
    lap = _Stopwatch()

    validation = folder.open_dataset(job.validation) if isinstance(job.validation, str) else None
    data = algorithm.prepare(job, folder.open_dataset(job.dataset), validation)
    timings = {"load": lap()}

    params = algorithm.params.model_validate(job.params)
    inputs = {name: folder.open_dataset(name) for name in algorithm.inputs(params).values()}
    task = Task(data, job.seed, job.backend, threads, device, inputs)
    solver = SOLVERS[job.algorithm](params, task)
    set_up = lap()
    evaluator = (
        [extensions.Evaluator(data.held_out, solver.evaluated_each_step)] if data.held_out else []
    )
    run = train(solver, [*standing, *evaluator])
    assert run.stop_reason is not None
    lap()

    model, metrics = solver.model(), dict(run.metrics)
    for name, array in model.arrays().items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise extensions.diverged(f"the model's {name} is not finite")
    if data.held_out:
        metrics |= {f"baseline_{name}": value for name, value in model.baseline(data).items()}
    summary = model.summary(data).model_dump_json()
    timings |= {"train": set_up + run.timings["train"], "evaluate": run.timings["evaluate"] + lap()}

    content = Trained(job.algorithm, job.params, data.encoder, model).to_npz()
    outcome = Outcome(
        progress=extensions.progress_of(run),
        metrics=metrics,
        stop_reason=run.stop_reason,
        warnings=[*data.warnings, *solver.warnings, *run.warnings, *SHORT.get(run.stop_reason, [])],
        timings=timings | {"save": lap()},
        summary=summary,
    )
    return outcome, content


class _Stopwatch:
    """Each call gives the seconds since the one before."""

    def __init__(self) -> None:
        self._mark = time.perf_counter()

    def __call__(self) -> float:
        before, self._mark = self._mark, time.perf_counter()
        return self._mark - before

"""One fit: from examples to a model. It knows nothing of jobs, Redis or stored files.

A job is one caller. Folds, refits and trials are others, and may share a split or an encoder:

    split = split_rows(dataset, selection, validation, seed)
    data = algorithm.examples(params, dataset, selection, split)
    with resources_for("cpu", threads=2) as resources:
        fitted = fit(algorithm, params, data, resources)
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fityard.algorithms.base import Algorithm, Model
from fityard.data.dataset import Dataset
from fityard.evaluation.metrics import BASELINE, HELD_OUT
from fityard.evaluation.regression import with_rmse
from fityard.features.examples import TrainingSet
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.jobs import Backend, StopReason
from fityard_workers.backends.blas import blas_threads
from fityard_workers.backends.cuda import gpu
from fityard_workers.backends.device import HOST, Device
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.registry import SOLVERS
from fityard_workers.training import overflow
from fityard_workers.training.extensions import FOR_THE_HISTORY, DivergenceGuard, Evaluator
from fityard_workers.training.solver import Cluster, State, Task
from fityard_workers.training.stopping import Patience
from fityard_workers.training.trainer import Extension, Run, train
from fityard_workers.training.triggers import Trigger


@dataclass(frozen=True)
class Resources:
    """What a fit may compute on. Several fits can use the same, one after the other."""

    backend: Backend
    threads: Threads
    device: Device = HOST
    cluster: Cluster | None = None
    # The datasets that parameters name, by id, such as a generalized Lasso's penalty matrix.
    inputs: Mapping[str, Dataset] = field(default_factory=dict)
    cancelled: Callable[[], bool] = lambda: False


class Start(NamedTuple):
    """A snapshot to go on from."""

    state: State
    same_run: bool  # it was cut off. Otherwise it had ended, and is now made longer


class Fitted(NamedTuple):
    model: Model
    metrics: Metrics  # of that model, with the baselines if rows were held out
    stop_reason: StopReason
    warnings: list[Notice]  # the solver's
    run: Run


@contextmanager
def resources_for(backend: Backend, threads: int, **others: Any) -> Iterator[Resources]:
    """Hold a pool of threads, BLAS at that many, and the GPU if `backend` is cuda."""
    with ExitStack() as held:
        held.enter_context(blas_threads(threads))
        pool = held.enter_context(Threads(threads))
        device = held.enter_context(gpu()) if backend == "cuda" else HOST
        yield Resources(backend, pool, device, **others)


def fit(
    algorithm: Algorithm[Any],
    params: dict[str, Any],
    data: TrainingSet,
    resources: Resources,
    extensions: Sequence[Extension] = (),
    init: Start | None = None,
    seed: int = 0,
    earlier: Model | None = None,
    scored_at: Trigger = FOR_THE_HISTORY,
) -> Fitted:
    """Train on `data.train`, and score `data.held_out`. `params` are complete, as a job shows them.

    Beside `extensions`, every fit has a guard against divergence and an evaluator. `init` is a
    snapshot. `earlier` is a model to start from, which must be the origin of `data`'s selection.
    The held-out rows are scored at the end, at the steps of `scored_at`, and for early stopping.
    """
    stops_early = any(isinstance(extension, Patience) for extension in extensions)
    task = Task(
        data,
        seed,
        resources.backend,
        resources.threads,
        resources.device,
        resources.inputs,
        resources.cluster,
        resources.cancelled,
        watched=stops_early or any(extension.watches for extension in extensions),
        init=earlier.grown(data.growth) if earlier and data.growth else None,
        stops_early=stops_early,
    )
    solver = SOLVERS[algorithm.name](algorithm.params.model_validate(params), task)
    own: list[Extension] = [DivergenceGuard()]
    if data.held_out:
        keeps_best = stops_early or any(isinstance(one, Patience) for one in solver.extensions())
        own.append(Evaluator(data.held_out, keeps_best, data.train, scored_at))
    state, same_run = init or (None, True)
    result = train(solver, [*own, *extensions], state, same_run)
    with result.run.timing("evaluate"):
        metrics = _with_baselines(result.metrics, result.model, data)
    return Fitted(result.model, metrics, result.stop_reason, list(solver.warnings), result.run)


def _with_baselines(metrics: Metrics, model: Model, data: TrainingSet) -> Metrics:
    overflow.require_finite_model(model)
    if not data.held_out:
        return dict(metrics)
    trivial = with_rmse(model.baseline(data))
    metrics = metrics | {BASELINE + name: value for name, value in trivial.items()}
    scores = {name: v for name, v in metrics.items() if name.startswith((HELD_OUT, BASELINE))}
    overflow.require_finite_scores(scores, model, data.held_out, data.train)
    return metrics

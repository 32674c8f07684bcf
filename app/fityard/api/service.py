"""The service itself: what it offers, and whether it is well."""

from fastapi import APIRouter

from fityard import __version__
from fityard.algorithms.registry import ALGORITHMS
from fityard.api.context import App
from fityard.errors import Unavailable
from fityard.evaluation.metrics import HEADLINES, METRICS
from fityard.schemas.base import Page
from fityard.schemas.service import AlgorithmInfo, Health, WorkerInfo

router = APIRouter(tags=["service"])


@router.get("/algorithms")
def list_algorithms() -> Page[AlgorithmInfo]:
    """List the algorithms, each with its parameters and back ends."""
    items = [
        AlgorithmInfo(
            name=algorithm.name,
            description=algorithm.description,
            task=algorithm.task,
            backends=list(algorithm.backends),
            params=algorithm.params.model_json_schema(),
            space=algorithm.space,
            headlines=list(HEADLINES),
            higher_is_better={name: one.higher_is_better for name, one in METRICS.items()},
            length=algorithm.length,
            many_targets=algorithm.many_targets,
        )
        for algorithm in ALGORITHMS.values()
    ]
    return Page(items=items, next=None)


@router.get("/workers")
def list_workers(app: App) -> Page[WorkerInfo]:
    """List the workers that are alive."""
    return Page(items=app.store.workers.with_jobs(), next=None)


@router.head("/healthz", include_in_schema=False)  # as uptime monitors ask
@router.get("/healthz")
async def health() -> Health:
    """Answer as long as this process runs."""
    return Health(version=__version__)


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
def readiness(app: App) -> Health:
    """Answer 200 once Redis takes writes and, under `fityard serve`, a worker has warmed up."""
    app.store.require_ready()
    serve_id = app.settings.serve_id
    if serve_id and not (app.warm.is_set() and app.store.workers.alive(serve_id)):
        raise Unavailable("warming_up", "The kernels are still loading. Try again shortly.")
    return Health(version=__version__)

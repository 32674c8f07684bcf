"""The application: its routes, and what runs beside them."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from threading import Event, Thread

from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware

from fityard import __version__
from fityard.api import (
    access,
    aliases,
    datasets,
    jobs,
    models,
    monitoring,
    openapi,
    pages,
    polling,
    predict_jobs,
    predictions,
    problems,
    service,
    sweeps,
)
from fityard.api.answers import WARNINGS_HEADER
from fityard.api.context import Context
from fityard.api.origins import OriginGuard
from fityard.api.plain_routes import PlainRoute
from fityard.api.proxies import PrefixedLocations
from fityard.api.queries import refuse_unknown_parameters
from fityard.api.request_log import RequestLog
from fityard.formats.registry import warm_up
from fityard.maintenance.janitor import Janitor
from fityard.maintenance.reaper import Reaper
from fityard.maintenance.sweeps import drive_sweeps
from fityard.services.warm_up import warm_up_predictions
from fityard.settings import Settings


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Run the warm-up, the maintenance and the wake-ups for as long as the API serves."""
    context: Context = app.state.context
    context.store.folder.take_temporary_files()

    def prepare() -> None:
        try:
            warm_up()
            warm_up_predictions()
            # Otherwise each full collection walks numba's many objects, for a tenth of a second.
            gc.collect()
            gc.freeze()
        finally:  # a failure is in the log, and must not keep the service from starting
            context.warm.set()

    stopping = Event()
    janitor = Janitor(context.store, context.settings)
    reaper = Reaper(context.store, context.settings.lease_seconds)
    flush_metrics = partial(monitoring.keep_flushing, context.store.metrics)
    Thread(target=prepare, daemon=True).start()
    drive = partial(drive_sweeps, context.store, context.sweeps.driver.try_to_advance)
    for loop in (janitor.run, reaper.run, drive, flush_metrics):
        Thread(target=loop, args=[stopping], daemon=True).start()
    listener = asyncio.create_task(context.feed.wakeups.listen())
    yield
    stopping.set()
    listener.cancel()
    with suppress(asyncio.CancelledError):
        await listener
    await context.feed.close()


def create_app(settings: Settings) -> FastAPI:
    """Return the API with its routes and middleware. Middleware that is added last runs first."""
    app = FastAPI(
        title="fityard",
        version=__version__,
        summary="Upload a file, post a job, get a model.",
        lifespan=_lifespan,
        dependencies=[Depends(refuse_unknown_parameters)],
        responses=problems.documented(401, 403, 409, 422, 503, 507),
        generate_unique_id_function=lambda route: route.name,
        openapi_url=None,  # `pages` serves it
        docs_url=None,
        redoc_url=None,
    )
    app.state.context = Context(settings)
    app.router.routes += [
        PlainRoute("GET", "/jobs/{id}", polling.plain_poll, polling.PLAIN_QUERY),
        PlainRoute("POST", "/models/{model}/predict", predictions.plain_predict),
    ]
    resources = jobs, sweeps, datasets, models, predictions, predict_jobs, aliases
    for module in (*resources, service, monitoring, access):
        app.include_router(module.router)
    pages.install(app)
    guard = access.TokenGuard if settings.token else OriginGuard
    app.add_middleware(guard, settings=settings)
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["ETag", "Location", "Retry-After", "X-Request-ID", WARNINGS_HEADER],
        )
    app.add_middleware(monitoring.RequestTimer, metrics=app.state.context.store.metrics)
    app.add_middleware(PrefixedLocations)
    app.add_middleware(RequestLog)
    problems.install(app)
    openapi.complete(app)
    return app

"""The application: its routes, and what runs beside them."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from threading import Event, Thread

import redis
from fastapi import Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware

from fityard import __version__
from fityard.api import (
    access,
    aliases,
    datasets,
    job_lists,
    jobs,
    keys,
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
from fityard.api.context import Context
from fityard.api.openapi_replies import HEADERS
from fityard.api.origins import OriginGuard
from fityard.api.plain_routes import PlainRoute
from fityard.api.proxies import PrefixedLocations
from fityard.api.queries import refuse_unknown_parameters
from fityard.api.request_log import RequestLog
from fityard.data.kernel_loading import load_or_compile_behind
from fityard.maintenance.janitor import Janitor
from fityard.maintenance.reaper import Reaper
from fityard.maintenance.sweeps import drive_sweeps
from fityard.services.warm_up import warm_up
from fityard.settings import Settings


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Run the warm-up, the maintenance, the wake-ups and the webhooks while the API serves."""
    context: Context = app.state.context
    context.store.folder.take_temporary_files()

    def prepare() -> None:
        try:
            load_or_compile_behind(warm_up, warm_up.__module__)
            # Otherwise each full collection walks numba's many objects, for a tenth of a second.
            gc.collect()
            gc.freeze()
        finally:  # a failure is in the log, and must not keep the service from starting
            context.warm.set()
        with suppress(redis.RedisError):  # so that the first search need not read every job
            context.catalogs["train"].refresh()

    stopping = Event()
    janitor = Janitor(context.store, context.settings)
    reaper = Reaper(context.store, context.settings.lease_seconds)
    flush_metrics = partial(monitoring.keep_flushing, context.store.metrics)
    Thread(target=prepare, daemon=True).start()
    drive = partial(drive_sweeps, context.store, context.sweeps.driver.try_to_advance)
    for loop in (janitor.run, reaper.run, drive, flush_metrics):
        Thread(target=loop, args=[stopping], daemon=True).start()
    tasks = [
        asyncio.create_task(run()) for run in (context.feed.wakeups.listen, context.webhooks.run)
    ]
    yield
    stopping.set()
    for task in tasks:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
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
    resources = jobs, job_lists, sweeps, datasets, models, predictions, predict_jobs, aliases
    for module in (*resources, service, monitoring, access, keys):
        app.include_router(module.router)
    pages.install(app)
    if settings.token:
        app.add_middleware(access.TokenGuard, callers=app.state.context.callers)
    else:
        app.add_middleware(OriginGuard, settings=settings)
    if settings.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=list(HEADERS),
        )
    app.add_middleware(monitoring.RequestTimer, metrics=app.state.context.store.metrics)
    app.add_middleware(PrefixedLocations)
    app.add_middleware(RequestLog)
    problems.install(app)
    openapi.complete(app)
    return app

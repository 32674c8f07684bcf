"""The store of an install, for a command that works beside the service or without it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import redis

from fityard.errors import CannotStart, FityardError
from fityard.local.locks import FolderInUse, locked
from fityard.local.redis_server import private_redis, running_url
from fityard.settings import Settings
from fityard.store.files.local import LocalArtifacts
from fityard.store.store import Store
from fityard.store.store_identity import require_known_format

STARTING_SECONDS = 10.0


@contextmanager
def opened_store(settings: Settings, must_exist: bool) -> Iterator[Store]:
    """Lend the store, with the Redis of a running service or one that is started for it.

    Every expected failure, also within the block, is raised as CannotStart.
    """
    root = settings.data_dir.expanduser().resolve()
    require_known_format(root)
    exists = (root / "redis").exists()
    if settings.redis_url:
        exists = settings.store_url is not None or LocalArtifacts(root).was_created()
    if must_exist and not exists:
        raise CannotStart(
            f"{root} holds no store. Give the service's --data-dir, and its FITYARD_REDIS_URL "
            "if it has one."
        )
    try:
        with ExitStack() as stack:
            if (url := settings.redis_url) is None:
                try:
                    hold = stack.enter_context(locked(root))
                    _, url = stack.enter_context(private_redis(root / "redis", settings, [hold]))
                except FolderInUse:
                    url = running_url(root / "redis")
            store = stack.enter_context(
                closing(Store(settings.model_copy(update={"redis_url": url})))
            )
            _await_redis(store)
            yield store
    except (FityardError, OSError) as error:
        raise CannotStart(str(error)) from None
    except redis.RedisError as error:
        raise CannotStart(f"Redis failed: {error} Check it, and run this again.") from None


def _await_redis(store: Store) -> None:
    deadline = time.monotonic() + STARTING_SECONDS
    while True:
        try:
            return store.ping()
        except redis.ConnectionError as error:
            if not isinstance(error, redis.BusyLoadingError) and time.monotonic() > deadline:
                raise
            time.sleep(0.05)

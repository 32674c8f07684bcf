"""The loop that looks at each sweep when it is due.

The API does so the moment that a trial ends, since it has all the code loaded and no job to run. A
worker steps in only for a sweep that has been due for a while, as when the API is down.
"""

import logging
import time
from collections.abc import Callable
from threading import Event

from fityard.store.redis import keys
from fityard.store.redis.connection import failovers_seen, will_pass
from fityard.store.store import Store

INTERVAL = 0.5
WORKERS_PATIENCE = 2.0
Advance = Callable[[str], object]
log = logging.getLogger(__name__)


def drive_sweeps(store: Store, advance: Advance, stopping: Event) -> None:
    """Advance each sweep as soon as it is due, until `stopping` is set."""

    def listen() -> None:
        failovers = failovers_seen()
        with store.redis.pubsub(ignore_subscribe_messages=True) as subscription:
            subscription.subscribe(keys.SWEEP_WAKE_UPS)
            while not stopping.is_set() and failovers_seen() == failovers:
                _advance_due(store, advance, time.time())
                subscription.get_message(timeout=INTERVAL)

    _repeat(listen, INTERVAL, stopping)


def cover_sweeps(store: Store, advance: Advance, stopping: Event) -> None:
    """Advance the sweeps that no API looks at, until `stopping` is set."""
    _repeat(lambda: _advance_due(store, advance, time.time() - WORKERS_PATIENCE), 1.0, stopping)


def _advance_due(store: Store, advance: Advance, before: float) -> None:
    for name in store.sweeps.due(before):
        try:
            advance(name)
        except Exception as error:  # one sweep's fault must not hold up the others
            if will_pass(error):
                raise
            log.exception("%s cannot go on", name, extra={"sweep_id": name})


def _repeat(work: Callable[[], None], pause: float, stopping: Event) -> None:
    while not stopping.wait(pause):
        try:
            work()
        except Exception as error:
            if not will_pass(error):
                log.exception("Looking for due sweeps failed")

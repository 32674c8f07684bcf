"""Running the application on a socket that is already bound, within its limit of open files."""

import logging
import math
import resource
import socket
import time
from contextlib import suppress
from typing import Any

import uvicorn

from fityard.api.app import create_app
from fityard.api.context import Context
from fityard.settings import Settings

# The first that the system grants. macOS refuses more than 10,240 whatever its hard limit says.
WANTED_DESCRIPTORS = (65_536, 10_240)
# Connections to Redis, files, and requests that are answered at once.
SPARE_DESCRIPTORS = 300
TICKS_A_SECOND = 10
log = logging.getLogger(__name__)


def _raise_descriptor_limit() -> int:
    """Return how many files this process may open. systemd's 1,024 is only a soft limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return WANTED_DESCRIPTORS[0]
    for wanted in WANTED_DESCRIPTORS:
        limit = max(soft, wanted if hard == resource.RLIM_INFINITY else min(wanted, hard))
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return limit
    return soft


class _Server(uvicorn.Server):
    """uvicorn's server, which here also closes stalled connections and warns of too many."""

    def __init__(self, config: uvicorn.Config, context: Context, descriptors: int) -> None:
        super().__init__(config)
        self._context, self._descriptors = context, descriptors
        self._idle_since: dict[tuple[Any, Any], float] = {}
        self._crowded = False

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_A_SECOND == 0:
            self._close_stalled()
        connections = len(self.server_state.connections)
        crowded = connections > self._descriptors - SPARE_DESCRIPTORS // 2
        if crowded and not self._crowded:
            log.warning(
                "%d connections are open, near the limit of %d open files, past which new ones "
                "are reset. Raise it with LimitNOFILE or ulimit -n.",
                connections,
                self._descriptors,
            )
        self._crowded = crowded
        return await super().on_tick(counter)

    def _close_stalled(self) -> None:
        """Close the connections that have been between requests for over `stall_seconds`.

        uvicorn itself waits for ever for a request's head, and for the rest of a refused body.
        """
        present = time.monotonic()
        connections: set[Any] = self.server_state.connections
        idle = [(c, c.cycle) for c in connections if c.cycle is None or c.cycle.response_complete]
        self._idle_since = {key: self._idle_since.get(key, present) for key in idle}
        for (connection, _), since in self._idle_since.items():
            if present - since > self._context.settings.stall_seconds:
                connection.shutdown()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Release the long polls first, since uvicorn waits for every open request."""
        self._context.feed.wakeups.release()
        await super().shutdown(sockets)


def run(settings: Settings, listener: socket.socket) -> None:
    """Serve the API on `listener` until the process is told to stop."""
    app = create_app(settings)
    descriptors = _raise_descriptor_limit()
    context: Context = app.state.context
    context.feed.wakeups.most_held = max(descriptors - SPARE_DESCRIPTORS, descriptors // 2)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
        # A request is lost if it sets out just as we close its connection. uvicorn's own 5 s are
        # also httpx's, and less than a proxy's, so `_close_stalled` alone decides.
        timeout_keep_alive=math.ceil(settings.stall_seconds) + 5,
    )
    _Server(config, context, descriptors).run([listener])

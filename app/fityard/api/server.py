"""Running the application on a socket that is already bound."""

import socket

import uvicorn

from fityard.api.app import create_app
from fityard.settings import Settings


def run(settings: Settings, listener: socket.socket) -> None:
    app = create_app(settings)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            app.state.context.feed.wakeups.release()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    Server(config).run([listener])

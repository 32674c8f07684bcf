"""Commands that run the service, or one role of it."""

import gc
import os
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fityard.settings import Settings

commands = typer.Typer()
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
Anonymous = Annotated[
    bool, typer.Option("--allow-anonymous", help="Listen beyond loopback without a token.")
]
DataDir = Annotated[Path | None, typer.Option(help="Where data is kept (FITYARD_DATA_DIR).")]


def settings_for(role: str, data_dir: Path | None, anonymous: bool = False) -> "Settings":
    """Load the settings and start logging for a process of this `role`.

    The flags are put into the environment, so that child processes have them too.
    """
    from fityard import logs
    from fityard.settings import load_settings

    if data_dir is not None:
        os.environ["FITYARD_DATA_DIR"] = str(data_dir)
    if anonymous:
        os.environ["FITYARD_ALLOW_ANONYMOUS"] = "true"
    settings = load_settings(needs_redis=role in ("api", "worker"))
    logs.configure(role, settings)
    return settings


@commands.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    anonymous: Anonymous = False,
    data_dir: DataDir = None,
    workers: Annotated[int, typer.Option(min=1, help="Jobs that can run at once.")] = 1,
    demo: Annotated[bool, typer.Option("--demo", help="Train a job of each algorithm.")] = False,
) -> None:
    """Run the API, workers and Redis together."""
    from fityard.local.serve import serve

    serve(settings_for("serve", data_dir, anonymous), host, port, workers, demo)


@commands.command()
def api(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    anonymous: Anonymous = False,
    data_dir: DataDir = None,
    descriptor: Annotated[int | None, typer.Option("--socket", hidden=True)] = None,
) -> None:
    """Run the API alone, against FITYARD_REDIS_URL."""
    from fityard.local.listener import bind, url_of

    settings = settings_for("api", data_dir, anonymous)
    listener = (
        bind(host, port, settings) if descriptor is None else socket.socket(fileno=descriptor)
    )
    if descriptor is None:
        print(f"The API listens at {url_of(listener)}", flush=True)

    gc.disable()  # nothing that loads is garbage
    from fityard.api.server import run

    gc.freeze()
    gc.enable()
    run(settings, listener)


@commands.command()
def worker(
    backends: Annotated[
        str | None, typer.Option(help="From cpu,cuda,spark. By default all that work here.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="By default one a core.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Run one worker, against FITYARD_REDIS_URL."""
    settings_for("worker", data_dir)
    command = [sys.executable, "-P", "-m", "fityard_workers"]
    for flag, value in (("--backends", backends), ("--threads", threads)):
        if value is not None:
            command += [flag, str(value)]
    os.execv(sys.executable, command)

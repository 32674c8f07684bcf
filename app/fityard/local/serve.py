"""Redis, the API and the workers as one command."""

import os
import secrets
import shutil
import signal
import time
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Event

from fityard.errors import CannotStart
from fityard.local.cards import with_cards
from fityard.local.listener import bind, url_of
from fityard.local.locks import locked
from fityard.local.processes import PYTHON_MODULE, STOP_SECONDS, Child, stop
from fityard.local.redis_server import private_redis
from fityard.machine import usable_cores
from fityard.settings import Settings
from fityard.store.store_identity import require_known_format

QUIET_SECONDS = 4.0  # a start that takes longer says what it waits for
FULL_BELOW = 1 << 20


def serve(settings: Settings, host: str, port: int, workers: int, demo: bool) -> None:
    """Run the service until a signal stops it, and restart any of its processes that dies."""
    stopping = Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    root = settings.data_dir.expanduser().resolve()
    with ExitStack() as stack:
        require_known_format(root)
        hold = [stack.enter_context(locked(root))]
        listener = stack.enter_context(bind(host, port, settings))
        children = []
        redis_url = settings.redis_url
        if redis_url is None:
            server, redis_url = stack.enter_context(private_redis(root / "redis", settings, hold))
            children.append(server)

        environment = os.environ | {
            "FITYARD_REDIS_URL": redis_url,
            "FITYARD_DATA_DIR": str(root),
            "FITYARD_SERVE_ID": secrets.token_hex(8),
        }
        ours: list[Child] = []
        stack.callback(stop, ours, settings.shutdown_seconds + STOP_SECONDS)
        worker = [
            *PYTHON_MODULE,
            "fityard_workers",
            "--threads",
            str(max(1, usable_cores() // workers)),
        ]
        for own in with_cards(environment, workers):
            ours.append(Child("A worker", worker, own, descriptors=hold))
        api = [*PYTHON_MODULE, "fityard", "api", "--socket", str(listener.fileno())]
        ours.append(Child("The API", api, environment, descriptors=[*hold, listener.fileno()]))
        children += ours

        url = url_of(listener)
        _await_ready(url, children, stopping, root)
        if demo and not stopping.is_set():
            from fityard.local.demo import run_demo

            run_demo(url, settings.token.get_secret_value() if settings.token else None, stopping)
        if not stopping.is_set():
            print(f"fityard is ready at {url} (docs at /docs, data in {root})", flush=True)
        while not stopping.wait(0.2):
            for child in children:
                child.revive(partial(_full_disk, root))


def _full_disk(root: Path) -> str:
    """Return a hint if the disk is full, since Redis then ends without being able to say why."""
    with suppress(OSError):
        if shutil.disk_usage(root).free < FULL_BELOW:
            return f" The disk of {root} is full. Free some space."
    return ""


def _await_ready(url: str, children: list[Child], stopping: Event, root: Path) -> None:
    speak_at = time.monotonic() + QUIET_SECONDS
    while not stopping.wait(0.05):
        for child in children:
            if not child.alive:
                log = root / "redis" / "redis.log" if child.name == "Redis" else "the lines above"
                raise CannotStart(
                    f"{child.name} ended while starting. See {log}.{_full_disk(root)}"
                )
        status, body = _probe(url)
        if status == 200:
            return
        if time.monotonic() > speak_at:
            speak_at = float("inf")
            if b"redis_unavailable" in body:
                print("Waiting for Redis to answer.", flush=True)
            else:
                print("Waiting for a worker to load its kernels.", flush=True)


def _probe(url: str) -> tuple[int, bytes]:
    connection = HTTPConnection(url.removeprefix("http://"), timeout=1)
    try:
        with suppress(OSError, HTTPException):
            connection.request("GET", "/readyz", headers={"Host": "localhost"})
            reply = connection.getresponse()
            return reply.status, reply.read()
        return 0, b""
    finally:
        connection.close()

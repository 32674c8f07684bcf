"""A private Redis for `serve`: on a Unix socket only, durable, and never evicting.

The program `redis-server` may be Redis or Valkey. Neither reads all of the other's files, nor
those of its own later releases, and their version numbers do not compare. So each such program is
tried until one loads the folder. One that cannot exits, and leaves the data as it was.
"""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import redis

from fityard.errors import CannotStart
from fityard.local.processes import Child
from fityard.local.tools import conda_prefix
from fityard.settings import Settings

OLDEST = (6, 2)
# Earlier releases overlook the folder that holds the data since this one, and would start empty.
FIRST_WITH_LOG_FOLDER = (7, 0)
SOCKET, MAX_SOCKET_PATH = "redis.sock", 100
NOTE = "version"  # names the server that last loaded the folder


class Release(NamedTuple):
    """Whether a server is Redis or Valkey, and its major and minor version."""

    product: str
    version: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.product} {'.'.join(map(str, self.version))}"


def _release(program: str) -> Release:
    banner = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    match = re.search(r"(\d+)\.(\d+)", banner.stdout)
    version = tuple(map(int, match.groups())) if match else (0, 0)
    # The first releases of Valkey call themselves only "Server".
    return Release("Redis" if banner.stdout.startswith("Redis") else "Valkey", version)


def _candidates() -> Iterator[str]:
    """Yield each server on PATH once, and then conda-forge's, which is installed only then."""
    found = (shutil.which("redis-server", path=folder) for folder in os.get_exec_path())
    yield from {Path(program).resolve(): program for program in found if program}.values()
    yield str(conda_prefix("redis-server", "8.*") / "bin" / "redis-server")


def find_server(needed: tuple[int, ...] = OLDEST) -> tuple[str, tuple[int, ...]]:
    """Return the first `redis-server` of at least that version, and its version."""
    for program in _candidates():
        if (version := _release(program).version) >= needed:
            return program, version
    raise CannotStart(f"Put a redis-server of version {needed[0]}.{needed[1]} or newer on PATH.")


@contextmanager
def private_redis(
    folder: Path, settings: Settings, descriptors: Sequence[int] = ()
) -> Iterator[tuple[Child, str]]:
    """Start Redis on `folder`, and yield its process and URL once it has loaded or has ended."""
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as stack:
        socket = folder / SOCKET
        socket.unlink(missing_ok=True)
        if len(bytes(socket)) > MAX_SOCKET_PATH:
            short = stack.enter_context(tempfile.TemporaryDirectory(prefix="fityard-", dir="/tmp"))
            socket = Path(short) / SOCKET
            (folder / SOCKET).symlink_to(socket)
        options = {
            "port": "0",
            "unixsocket": str(socket),
            "unixsocketperm": "600",
            "dir": str(folder),
            "logfile": "redis.log",
            "appendonly": "yes",
            "appendfsync": settings.redis_fsync,
            "maxmemory": str(settings.redis_max_bytes),
            "save": "",
            "maxmemory-policy": "noeviction",
        }
        arguments = [word for name, value in options.items() for word in (f"--{name}", value)]
        note = folder / NOTE
        last = note.read_text().strip() if note.exists() else None
        for program, release in _servers_to_try(folder, last):
            server = Child("Redis", [program, *arguments], descriptors=descriptors)
            stack.callback(server.stop)
            if _has_loaded(server, _url(socket)):
                if last != str(release):
                    with suppress(OSError):  # the disk may be full
                        note.write_text(str(release))
                break
            if last in (None, str(release)):
                break  # the release is not at fault, and the caller reports a Redis that ends
        yield server, _url(socket)


def _servers_to_try(folder: Path, last: str | None) -> Iterator[tuple[str, Release]]:
    """Yield programs that may be able to load `folder`. Asking for one too many is an error."""
    oldest = FIRST_WITH_LOG_FOLDER if (folder / "appendonlydir").exists() else OLDEST
    tried = []
    obstacle = ""
    try:
        for program in _candidates():
            release = _release(program)
            tried.append(release)
            if release.version >= oldest:
                yield program, release
    except CannotStart as error:
        if not tried or not last:
            raise
        obstacle = f" {error}"
    raise CannotStart(
        f"{' and '.join(map(str, tried))} cannot load {folder}, which is marked {last!r}; see "
        f"redis.log there. Put the server that wrote it on PATH, as redis-server.{obstacle}"
    )


def _has_loaded(server: Child, url: str) -> bool:
    """Wait until the server answers from its data, or has ended."""
    with redis.Redis.from_url(url, socket_timeout=1) as client:
        while server.alive:
            with suppress(redis.ConnectionError, redis.TimeoutError):
                client.dbsize()
                return True
            time.sleep(0.01)
    return False


def running_url(folder: Path) -> str:
    """Return the URL of the Redis that another process has started on `folder`."""
    if not (folder / NOTE).exists() and not (folder / SOCKET).exists():
        raise CannotStart("This service has a Redis of its own. Set its FITYARD_REDIS_URL.")
    return _url((folder / SOCKET).resolve())


def _url(socket: Path) -> str:
    return f"unix://{quote(str(socket))}"

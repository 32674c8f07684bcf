"""A private Redis for `serve`: on a Unix socket only, durable, and never evicting."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

from fityard.errors import CannotStart
from fityard.local.processes import Child
from fityard.local.tools import conda_prefix
from fityard.settings import Settings

OLDEST = (6, 2)
SOCKET, MAX_SOCKET_PATH = "redis.sock", 100


def _version(text: str) -> tuple[int, ...]:
    match = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, match.groups())) if match else (0, 0)


def _candidates() -> Iterator[str]:
    if found := shutil.which("redis-server"):
        yield found
    yield str(conda_prefix("redis-server", "8.*") / "bin" / "redis-server")


def find_server(needed: tuple[int, ...] = OLDEST) -> tuple[str, tuple[int, ...]]:
    for program in _candidates():
        banner = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
        if (version := _version(banner.stdout)) >= needed:
            return program, version
    raise CannotStart(
        f"The data folder needs Redis {needed[0]}.{needed[1]} or newer. "
        "Put such a redis-server on PATH."
    )


@contextmanager
def private_redis(
    folder: Path, settings: Settings, descriptors: Sequence[int] = ()
) -> Iterator[tuple[Child, str]]:
    """Start Redis on `folder`, and yield its process and URL. It may still be loading."""
    folder.mkdir(mode=0o700, exist_ok=True)
    # An older Redis cannot read a newer one's files.
    note = folder / "version"
    program, version = find_server(_version(note.read_text()) if note.exists() else OLDEST)
    if not note.exists() or _version(note.read_text()) != version:  # the disk may be full
        note.write_text(".".join(map(str, version)))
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
        server = Child("Redis", [program, *arguments], descriptors=descriptors)
        stack.callback(server.stop)
        yield server, _url(socket)


def running_url(folder: Path) -> str:
    """Return the URL of the Redis that another process has started on `folder`."""
    if not (folder / "version").exists():
        raise CannotStart("This service has a Redis of its own. Set its FITYARD_REDIS_URL.")
    return _url((folder / SOCKET).resolve())


def _url(socket: Path) -> str:
    return f"unix://{quote(str(socket))}"

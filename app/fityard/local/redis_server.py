"""A private Redis for `serve`: on a Unix socket only, durable, and never evicting."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

from fityard.errors import CannotStart
from fityard.local.processes import Child
from fityard.local.tools import conda_prefix

OLDEST = (6, 2)
MAX_SOCKET_PATH = 100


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
def private_redis(folder: Path) -> Iterator[tuple[Child, str]]:
    """Start Redis on `folder`, and yield its process and URL. It may still be loading."""
    folder.mkdir(mode=0o700, exist_ok=True)
    # An older Redis cannot read a newer one's files.
    note = folder / "version"
    program, version = find_server(_version(note.read_text()) if note.exists() else OLDEST)
    note.write_text(".".join(map(str, version)))
    with ExitStack() as stack:
        socket = folder / "redis.sock"
        if len(bytes(socket)) > MAX_SOCKET_PATH:
            short = stack.enter_context(tempfile.TemporaryDirectory(prefix="fityard-", dir="/tmp"))
            socket = Path(short) / socket.name
        options = {
            "port": "0",
            "unixsocket": str(socket),
            "unixsocketperm": "600",
            "dir": str(folder),
            "logfile": "redis.log",
            "appendonly": "yes",
            "save": "",
            "maxmemory-policy": "noeviction",
        }
        arguments = [word for name, value in options.items() for word in (f"--{name}", value)]
        server = Child("Redis", [program, *arguments])
        stack.callback(server.stop)
        yield server, f"unix://{quote(str(socket))}"

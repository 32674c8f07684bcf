"""The worker's hold on its engine."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from tempfile import TemporaryDirectory
from threading import Event

import psutil

from fityard_workers.runner.messages import Answer, Assignment, Ready, Stop


class EngineDied(Exception):
    """Its text completes the sentence "the last time, …"."""


class EngineHandle:
    def __init__(self, threads: int, backends: Sequence[str]) -> None:
        self.threads, self._backends = threads, backends
        self._start()

    def _start(self) -> None:
        # Spawned, never forked: neither CUDA nor thread pools survive a fork.
        ours, theirs = socket.socketpair()
        module = [sys.executable, "-P", "-m", "fityard_workers.runner.engine"]
        # Spark's files go there. A killed engine cannot remove them, so we do.
        self._private = TemporaryDirectory(prefix="fityard-", ignore_cleanup_errors=True)
        with theirs:
            self._process = subprocess.Popen(
                [
                    *module,
                    str(theirs.fileno()),
                    str(self.threads),
                    self._private.name,
                    *self._backends,
                ],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self._ready: Ready | None = None

    def await_ready(self, stopping: Event) -> Ready | None:
        """Wait until an engine is warm, replacing one that died while idle. None if stopping."""
        if self._ready is not None and self._process.poll() is not None:
            self.replace()
        while self._ready is None and not stopping.is_set():
            if isinstance(answer := self.receive(0.1), Ready):
                self._ready = answer
        return self._ready

    def send(self, message: Assignment | Stop) -> None:
        with suppress(OSError):  # `receive` reports a dead engine
            self._connection.send(message)

    def receive(self, timeout: float) -> Answer | None:
        try:
            return self._connection.recv() if self._connection.poll(timeout) else None
        except (EOFError, OSError):
            status = self._process.wait()
        if status >= 0:
            raise EngineDied(f"its process ended with status {status}")
        raise EngineDied(f"its process was killed by {signal.Signals(-status).name}")

    def memory(self) -> int:
        """Return the engine's resident bytes, without mapped datasets, which can be dropped."""
        with suppress(psutil.Error):
            used = psutil.Process(self._process.pid).memory_info()
            return int(used.rss - getattr(used, "shared", 0))
        return 0

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._connection.close()
        self._private.cleanup()

    def replace(self) -> None:
        self.kill()
        self._start()

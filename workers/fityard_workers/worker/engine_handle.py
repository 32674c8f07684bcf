"""The worker's handle on its engine, which is a child process.

Threads carry the messages both ways. However long one takes to cross, the worker is thus free to
renew its lease and to notice a cancel.
"""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Event, Thread

import psutil

from fityard_workers.engine.channel import Channel
from fityard_workers.engine.messages import Answer, Assignment, Ready, Stop


class EngineDied(Exception):
    """The engine's process has ended. The text says how, and completes "the last time, …"."""


class EngineHandle:
    """Starts an engine, exchanges messages with it, and replaces it when need be."""

    def __init__(self, threads: int, backends: Sequence[str]) -> None:
        self.threads, self._backends = threads, backends
        self._start()

    def _start(self) -> None:
        # Spawned, never forked: neither CUDA nor thread pools survive a fork.
        ours, theirs = socket.socketpair()
        module = [sys.executable, "-P", "-m", "fityard_workers.engine.process"]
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
        self._channel = Channel(ours)
        self._ready: Ready | None = None
        self._sender = ThreadPoolExecutor(1)
        self._answers: SimpleQueue[Answer | Exception] = SimpleQueue()
        self._receiver = Thread(target=self._collect_answers, daemon=True)
        self._receiver.start()

    def _collect_answers(self) -> None:
        try:
            while True:
                self._answers.put(self._channel.receive())
        except Exception as error:
            self._answers.put(error)

    def await_ready(self, stopping: Event) -> Ready | None:
        """Wait until an engine is warm, replacing one that died while idle. None if stopping."""
        if self._ready is not None and self._process.poll() is not None:
            self.replace()
        while self._ready is None and not stopping.is_set():
            if isinstance(answer := self.receive(0.1), Ready):
                self._ready = answer
        return self._ready

    def send(self, message: Assignment | Stop) -> None:
        """Send a message without waiting. They arrive in order, and `receive` reports a failure."""
        self._sender.submit(self._deliver, message)

    def _deliver(self, message: Assignment | Stop) -> None:
        try:
            self._channel.send(message)
        except OSError:
            pass  # the engine is dead, which the receiving thread notices too
        except Exception as error:
            self._answers.put(error)

    def receive(self, timeout: float) -> Answer | None:
        """Return the next answer, or None if none has wholly arrived within `timeout` seconds."""
        try:
            answer = self._answers.get(timeout=timeout)
        except Empty:
            return None
        if not isinstance(answer, Exception):
            return answer
        self._answers.put(answer)  # it holds for every later call too
        if not isinstance(answer, EOFError):
            raise answer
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
        """End the engine and its children at once, and remove their temporary files."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._channel.shut_down()
        self._sender.shutdown(cancel_futures=True)
        self._receiver.join()
        self._channel.close()
        self._private.cleanup()

    def replace(self) -> None:
        """Kill the engine, and start a new one, which then has to warm up."""
        self.kill()
        self._start()

"""Child processes that are restarted when they die, and that never outlive their parent."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

PR_SET_PDEATHSIG = 1
# -P: a file in the user's current folder must not shadow one of our imports.
PYTHON_MODULE = [sys.executable, "-P", "-m"]
RESTART_PAUSE = 1.0
STOP_SECONDS = 10.0
log = logging.getLogger(__name__)
_libc = ctypes.CDLL(None)


class Child:
    """A process that starts at once, and inherits `descriptors`. `name` is for messages."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        stdout: int | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        self.name, self._stdout = name, stdout
        self._command, self._environment, self._descriptors = command, environment, descriptors
        self._start()

    def _start(self) -> None:
        parent = os.getpid()

        def tie_to_parent() -> None:
            _libc.prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
            if os.getppid() != parent:
                os._exit(1)

        self._started = time.monotonic()
        # A session of its own: Ctrl-C reaches only the parent, which stops its children in order.
        self._process = subprocess.Popen(
            self._command,
            env=self._environment,
            pass_fds=self._descriptors,
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            start_new_session=True,
            preexec_fn=tie_to_parent if sys.platform == "linux" else None,
        )

    @property
    def alive(self) -> bool:
        """Whether the process is still running."""
        return self._process.poll() is None

    def revive(self, cause: Callable[[], str]) -> None:
        """Start the process again if it has ended. `cause` gives a hint for the log."""
        if not self.alive and time.monotonic() - self._started > RESTART_PAUSE:
            status = self._process.poll()
            log.warning("%s ended with status %s; restarting it.%s", self.name, status, cause())
            self._start()

    def lines(self) -> Iterator[str]:
        """Yield the lines of its output, which must have been given a pipe."""
        assert self._process.stdout is not None
        return (line.decode(errors="replace") for line in self._process.stdout)

    def ask_to_stop(self) -> None:
        """Send SIGTERM, and return at once."""
        self._process.terminate()

    def await_end(self, patience: float | None) -> None:
        """Wait for the process to end, and kill it after `patience` seconds."""
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def stop(self, patience: float | None = STOP_SECONDS) -> None:
        """Ask the process to stop, and wait until it has ended or was killed."""
        stop([self], patience)


def stop(children: Sequence[Child], patience: float | None = STOP_SECONDS) -> None:
    """Stop several children, all of which are asked before any is waited for."""
    for child in children:
        child.ask_to_stop()
    for child in children:
        child.await_end(patience)

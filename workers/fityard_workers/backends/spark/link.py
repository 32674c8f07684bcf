"""A socket between the driver and a segment's first task, for what cannot wait for its end.

The task sends each step's report as a line of JSON, and the driver sends a byte if the segment is
to end. No result depends on the link, since the reports also come back through Spark. Without it,
they just come later.
"""

import json
import selectors
import socket
from contextlib import suppress
from typing import NamedTuple

from fityard.errors import Unavailable
from fityard_workers.backends.spark.ring import knows, listen

CONNECT_SECONDS = 5.0


class Report(NamedTuple):
    """What a segment tells the driver about one step."""

    step: int
    metrics: dict[str, float]


class DriverEnd:
    """Listens for the one task that knows `secret`."""

    def __init__(self, host: str, port: int, secret: bytes) -> None:
        try:
            self._server, self._secret = listen(host, port), secret
        except OSError as error:
            raise Unavailable(
                "spark_unavailable",
                f"The worker cannot listen for progress on {host}, port {port}: {error.strerror}. "
                "Check spark.driver.bindAddress and spark.fityard.port in FITYARD_SPARK_CONF.",
            ) from error
        self.port: int = self._server.getsockname()[1]
        self._link: socket.socket | None = None
        self._unread, self._end_wanted = b"", False

    def ask_to_end(self) -> None:
        """Ask the segment to end after the step that it is doing."""
        if not self._end_wanted and self._link:
            with suppress(OSError):  # it has ended already
                self._link.sendall(b".")
        self._end_wanted = True

    def reports(self) -> list[Report]:
        """Return the reports that have arrived since the last call, without waiting."""
        if self._link is None and _readable(self._server):
            self._accept()
        if self._link and _readable(self._link):
            with suppress(OSError):  # Spark reports a task that has died
                self._unread += self._link.recv(1 << 20)
        *lines, self._unread = self._unread.split(b"\n")
        return [Report(*json.loads(line)) for line in lines]

    def _accept(self) -> None:
        link = self._server.accept()[0]
        if not knows(link, self._secret):
            link.close()
            return
        wanted, self._end_wanted, self._link = self._end_wanted, False, link
        if wanted:
            self.ask_to_end()

    def close(self) -> None:
        """Hang up, which ends a segment that is still running."""
        self._server.close()
        if self._link:
            self._link.close()


class TaskEnd:
    """Reaches the driver at `address` if it can, and otherwise does nothing."""

    def __init__(self, address: tuple[str, int], secret: bytes) -> None:
        self._link: socket.socket | None = None
        with suppress(OSError):
            self._link = socket.create_connection(address, CONNECT_SECONDS)
            self._link.settimeout(None)  # a busy driver may keep us waiting
            self._link.sendall(secret)

    def send(self, report: Report) -> None:
        if self._link:
            self._link.sendall(json.dumps(report).encode() + b"\n")

    def asked_to_end(self) -> bool:
        """Tell whether the driver has asked for that. Raise if it has hung up."""
        if self._link is None or not _readable(self._link):
            return False
        if not self._link.recv(1):
            raise ConnectionError("the driver no longer wants this segment")
        return True

    def close(self) -> None:
        if self._link:
            self._link.close()


def _readable(link: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(link, selectors.EVENT_READ)
        return bool(selector.select(0))

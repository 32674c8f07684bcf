"""A ring of sockets between the tasks of one barrier stage.

It carries raw arrays whose sizes both ends know, never pickles. It admits only a neighbour that
knows the segment's secret, and every wait has a limit.
"""

import hmac
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.solvers.lda.layout import zeroed_counts

CONNECT_SECONDS, HANDSHAKE_SECONDS = 15.0, 2.0
WAIT_SECONDS = 600.0  # must exceed the time that the slowest diagonal takes
BUFFERED_BYTES = 4096  # a send this small cannot block


class RingUnavailableError(Exception):
    """The tasks cannot reach each other."""


def _receive(link: socket.socket, buffer: memoryview) -> None:
    while buffer:
        if not (size := link.recv_into(buffer)):
            raise ConnectionError("a neighbour left the ring")
        buffer = buffer[size:]


def admit(server: socket.socket, secret: bytes) -> socket.socket:
    """Return the first connection that presents `secret`, and close any before it."""
    deadline = time.monotonic() + CONNECT_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        server.settimeout(left)
        link, offered = server.accept()[0], bytearray(len(secret))
        link.settimeout(HANDSHAKE_SECONDS)
        with suppress(OSError):
            _receive(link, memoryview(offered))
            if hmac.compare_digest(offered, secret):
                return link
        link.close()
    raise TimeoutError("the neighbour did not connect")


class Ring:
    """A `sweep.Communicator` that sends to the task before it, and receives from the one after."""

    def __init__(
        self,
        outgoing: socket.socket,
        incoming: socket.socket,
        sender: ThreadPoolExecutor,
        tasks: int,
        column_sizes: Array,
    ) -> None:
        self._outgoing, self._incoming, self._sender = outgoing, incoming, sender
        self._tasks, self._column_sizes = tasks, column_sizes

    def _exchange(self, leaving: Array, arriving: Array) -> Array:
        """Send `leaving` while filling `arriving`, and return the latter."""
        data = leaving.reshape(-1).view(np.uint8).data
        sent = None
        if leaving.nbytes <= BUFFERED_BYTES:
            self._outgoing.sendall(data)
        else:  # if every task sent before it received, full buffers would deadlock the ring
            sent = self._sender.submit(self._outgoing.sendall, data)
        _receive(self._incoming, arriving.reshape(-1).view(np.uint8).data)
        if sent:
            sent.result()
        return arriving

    def all_reduce(self, own: Array) -> Array:
        """Return the sum of every task's array.

        Each task adds in another order, so all agree only if the sum is exact.
        """
        total = own.copy()
        for _ in range(self._tasks - 1):  # every task's array visits every other task
            own = self._exchange(own, np.empty_like(own))
            total += own
        return total

    def rotate(self, leaving: Array, arriving: int) -> Array:
        return self._exchange(leaving, zeroed_counts(int(self._column_sizes[arriving])))


@contextmanager
def join_ring(
    host: str, rank: int, gather: Callable[[str], list[str]], secret: bytes, column_sizes: Array
) -> Iterator[Ring]:
    """Connect this task to its two neighbours, for as long as the context lasts.

    `gather` takes this task's address, and returns every task's in the order of their ranks.
    """
    with ExitStack() as stack:
        sender = stack.enter_context(ThreadPoolExecutor(1))
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            with socket.create_server((host, 0), family=family) as server:
                addresses = gather(f"{host} {server.getsockname()[1]}")
                before, port = addresses[rank - 1].split()
                outgoing = socket.create_connection((before, int(port)), CONNECT_SECONDS)
                stack.enter_context(outgoing).sendall(secret)
                incoming = stack.enter_context(admit(server, secret))
        except OSError as error:
            raise RingUnavailableError(str(error)) from error
        outgoing.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for link in (outgoing, incoming):
            link.settimeout(WAIT_SECONDS)
        yield Ring(outgoing, incoming, sender, len(addresses), column_sizes)

"""A ring of sockets between the tasks of one barrier stage.

It carries raw arrays and never pickles. It admits only a task that knows
the segment's secret, and every wait has a limit.
"""

import hmac
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from fityard.data.arrays import Array

CONNECT_SECONDS, HANDSHAKE_SECONDS = 15.0, 2.0
WAIT_SECONDS = 600.0  # must exceed the time that the slowest task takes between two exchanges
BUFFERED_BYTES = 4096  # a send this small cannot block


class RingUnavailableError(Exception):
    """The tasks cannot reach each other."""


def _receive(link: socket.socket, buffer: memoryview) -> None:
    while buffer:
        if not (size := link.recv_into(buffer)):
            raise ConnectionError("a neighbour left the ring")
        buffer = buffer[size:]


def knows(link: socket.socket, secret: bytes) -> bool:
    """Tell whether a new connection presents `secret`."""
    offered = bytearray(len(secret))
    link.settimeout(HANDSHAKE_SECONDS)
    with suppress(OSError):
        _receive(link, memoryview(offered))
        return hmac.compare_digest(offered, secret)
    return False


def listen(host: str, port: int = 0) -> socket.socket:
    """Return a server socket on this address of the machine."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)


def admit(server: socket.socket, secret: bytes) -> socket.socket:
    """Return the first connection that presents `secret`, and close any before it."""
    deadline = time.monotonic() + CONNECT_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        server.settimeout(left)
        link = server.accept()[0]
        if knows(link, secret):
            return link
        link.close()
    raise TimeoutError("the neighbour did not connect")


class Ring:
    """One task's place in the ring.

    Over its link of distance d, it sends to the task d places before it, and receives from the one
    d places after. `links` has an outgoing and an incoming socket for each distance.
    """

    def __init__(
        self,
        rank: int,
        tasks: int,
        links: dict[int, tuple[socket.socket, socket.socket]],
        sender: ThreadPoolExecutor,
    ) -> None:
        self.rank, self.tasks, self._links, self._sender = rank, tasks, links, sender

    def exchange(self, leaving: Array, arriving: Array, distance: int = 1) -> Array:
        """Send `leaving` while filling `arriving`, and return the latter."""
        outgoing, incoming = self._links[distance]
        data = leaving.reshape(-1).view(np.uint8).data
        sent = None
        if leaving.nbytes <= BUFFERED_BYTES:
            outgoing.sendall(data)
        else:  # if every task sent before it received, full buffers would deadlock the ring
            sent = self._sender.submit(outgoing.sendall, data)
        _receive(incoming, arriving.reshape(-1).view(np.uint8).data)
        if sent:
            sent.result()
        return arriving

    def all_reduce(self, own: Array) -> Array:
        """Return the sum of every task's array.

        Each task adds in another order, so all agree only if the sum is exact.
        """
        total = own.copy()
        for _ in range(self.tasks - 1):  # every task's array visits every other task
            own = self.exchange(own, np.empty_like(own))
            total += own
        return total

    def all_to_all(self, leaving: Sequence[Array]) -> list[Array]:
        """Send each task its array, and return what each has sent to this one, both by rank.

        The arrays may differ only in their first axis. It needs the links of every distance.
        """
        arrived = list(leaving)
        for distance in range(1, self.tasks):
            own = leaving[self.rank - distance]
            (length,) = self.exchange(np.array([len(own)]), np.array([0]), distance)
            arriving = np.empty((length, *own.shape[1:]), own.dtype)
            arrived[(self.rank + distance) % self.tasks] = self.exchange(own, arriving, distance)
        return arrived


@contextmanager
def join_ring(
    host: str, rank: int, gather: Callable[[str], list[str]], secret: bytes, all_pairs: bool
) -> Iterator[Ring]:
    """Connect this task to its two neighbours, or to all others, for as long as the context lasts.

    `gather` takes this task's address, and returns every task's in the order of their ranks.
    """
    with ExitStack() as stack:
        sender = stack.enter_context(ThreadPoolExecutor(1))
        outgoing, incoming = {}, {}
        try:
            with listen(host) as server:
                addresses = gather(f"{host} {server.getsockname()[1]}")
                distances = range(1, len(addresses) if all_pairs else min(len(addresses), 2))
                for distance in distances:
                    other, port = addresses[rank - distance].split()
                    link = socket.create_connection((other, int(port)), CONNECT_SECONDS)
                    outgoing[distance] = stack.enter_context(link)
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    link.sendall(secret + distance.to_bytes(4))
                for _ in distances:
                    link, told = stack.enter_context(admit(server, secret)), bytearray(4)
                    _receive(link, memoryview(told))
                    incoming[int.from_bytes(told)] = link
        except OSError as error:
            raise RingUnavailableError(str(error)) from error
        for link in (*outgoing.values(), *incoming.values()):
            link.settimeout(WAIT_SECONDS)
        links = {distance: (outgoing[distance], incoming[distance]) for distance in distances}
        yield Ring(rank, len(addresses), links, sender)

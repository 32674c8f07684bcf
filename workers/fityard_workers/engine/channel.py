"""The socket between a worker and its engine, which carries pickled messages."""

import pickle
import socket
from contextlib import suppress
from typing import Any


class Channel:
    """One thread may send while another receives.

    Messages are pickled straight to and from the socket. A large model is thus never copied, which
    would take memory, and would keep the GIL from the thread that renews the lease.
    """

    def __init__(self, end: socket.socket) -> None:
        self._socket, self._incoming = end, end.makefile("rb")

    def send(self, message: object) -> None:
        with self._socket.makefile("wb") as outgoing:
            pickle.dump(message, outgoing, pickle.HIGHEST_PROTOCOL)

    def receive(self) -> Any:
        """Wait for a whole message. EOFError means that the other side has gone."""
        try:
            return pickle.load(self._incoming)
        except (OSError, pickle.UnpicklingError) as error:  # it went in the middle of a message
            raise EOFError from error

    def shut_down(self) -> None:
        """Make every `send` and `receive` fail, those that are waiting too."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()

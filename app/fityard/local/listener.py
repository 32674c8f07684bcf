"""The API's socket. It is bound before anything else starts, so a busy port fails at once."""

import errno
import socket

from fityard.errors import CannotStart


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            reason = f"Port {port} on {host} is in use. Stop what uses it, or pass another --port."
        else:
            reason = f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port."
        raise CannotStart(reason) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

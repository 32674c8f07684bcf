"""The API's socket. It is bound before anything else starts, so a busy port fails at once."""

import errno
import socket
from ipaddress import ip_address

from fityard.errors import CannotStart
from fityard.settings import Settings


def require_guarded(host: str, port: int, settings: Settings) -> None:
    """Refuse to listen beyond loopback without a token, unless the user allows that."""
    addresses = socket.getaddrinfo(host or None, port, _family(host), flags=socket.AI_PASSIVE)
    private = all(ip_address(address[4][0]).is_loopback for address in addresses)
    if not (private or settings.token or settings.allow_anonymous):
        raise CannotStart(
            f"On {host or 'every address'}, whoever reaches the port could use the service. "
            "Set FITYARD_TOKEN, or pass --allow-anonymous."
        )


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def bind(host: str, port: int, settings: Settings) -> socket.socket:
    """Return a listening socket, or raise CannotStart with the reason."""
    try:
        require_guarded(host, port, settings)
        return socket.create_server((host, port), family=_family(host), backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            reason = f"Port {port} on {host} is in use. Stop what uses it, or pass another --port."
        else:
            reason = f"Cannot listen on {host}:{port}: {error.strerror}. Check --host and --port."
        raise CannotStart(reason) from None


def url_of(listener: socket.socket) -> str:
    """Return the URL at which this machine reaches the socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

"""Requests, repeated while the service is away. All that the client makes are safe to repeat."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import httpx

from fityard.client.documents import Document, parse
from fityard.client.errors import ServiceError, Unreachable
from fityard.schemas.access import Session
from fityard.schemas.base import Problem

BUSY = {429, 502, 503, 504}
FIRST_RETRY_SECONDS, LATER_RETRY_SECONDS = 5.0, 60.0
HURRY = 2.0  # a CI runner kills what has not ended some seconds after its signal
# The service reads a file before it answers, which can take long.
QUICK, SLOW = httpx.Timeout(30, connect=5), httpx.Timeout(3600, connect=5)
LOOPBACK = {"127.0.0.1", "::1", "localhost"}
# What it means when something other than fityard, such as a proxy before it, gives this status.
PROXY_REFUSALS = {
    401: ("unauthorized", "A proxy wants credentials of its own. Let it pass fityard's token."),
    403: ("forbidden", "A proxy refuses the request. Check its rules for this address and method."),
    407: ("unauthorized", "A proxy wants credentials. Give them in HTTP_PROXY or HTTPS_PROXY."),
    413: (
        "too_large",
        "The body is over a proxy's limit. Raise that (in nginx, client_max_body_size), or "
        "compress the file.",
    ),
}
PROXY_FAILURES = {
    404: "Check the URL, with the path under which a proxy serves fityard.",
    429: "A proxy limits the rate of requests. Slow down, or raise its limit.",
    502: "A proxy cannot reach the service. Check that it runs, and where the proxy looks for it.",
    503: "A proxy cannot reach the service. Check that it runs, and where the proxy looks for it.",
    504: "A proxy gave up waiting. Raise its time limit (in nginx, proxy_read_timeout).",
}


class Connection:
    """An HTTP session with one service. `url` is its address without any credentials."""

    def __init__(self, url: str, token: str | None, retry_for: float | None) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError(f"{url!r} is no URL. Write it as in http://127.0.0.1:8000.")
        if token and not token.isprintable():
            raise ValueError("The token has a line break or another control character. Remove it.")
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._retry_for = retry_for
        self._answered = False
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": b"Bearer " + token.encode()} if token else {},
            timeout=QUICK,
            trust_env=address.host not in LOOPBACK,  # a proxy cannot reach this machine's own
        )

    def close(self) -> None:
        """Close the open sockets."""
        self._http.close()

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Within the block, wait and retry for only HURRY seconds."""
        before = self._retry_for, self._http.timeout
        self._retry_for, self._http.timeout = HURRY, httpx.Timeout(HURRY)
        try:
            yield
        finally:
            self._retry_for, self._http.timeout = before

    def call(
        self,
        method: str,
        path: str,
        body: Callable[[], dict[str, Any]] = dict,
        receive: Callable[[httpx.Response], object] = httpx.Response.read,
        **options: Any,
    ) -> httpx.Response:
        """Make a request, with retries, and return its successful reply or raise ServiceError.

        `options` go to httpx. `body` is called before each try, for the arguments that a try uses
        up, such as a stream. `receive` takes in the body of a successful reply.
        """
        give_up_at = None
        pause = 0.05
        may_have_arrived = False  # whether an earlier try may have taken effect
        while True:
            try:
                with self._http.stream(method, path, **options, **body()) as reply:
                    if reply.is_success:
                        receive(reply)
                    else:
                        reply.read()
            except httpx.LocalProtocolError:
                raise ValueError(
                    "The token or the idempotency key has a character that HTTP forbids. Remove it."
                ) from None
            except httpx.TransportError as error:
                may_have_arrived |= not isinstance(error, httpx.ConnectError)
                failure: ServiceError = Unreachable(
                    "no_service",
                    f"Nothing answers at {self.url}: {str(error) or type(error).__name__}. "
                    "Start `fityard serve`, or set FITYARD_URL.",
                )
                asked_pause = 0.0
            else:
                done_already = may_have_arrived and method == "DELETE" and reply.status_code == 404
                if reply.is_success or done_already:
                    self._answered = True
                    return reply
                failure = self._error_of(reply)
                if not isinstance(failure, Unreachable):
                    raise failure
                if reply.status_code in (502, 504):  # a proxy may have passed the request on
                    may_have_arrived = True
                retry_after = reply.headers.get("retry-after", "")
                asked_pause = int(retry_after) if retry_after.isdecimal() else 0
            give_up_at = give_up_at or time.monotonic() + self._retry_seconds(failure)
            if (left := give_up_at - time.monotonic()) <= 0:
                raise failure
            time.sleep(min(max(pause, asked_pause), left))
            pause = min(2 * pause, 1.0)

    def _retry_seconds(self, failure: ServiceError) -> float:
        """Return how long to retry: longer if the service has answered, and so is restarting."""
        if self._retry_for is not None:
            return self._retry_for
        if self._answered and failure.status != 429:
            return LATER_RETRY_SECONDS
        return FIRST_RETRY_SECONDS

    def parsed(self, kind: type[Document], reply: httpx.Response) -> Document:
        """Return a reply as a `kind`, or raise Unreachable if it is not fityard's."""
        try:
            return parse(kind, reply.content)
        except ValueError as error:
            raise self._foreign(reply) from error

    @cached_property
    def session(self) -> Session:
        """The name and the role of this connection's token."""
        return self.parsed(Session, self.call("GET", "/session"))

    def _error_of(self, reply: httpx.Response) -> ServiceError:
        """Return what a refusal stands for, as Unreachable if another try may help."""
        busy = reply.status_code in BUSY
        try:
            problem = Problem.model_validate_json(reply.content)
        except ValueError:
            if busy:
                return self._foreign(reply)
            raise self._foreign(reply) from None
        return (Unreachable if busy else ServiceError)(problem.code, problem.detail, problem.status)

    def _foreign(self, reply: httpx.Response) -> ServiceError:
        """Explain an answer that did not come from fityard."""
        status = reply.status_code
        cause = f"{self.url} answers {status} {reply.reason_phrase}, and not as fityard does."
        if status in PROXY_REFUSALS:
            code, remedy = PROXY_REFUSALS[status]
            return ServiceError(code, f"{cause} {remedy}", status)
        remedy = PROXY_FAILURES.get(status, "Check the URL and any proxy.")
        if reply.has_redirect_location:
            remedy = f"It points to {reply.headers['location']}. Give the service's own URL."
        return Unreachable("no_service", f"{cause} {remedy}", status)

"""Requests, repeated while the service is away. All that the client makes are safe to repeat."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx

from fityard.client.documents import Document, parse
from fityard.client.errors import ServiceError, Unreachable
from fityard.schemas.base import Problem

BUSY = {429, 502, 503, 504}
FIRST_PATIENCE, LATER_PATIENCE = 5.0, 60.0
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
        self._retry_for, self._answered = retry_for, False
        self._http = httpx.Client(
            base_url=address,
            headers={b"Authorization": b"Bearer " + token.encode()} if token else {},
            timeout=QUICK,
            trust_env=address.host not in LOOPBACK,  # a proxy cannot reach this machine's own
        )

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def hurried(self) -> Iterator[None]:
        before = self._retry_for, self._http.timeout
        self._retry_for, self._http.timeout = HURRY, httpx.Timeout(HURRY)
        try:
            yield
        finally:
            self._retry_for, self._http.timeout = before

    def call(
        self, method: str, path: str, body: Callable[[], dict[str, Any]] = dict, **options: Any
    ) -> httpx.Response:
        """`body` gives the arguments that a try uses up, such as a stream."""
        give_up_at, pause, unsure = None, 0.05, False
        while True:
            try:
                reply = self._http.request(method, path, **options, **body())
            except httpx.LocalProtocolError:
                raise ValueError(
                    "The token or the idempotency key has a character that HTTP forbids. Remove it."
                ) from None
            except httpx.TransportError as error:
                unsure |= not isinstance(error, httpx.ConnectError)
                failure: ServiceError = Unreachable(
                    "no_service",
                    f"Nothing answers at {self.url}: {str(error) or type(error).__name__}. "
                    "Start `fityard serve`, or set FITYARD_URL.",
                )
                asked = 0.0
            else:
                done_already = unsure and method == "DELETE" and reply.status_code == 404
                if reply.is_success or done_already:
                    self._answered = True
                    return reply
                if not isinstance(failure := self._error_of(reply), Unreachable):
                    raise failure
                unsure |= reply.status_code in (502, 504)  # the proxy may have passed it on
                retry_after = reply.headers.get("retry-after", "")
                asked = int(retry_after) if retry_after.isdecimal() else 0
            give_up_at = give_up_at or time.monotonic() + self._patience(failure)
            if (left := give_up_at - time.monotonic()) <= 0:
                raise failure
            time.sleep(min(max(pause, asked), left))
            pause = min(2 * pause, 1.0)

    def _patience(self, failure: ServiceError) -> float:
        """A service that has answered is restarting. One that never has may not exist."""
        if self._retry_for is not None:
            return self._retry_for
        return LATER_PATIENCE if self._answered and failure.status != 429 else FIRST_PATIENCE

    def parsed(self, kind: type[Document], reply: httpx.Response) -> Document:
        try:
            return parse(kind, reply.content)
        except ValueError as error:
            raise self._foreign(reply) from error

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

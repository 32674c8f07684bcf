"""A short way for the commonest requests, where FastAPI's checks would be much of the cost."""

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from starlette.routing import Match, Route
from starlette.types import Scope


class PlainRoute(Route):
    """Takes a request whose query needs no checks. It stands before the full route of its path.

    By default that is the empty query, and otherwise any that matches the pattern `query`.
    """

    def __init__(
        self,
        method: str,
        path: str,
        answer: Callable[[Request], Awaitable[Response]],
        query: bytes = b"",
    ) -> None:
        super().__init__(path, answer, methods=[method], include_in_schema=False)
        self._method, self._query = method, re.compile(query)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Leave a request with another method, or another query, to the full route."""
        if scope.get("method") != self._method or not self._query.fullmatch(scope["query_string"]):
            return Match.NONE, {}
        match, found = super().matches(scope)
        return match, {**found, "route": self}  # /metrics labels a request by its route

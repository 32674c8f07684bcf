"""A short way for the commonest requests, where FastAPI's checks would be much of the cost."""

from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from starlette.routing import Match, Route
from starlette.types import Scope


class PlainRoute(Route):
    """Takes a request that has no query to check. It stands before the full route of its path."""

    def __init__(
        self, method: str, path: str, answer: Callable[[Request], Awaitable[Response]]
    ) -> None:
        super().__init__(path, answer, methods=[method], include_in_schema=False)
        self._method = method

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """Leave a request with another method, or with a query, to the full route."""
        if scope.get("method") != self._method or scope["query_string"]:
            return Match.NONE, {}
        match, found = super().matches(scope)
        return match, {**found, "route": self}  # /metrics labels a request by its route

"""Finding who calls, from a bearer token or from the cookie that stands for one in a browser."""

import time

from cachetools import LRUCache
from fastapi import Request

from fityard.api.proxies import is_own_origin
from fityard.schemas.access import AS_ADMIN, READER, Caller
from fityard.settings import Settings
from fityard.store.api_keys import TOKEN_PREFIX, cookie_for, digest_of
from fityard.store.jobs.feed import Feed

COOKIE = "fityard_session"
# A process trusts a key for so long after it has asked Redis. Revoking one waits as long before it
# answers, so by then no process takes the key, and none had to be told.
TRUST_SECONDS = 0.5
TRUSTED_KEYS = 4096


def bearer_token(request: Request) -> bytes:
    """Return the token in the Authorization header, or no bytes."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


class Callers:
    """Knows the tokens of the settings, and looks up keys.

    Only hashes are compared, so the time of a comparison tells nothing of a token.
    """

    def __init__(self, settings: Settings, feed: Feed) -> None:
        self._feed = feed
        self._trusted: LRUCache[str, tuple[Caller, float]] = LRUCache(TRUSTED_KEYS)
        self._fixed: dict[str, Caller] = {}
        reader = Caller(name=READER, role="read")
        for secret, caller in ((settings.read_token, reader), (settings.token, AS_ADMIN)):
            if secret:
                token = secret.get_secret_value().encode()
                self._fixed[digest_of("token", token)] = caller
                self._fixed[digest_of("cookie", cookie_for(token).encode())] = caller

    async def of_token(self, token: bytes) -> Caller | None:
        """Return whose token this is."""
        digest = digest_of("token", token)
        if digest in self._fixed or token.startswith(TOKEN_PREFIX.encode()):
            return await self._find(digest)
        return None

    async def of(self, request: Request) -> Caller | None:
        """Return who makes a request, or None if it has no valid token or cookie."""
        if caller := await self.of_token(bearer_token(request)):
            return caller
        # SameSite lets pages on other ports of this host send the cookie too.
        origin, cookie = request.headers.get("origin"), request.cookies.get(COOKIE)
        if not cookie or (origin is not None and not is_own_origin(request, origin)):
            return None
        return await self._find(digest_of("cookie", cookie.encode(errors="replace")))

    async def _find(self, digest: str) -> Caller | None:
        if caller := self._fixed.get(digest):
            return caller
        asked_at = time.monotonic()
        if (trusted := self._trusted.get(digest)) and asked_at < trusted[1]:
            return trusted[0]
        if caller := await self._feed.caller(digest):
            self._trusted[digest] = caller, asked_at + TRUST_SECONDS
        return caller

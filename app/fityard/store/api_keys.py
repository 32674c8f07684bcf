"""Named keys. Only hashes of a key's token and of its cookie are stored.

A token is 32 random bytes, so a plain SHA-256 of it is as hard to reverse as a slow hash.
"""

import hmac
import secrets
from hashlib import sha256

from fityard.errors import Conflict, NotFound
from fityard.schemas.access import Caller, KeyInfo, KeyRequest, NewKey
from fityard.schemas.base import now
from fityard.schemas.versions import FORMATS
from fityard.store.redis import keys
from fityard.store.redis.clients import Fields, Pipeline, Redis, transact
from fityard.store.redis.when_full import transact_when_full

TOKEN_PREFIX = "fyk_"


def cookie_for(token: bytes) -> str:
    """Derive the cookie from a token, so that it needs no storage and does not reveal it."""
    return hmac.new(token, b"fityard session", "sha256").hexdigest()


def digest_of(kind: str, secret: bytes) -> str:
    """Return the hash under which a `token` or a `cookie` is found. Neither serves as the other."""
    return f"{kind}:{sha256(secret).hexdigest()}"


class KeyStore:
    """Makes and revokes keys."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def create(self, request: KeyRequest, owner: str) -> NewKey:
        """Store a new key, and return it with its token."""
        token = TOKEN_PREFIX + secrets.token_urlsafe(32)
        info = KeyInfo(**request.model_dump(), owner=owner, created_at=now())
        cookie = cookie_for(token.encode())
        self.add(
            info, f"{digest_of('token', token.encode())} {digest_of('cookie', cookie.encode())}"
        )
        return NewKey(**info.model_dump(), token=token)

    def add(self, info: KeyInfo, digests: str) -> None:
        """Store a key with the hashes that stand for it, which have a space between them."""
        record, caller = keys.record("key", info.name), Caller(name=info.name, role=info.role)

        def write(pipe: Pipeline) -> None:
            if pipe.hget(record, "digests") not in (None, digests.encode()):
                raise Conflict(
                    "key_exists",
                    f"name: There is a key {info.name} already. Choose another name. For a new "
                    "token, revoke that key and make it again, which keeps its things.",
                )
            pipe.multi()
            fields: Fields = {
                "format": FORMATS["key"],
                "doc": info.model_dump_json(),
                "digests": digests,
            }
            pipe.hset(record, mapping=fields)
            pipe.zadd(keys.index("key"), {info.name: keys.place(info.created_at)})
            for digest in digests.split():
                pipe.hset(keys.KEY_DIGESTS, digest, caller.model_dump_json())
            if info.max_running is not None:
                pipe.hset(keys.MAX_RUNNING, info.name, info.max_running)
            else:
                pipe.hdel(keys.MAX_RUNNING, info.name)

        transact(self._redis, write, record)

    def revoke(self, name: str) -> None:
        """Delete a key, even on a full Redis. Its cap stays, for the jobs that it has queued."""
        record = keys.record("key", name)

        def write(pipe: Pipeline) -> None:
            if (digests := pipe.hget(record, "digests")) is None:
                raise NotFound("key", name)
            pipe.multi()
            pipe.delete(record)
            pipe.zrem(keys.index("key"), name)
            pipe.hdel(keys.KEY_DIGESTS, *digests.split())

        transact_when_full(self._redis, write, record)

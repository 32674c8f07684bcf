"""Which job each Idempotency-Key gave, and for what request."""

from hashlib import sha256
from typing import NamedTuple

from fityard.errors import BadInput
from fityard.schemas.access import ADMIN
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline, Redis

KEPT_SECONDS = 24 * 3600


def key_digest(text: str, owner: str) -> str:
    """Hash an owner's Idempotency-Key. Those of the admin are as earlier releases stored them."""
    digest = sha256(text.encode()).hexdigest()
    return digest if owner == ADMIN else f"{owner}:{digest}"


class IdempotencyKey(NamedTuple):
    """A request's Idempotency-Key header, with a digest of what the request asks for."""

    text: str
    digest: str  # of the parsed request and its datasets' ids
    owner: str  # each has keys of its own

    @property
    def record(self) -> str:
        """The Redis key under which it is remembered."""
        return keys.idempotency(key_digest(self.text, self.owner))

    def earlier_job(self, redis: Redis) -> str | None:
        """Return the id of the job that the key made. Its use for another request raises."""
        if (held := redis.get(self.record)) is None:
            return None
        job, digest = held.decode().split()
        if digest != self.digest:
            raise BadInput(
                "idempotency_key_reused",
                f"Idempotency-Key: It made {job}, from another request or other data. "
                "Send that request again, or use a new key.",
            )
        return job

    def keep(self, pipe: Pipeline, job: str) -> None:
        """Remember for a day that the key made `job`, in the transaction that creates that."""
        pipe.set(self.record, f"{job} {self.digest}", ex=KEPT_SECONDS)

"""Which job each Idempotency-Key gave, and for what request."""

from hashlib import sha256
from typing import Any, NamedTuple

from fityard.errors import BadInput
from fityard.store.redis import keys

KEPT_SECONDS = 24 * 3600


class Receipt(NamedTuple):
    key: str
    digest: str  # of the parsed request and its datasets' ids

    @property
    def record(self) -> str:
        return keys.receipt(sha256(self.key.encode()).hexdigest())

    def earlier_job(self, redis: Any) -> str | None:
        if (held := redis.get(self.record)) is None:
            return None
        job, digest = held.decode().split()
        if digest != self.digest:
            raise BadInput(
                "idempotency_key_reused",
                f"Idempotency-Key: It made {job}, from another request or other data. "
                "Send that request again, or use a new key.",
            )
        return str(job)

    def keep(self, pipe: Any, job: str) -> None:
        pipe.set(self.record, f"{job} {self.digest}", ex=KEPT_SECONDS)

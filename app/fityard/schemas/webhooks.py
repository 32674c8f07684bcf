"""Webhooks: the address that is to hear of a job's or a sweep's end, and how that went."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

Notify = Annotated[
    str | None,
    Field(
        max_length=2000,
        description="An address under one of FITYARD_NOTIFY_PREFIXES, which is told of the end.",
    ),
]


class Delivery(BaseModel):
    """How the message to `notify` stands. It is tried for a day, until it gets a 2xx."""

    id: str = Field(description="The header `webhook-id`, which is the same in every attempt.")
    state: Literal["pending", "delivered", "failed"] = "pending"
    attempts: int = 0
    last_error: str | None = None
    next_attempt_at: datetime | None = None
    delivered_at: datetime | None = None

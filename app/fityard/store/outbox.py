"""The messages that webhooks have yet to deliver.

A message is written in the transaction that ends its job or sweep, and stays until a receiver has
taken it, even if that record is deleted. Each receiver has an outbox of its own, so that one with a
backlog hides nobody else's messages.
"""

from pydantic import BaseModel

from fityard.schemas.jobs import Job
from fityard.schemas.sweeps import Sweep
from fityard.schemas.webhooks import Delivery
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline, Redis, transact

RECEIVERS_A_LOOK = 500


class Message(BaseModel):
    """What is sent about the job or sweep `name`. The body is the same in every attempt."""

    name: str
    url: str
    body: str
    attempts: int = 0
    first_tried: float | None = None

    @property
    def id(self) -> str:
        return f"msg_{self.name}"

    @property
    def receiver(self) -> str:
        return self.url.partition("?")[0]


def post(pipe: Pipeline, record: Job | Sweep) -> None:
    """Give a finished record with `notify` its `delivery`, and write its message unless that went.

    Call this within the record's transaction, before the record is written.
    """
    if record.notify is None or (record.delivery and record.delivery.state != "pending"):
        return
    message = Message(name=record.id, url=record.notify, body="")
    record.delivery = Delivery(id=message.id)
    kind = "job" if isinstance(record, Job) else "sweep"
    message.body = f'{{"type":"{kind}.finished","data":{record.model_dump_json()}}}'
    assert record.finished_at is not None
    _schedule(pipe, message, record.finished_at.timestamp())


def _schedule(pipe: Pipeline, message: Message, due: float) -> None:
    pipe.set(keys.message(message.name), message.model_dump_json())
    pipe.sadd(keys.UNDELIVERED, message.name)
    pipe.zadd(keys.outbox(message.receiver), {message.name: due})
    pipe.zadd(keys.RECEIVERS, {message.receiver: due}, lt=True)


class Outbox:
    """Lends the messages that are due to a sender, and takes note of what became of them."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def count(self) -> int:
        """Return how many messages are not delivered yet."""
        return self._redis.scard(keys.UNDELIVERED)

    def due_receivers(self, time: float) -> list[str]:
        """Name the receivers that may have a message due at `time`, the longest waiting first."""
        found = self._redis.zrangebyscore(keys.RECEIVERS, "-inf", time, 0, RECEIVERS_A_LOOK)
        return [receiver.decode() for receiver in found]

    def take(self, receiver: str, most: int, time: float, until: float) -> list[Message]:
        """Return up to `most` due messages. Unless they are settled, they are due again `until`."""
        outbox = keys.outbox(receiver)

        def write(pipe: Pipeline) -> list[Message]:
            first = pipe.zrangebyscore(outbox, "-inf", "+inf", 0, most + 1, withscores=True)
            taken = [name.decode() for name, due in first[:most] if due <= time]
            stored = [pipe.get(keys.message(name)) for name in taken]
            times = [due for _, due in first[len(taken) :]]
            pipe.multi()
            if taken:
                pipe.zadd(outbox, dict.fromkeys(taken, until))
                times.append(until)
            if times:
                pipe.zadd(keys.RECEIVERS, {receiver: min(times)})
            else:
                pipe.zrem(keys.RECEIVERS, receiver)
            return [Message.model_validate_json(doc) for doc in stored if doc]

        return transact(self._redis, write, outbox)

    def retry(self, message: Message, due: float) -> None:
        """Keep a message for another attempt, unless another sender has settled it."""
        key = keys.message(message.name)

        def write(pipe: Pipeline) -> None:
            if pipe.exists(key):
                pipe.multi()
                _schedule(pipe, message, due)

        transact(self._redis, write, key)

    def remove(self, message: Message) -> None:
        """Forget a message that was delivered, or given up."""
        with self._redis.pipeline() as pipe:
            pipe.delete(keys.message(message.name))
            pipe.srem(keys.UNDELIVERED, message.name)
            pipe.zrem(keys.outbox(message.receiver), message.name)
            pipe.execute()

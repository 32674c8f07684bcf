"""Aliases: names, such as `prod`, that users move from one model to the next.

Each is also indexed under its model, which then cannot be deleted.
"""

from fityard.errors import NotFound
from fityard.schemas.aliases import MODEL_PREFIX, Alias
from fityard.schemas.base import now
from fityard.schemas.versions import FORMATS
from fityard.store.redis import keys
from fityard.store.redis.clients import Fields, Pipeline, Redis, transact
from fityard.store.redis.records import document
from fityard.store.redis.when_full import transact_when_full


class AliasStore:
    """Reads, moves and deletes aliases."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def find(self, name: str) -> Alias | None:
        """Return an alias, or None if there is none of that name."""
        return _read(self._redis, name)

    def get(self, name: str) -> Alias:
        """Return an alias, or raise NotFound."""
        if alias := self.find(name):
            return alias
        raise NotFound("alias", name)

    def model_id(self, name: str) -> str:
        """Return the model that an alias names. Any other name is returned as it is."""
        alias = None if name.startswith(MODEL_PREFIX) else self.find(name)
        return alias.model if alias else name

    def of_model(self, model: str) -> list[str]:
        """Return the names of a model's aliases, the oldest first."""
        return [name.decode() for name in self._redis.zrange(keys.aliases_of(model), 0, -1)]

    def set(self, name: str, model: str) -> Alias:
        """Point an alias at a model, which is given by its id or by another alias."""
        return self.put(Alias(name=name, model=self.model_id(model), updated_at=now()))

    def put(self, alias: Alias) -> Alias:
        """Store an alias as it is given. Raise NotFound if its model does not exist."""
        record = keys.record("model", alias.model)

        def write(pipe: Pipeline) -> None:
            if not pipe.exists(record):
                raise NotFound("model", alias.model)
            before = self.watch(pipe, alias.name)
            pipe.multi()
            self.move(pipe, alias, before)

        transact(self._redis, write, record)
        return alias

    def watch(self, pipe: Pipeline, name: str) -> str | None:
        """Return the alias's model. The caller's transaction fails if that changes."""
        pipe.watch(keys.record("alias", name))
        alias = _read(pipe, name)
        return alias.model if alias else None

    def move(self, pipe: Pipeline, alias: Alias, before: str | None) -> None:
        """Store an alias in the caller's transaction. `before` is what `watch` returned."""
        fields: Fields = {"format": FORMATS["alias"], "doc": alias.model_dump_json()}
        pipe.hset(keys.record("alias", alias.name), mapping=fields)
        if before is not None:
            pipe.zrem(keys.aliases_of(before), alias.name)
        place = {alias.name: keys.place(alias.updated_at)}
        pipe.zadd(keys.index("alias"), place)
        pipe.zadd(keys.aliases_of(alias.model), place)

    def delete(self, name: str) -> None:
        """Delete an alias, and leave its model."""

        def write(pipe: Pipeline) -> None:
            if (model := self.watch(pipe, name)) is None:
                raise NotFound("alias", name)
            pipe.multi()
            pipe.delete(keys.record("alias", name))
            pipe.zrem(keys.index("alias"), name)
            pipe.zrem(keys.aliases_of(model), name)

        transact_when_full(self._redis, write, keys.record("alias", name))


def _read(redis: Redis, name: str) -> Alias | None:
    doc = document(redis, "alias", name)
    return None if doc is None else Alias.model_validate_json(doc)

"""Aliases: names, such as `prod`, that users move from one model to the next.

Each is also indexed under its model, which then cannot be deleted. Its history is a field of its
record, so the two are moved, backed up and deleted together.
"""

from collections.abc import Sequence
from typing import NamedTuple

from fityard.errors import Conflict, NotFound
from fityard.evaluation.promotion import Standing, promotion_warnings
from fityard.schemas.access import Caller
from fityard.schemas.aliases import MODEL_PREFIX, Alias, AliasMove, MoveKind
from fityard.schemas.base import Notice, now
from fityard.schemas.models import ModelInfo
from fityard.schemas.versions import FORMATS
from fityard.store.alias_history import KEPT_MOVES, MOVES, StoredMove, standing_moves, with_move
from fityard.store.jobs.idempotency import key_digest
from fityard.store.redis import keys
from fityard.store.redis.clients import Fields, Pipeline, Redis, transact
from fityard.store.redis.records import document, readable
from fityard.store.redis.when_full import transact_when_full


class AliasRecord(NamedTuple):
    """An alias with its moves, newest first. One that does not exist has neither."""

    name: str
    alias: Alias | None
    history: list[StoredMove]

    @property
    def model(self) -> str | None:
        """The id of the model that it names."""
        return self.alias.model if self.alias else None

    def warnings_for(self, new: Standing) -> list[Notice]:
        """Return what is doubtful about a move to `new`."""
        earlier = [stored.standing for stored in standing_moves(self.history)]
        if self.history and not earlier:  # rolled back to a move that has since been forgotten
            earlier = [self.history[0].standing]
        return promotion_warnings(self.name, new, earlier)

    def moved(
        self,
        kind: MoveKind,
        new: Standing,
        by: str,
        mover: str,
        warnings: Sequence[Notice] = (),
        key: str | None = None,
    ) -> "AliasRecord":
        """Return the record after one more move. An alias stays with the `mover` who made it."""
        move = AliasMove(
            number=self.history[0].move.number + 1 if self.history else 1,
            kind=kind,
            model=new.model,
            previous=self.model,
            at=now(),
            by=by,
            owner=mover,
            metrics=new.metrics,
            warnings=list(warnings),
        )
        stored = StoredMove(move=move, standing=new, key=key)
        alias = _after(self.name, move, self.alias.owner if self.alias else mover)
        return AliasRecord(self.name, alias, with_move(self.history, stored))

    def require_own(self, caller: Caller) -> None:
        """Refuse a change unless the alias is the caller's, or does not exist."""
        if self.alias:
            caller.require_own(f"The alias {self.name}", self.alias.owner)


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

    def history(self, name: str) -> list[StoredMove]:
        """Return an alias's moves, newest first, or raise NotFound."""
        record = _read_record(self._redis, name)
        if record.alias is None:
            raise NotFound("alias", name)
        return record.history

    def set(self, name: str, model: str, caller: Caller, by: str) -> Alias:
        """Point an alias at a model, which is given by its id or by another alias."""
        model = self.model_id(model)

        def write(pipe: Pipeline) -> Alias:
            if (info := _model(pipe, model)) is None:
                raise NotFound("model", model)
            before, new = self.watch(pipe, name), Standing.of(info)
            before.require_own(caller)
            if before.alias and before.model == model:  # so that a repeat costs no rollback
                same = Alias(name=name, model=model, owner=before.alias.owner, updated_at=now())
                after = before._replace(alias=same)
            else:
                after = before.moved("set", new, by, caller.name, before.warnings_for(new))
            pipe.multi()
            return self.write(pipe, after, before.model)

        return transact(self._redis, write, keys.record("model", model))

    def roll_back(self, name: str, caller: Caller, by: str, key: str | None) -> Alias:
        """Undo the latest move that still stands. The same `key` again gives the same answer."""
        digest = None if key is None else key_digest(key, caller.name)

        def write(pipe: Pipeline) -> Alias:
            before = self.watch(pipe, name)
            if before.alias is None:
                raise NotFound("alias", name)
            before.require_own(caller)
            for stored in before.history:
                if digest is not None and stored.key == digest:
                    return _after(name, stored.move, before.alias.owner)
            earlier = _rollback_target(pipe, before)
            after = before.moved("rollback", earlier, by, caller.name, key=digest)
            pipe.multi()
            return self.write(pipe, after, before.model)

        return transact(self._redis, write, keys.record("alias", name))

    def restore(self, alias: Alias, history: str | None) -> None:
        """Store an alias from a backup, with its history as JSON if the backup has one."""
        moves = MOVES.validate_json(history) if history else []
        with self._redis.pipeline() as pipe:
            self.write(pipe, AliasRecord(alias.name, alias, moves), None)
            pipe.execute()

    def watch(self, pipe: Pipeline, name: str) -> AliasRecord:
        """Return an alias's record. The caller's transaction fails if that changes."""
        pipe.watch(keys.record("alias", name))
        return _read_record(pipe, name)

    def write(self, pipe: Pipeline, record: AliasRecord, before: str | None) -> Alias:
        """Store a record in the caller's transaction. `before` is the model that it had."""
        alias = record.alias
        assert alias is not None
        fields: Fields = {
            "format": FORMATS["alias"],
            "doc": alias.model_dump_json(),
            "history": MOVES.dump_json(record.history),
        }
        pipe.hset(keys.record("alias", alias.name), mapping=fields)
        if before is not None:
            pipe.zrem(keys.aliases_of(before), alias.name)
        place = {alias.name: keys.place(alias.updated_at)}
        pipe.zadd(keys.index("alias"), place)
        pipe.zadd(keys.aliases_of(alias.model), place)
        return alias

    def delete(self, name: str, caller: Caller) -> None:
        """Delete an alias with its history, and leave its models."""

        def write(pipe: Pipeline) -> None:
            if (alias := _read(pipe, name)) is None:
                raise NotFound("alias", name)
            caller.require_own(f"The alias {name}", alias.owner)
            pipe.multi()
            pipe.delete(keys.record("alias", name))
            pipe.zrem(keys.index("alias"), name)
            pipe.zrem(keys.aliases_of(alias.model), name)

        transact_when_full(self._redis, write, keys.record("alias", name))


def _after(name: str, move: AliasMove, owner: str) -> Alias:
    return Alias(
        name=name, model=move.model, owner=owner, updated_at=move.at, warnings=move.warnings
    )


def _read(redis: Redis, name: str) -> Alias | None:
    doc = document(redis, "alias", name)
    return None if doc is None else Alias.model_validate_json(doc)


def _model(redis: Redis, name: str) -> ModelInfo | None:
    doc = document(redis, "model", name)
    return None if doc is None else ModelInfo.model_validate_json(doc)


def _read_record(redis: Redis, name: str) -> AliasRecord:
    """An alias that an earlier release stored has its present model as its history."""
    fields = readable("alias", redis.hmget(keys.record("alias", name), "format", "doc", "history"))
    if fields is None:
        return AliasRecord(name, None, [])
    alias, history = Alias.model_validate_json(fields[0]), MOVES.validate_json(fields[1] or "[]")
    if not history and (info := _model(redis, alias.model)):
        move = AliasMove(
            number=1,
            kind="unknown",
            model=info.id,
            previous=None,
            at=alias.updated_at,
            by=None,
            metrics=info.metrics,
        )
        history = [StoredMove(move=move, standing=Standing.of(info))]
    return AliasRecord(name, alias, history)


def _rollback_target(pipe: Pipeline, record: AliasRecord) -> Standing:
    """Return the model before the present one, and make the transaction fail if it is deleted."""
    name = record.name
    earlier = [stored.standing for stored in standing_moves(record.history)[1:]]
    if not earlier:
        raise Conflict(
            "no_earlier_model",
            f"{name} has no move left to undo, among the last {KEPT_MOVES} that are kept. "
            f"PUT /aliases/{name} with the model that you want.",
        )
    pipe.watch(keys.record("model", earlier[0].model))
    stored = (one for one in earlier if pipe.exists(keys.record("model", one.model)))
    nearest = next(stored, None)
    if nearest is None or nearest.model != earlier[0].model:
        choice = f"{nearest.model}, the nearest that is left" if nearest else "another model"
        raise Conflict(
            "model_deleted",
            f"The model before the present one, {earlier[0].model}, is deleted, so {name} stays. "
            f"PUT /aliases/{name} with {choice}.",
        )
    return nearest

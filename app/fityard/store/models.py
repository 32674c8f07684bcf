"""Models: a record, and the bytes of an archive.

The bytes lie in Redis, in chunks so that no command stalls other clients. An archive that grows
with the rows would bloat Redis's log, and is a stored file instead. So is any large one where there
is a bucket. A worker first stages the bytes, and then publishes the record in the transaction that
finishes the job.
"""

import io
from collections.abc import Callable
from typing import IO, NamedTuple

from fityard.errors import Conflict, NotFound, size_text
from fityard.schemas.models import ModelInfo
from fityard.schemas.versions import FORMATS
from fityard.store.files.folder import DataFolder
from fityard.store.files.model_files import ModelFiles
from fityard.store.redis import keys
from fityard.store.redis.clients import Fields, Pipeline, Redis, transact
from fityard.store.redis.records import document, readable
from fityard.store.redis.redis_memory import FOR_MODELS, RedisMemory
from fityard.store.redis.when_full import transact_when_full

CHUNK_BYTES = 1 << 20
CHUNKS_A_READ = 4
UNCLAIMED_SECONDS = 3600
MOST_BYTES_BESIDE_A_BUCKET = 4 << 20  # of a model in Redis


class StagedModel(NamedTuple):
    """The archive of a model that has no record yet. With `in_file` it stays out of Redis."""

    id: str
    content: bytes
    in_file: bool

    @property
    def size(self) -> int:
        """The archive's length in bytes."""
        return len(self.content)

    @property
    def is_small(self) -> bool:
        """Whether the transaction that publishes it can write it too, which saves a sync."""
        return not self.in_file and self.size <= CHUNK_BYTES


class ModelStore:
    """Stages, publishes, reads and deletes models."""

    def __init__(
        self, redis: Redis, folder: DataFolder, memory: RedisMemory, retention_days: float | None
    ) -> None:
        self._redis, self._memory, self._retention_days = redis, memory, retention_days
        self._files = ModelFiles(folder)
        self._has_bucket = folder.bucket is not None

    def placed(self, name: str, content: bytes, in_file: bool) -> StagedModel:
        """Decide where an archive is to lie. With `in_file` it stays out of Redis in any case."""
        is_large = self._has_bucket and len(content) > MOST_BYTES_BESIDE_A_BUCKET
        return StagedModel(name, content, in_file or is_large)

    def stage(self, model: StagedModel, still_wanted: Callable[[], bool]) -> None:
        """Write the archive, and stop early once `still_wanted` returns False.

        Chunks expire unless `publish` follows, so a crash leaves none.
        """
        if not model.in_file:
            self._memory.require_room(
                f"the model's {size_text(model.size)}", model.size, FOR_MODELS
            )
        # An earlier try, whose reply was lost, may have published it.
        if model.is_small or self._published(model):
            return
        if model.in_file:
            self._files.write(model.id, model.content, still_wanted)
            return
        key, view = keys.model_chunks(model.id), memoryview(model.content)
        for start in range(0, model.size, CHUNK_BYTES):
            with self._redis.pipeline() as pipe:
                if start == 0:
                    pipe.unlink(key)
                pipe.rpush(key, view[start : start + CHUNK_BYTES])
                pipe.expire(key, UNCLAIMED_SECONDS)
                pipe.execute()
            if not still_wanted():
                self._redis.unlink(key)
                return

    def _published(self, model: StagedModel) -> bool:
        return bool(self._redis.exists(keys.record("model", model.id)))

    def discard_unpublished(self, model: StagedModel) -> None:
        """Delete what was staged, unless it has a record after all."""
        if not self._published(model):
            self._redis.unlink(keys.model_chunks(model.id))
            self._files.remove(model.id)

    def publish(self, pipe: Pipeline, info: ModelInfo, summary: str, model: StagedModel) -> None:
        """Make a staged model visible, in the transaction that finishes its job."""
        fields: Fields = {
            "format": FORMATS["model"],
            "doc": info.model_dump_json(),
            "summary": summary,
            "in_file": int(model.in_file),
        }
        pipe.hset(keys.record("model", info.id), mapping=fields)
        if model.is_small:
            pipe.rpush(keys.model_chunks(info.id), model.content)
        pipe.persist(keys.model_chunks(info.id))
        index_model(pipe, info)

    def add(self, info: ModelInfo, summary: str, model: StagedModel) -> tuple[ModelInfo, bool]:
        """Store a model that no job made, unless its id is there. Say whether it is new."""
        key = keys.record("model", info.id)
        if self._retention_days:  # also if it is there, since an alias or a job is likely to follow
            lasting = int(self._retention_days * 86_400_000) + 1
            self._redis.set(keys.retention_hold(info.id), 1, px=lasting)

        def write(pipe: Pipeline) -> tuple[ModelInfo, bool]:
            if (doc := document(pipe, "model", info.id)) is not None:
                return ModelInfo.model_validate_json(doc), False
            self.stage(model, still_wanted=lambda: True)
            pipe.multi()
            self.publish(pipe, info, summary, model)
            return info, True

        return transact(self._redis, write, key)

    def get(self, name: str) -> tuple[ModelInfo, bytes]:
        """Return the record, and its summary as JSON."""
        key = keys.record("model", name)
        fields = readable("model", self._redis.hmget(key, "format", "doc", "summary"))
        if fields is None:
            raise NotFound("model", name)
        doc, summary = fields
        return ModelInfo.model_validate_json(doc), summary

    def require(self, name: str) -> None:
        """Raise NotFound unless the model exists."""
        if not self._redis.exists(keys.record("model", name)):
            raise NotFound("model", name)

    def in_file(self, name: str) -> bool:
        """Tell whether a model's archive is a stored file, and not in Redis."""
        return self._redis.hget(keys.record("model", name), "in_file") == b"1"

    def content(self, name: str, meanwhile: Callable[[], object] = lambda: None) -> bytes:
        """Return the archive. `meanwhile` is called between reads, to renew a lease."""
        info, _ = self.get(name)
        if self.in_file(name):
            with self.open(name) as file:
                return file.read()
        chunks: list[bytes] = []
        while len(chunks) * CHUNK_BYTES < info.bytes:
            first = len(chunks)
            more = self._redis.lrange(keys.model_chunks(name), first, first + CHUNKS_A_READ - 1)
            if not more:  # deleted while we read
                raise NotFound("model", name)
            chunks += more
            meanwhile()
        return b"".join(chunks)

    def open(self, name: str) -> IO[bytes]:
        """Return the archive as a file, so that of a large one only parts need be read."""
        info, _ = self.get(name)
        if not self.in_file(name):
            return io.BytesIO(self.content(name))
        try:
            return self._files.open(info.id)
        except Conflict:
            self.require(name)  # it may have been deleted just now
            raise

    def delete(self, name: str) -> None:
        """Delete a model, or raise Conflict if it has an alias, or if a job is to start from it."""
        info, _ = self.get(name)

        def write(pipe: Pipeline) -> None:
            if aliases := pipe.zrange(keys.aliases_of(name), 0, 9):
                raise Conflict(
                    "model_in_use",
                    f"{name} has the alias {b', '.join(aliases).decode()}. Move that to another "
                    "model, or DELETE /aliases/NAME first.",
                )
            if job := pipe.srandmember(keys.users_of(name)):
                raise Conflict(
                    "model_in_use",
                    f"The unfinished job {job.decode()} starts from {name}. Wait for it, or "
                    "cancel it.",
                )
            pipe.multi()
            pipe.unlink(keys.record("model", name), keys.model_chunks(name))
            for index in _indexes(info):
                pipe.zrem(index, name)

        transact_when_full(self._redis, write, keys.aliases_of(name), keys.users_of(name))
        self._files.remove(info.id)


def index_model(pipe: Pipeline, info: ModelInfo) -> None:
    """Put a model into its lists, in the caller's transaction."""
    for index in _indexes(info):
        pipe.zadd(index, {info.id: keys.place(info.created_at)})


def _indexes(info: ModelInfo) -> list[str]:
    labels = [("label", f"{key}:{value}") for key, value in info.labels.items()]
    facets = [("all", ""), ("algorithm", info.algorithm), ("owner", info.owner), *labels]
    return [keys.index("model", *facet) for facet in facets]

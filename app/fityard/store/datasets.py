"""Datasets: a record in Redis, and a group of stored files.

A fingerprint is the hash of an upload's bytes, options and owner. It lets a repeated upload find
the dataset that was made of it before.
"""

from pydantic import BaseModel

from fityard.data.arrays import ArrayFolder
from fityard.data.dataset import Dataset
from fityard.errors import Conflict, NotFound
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.versions import FORMATS
from fityard.store.files.dataset_files import DatasetFiles, Uploads
from fityard.store.files.folder import DataFolder
from fityard.store.redis import keys
from fityard.store.redis.clients import Fields, Pipeline, Redis, transact
from fityard.store.redis.records import document, readable
from fityard.store.redis.when_full import transact_when_full


class _Size(BaseModel):
    """One field of a record. Parsing the columns of a wide table would take far longer."""

    bytes: int


class DatasetStore:
    """Adds, finds, opens and deletes datasets."""

    def __init__(self, redis: Redis, folder: DataFolder, retention_days: float | None) -> None:
        self._redis, self._retention_days = redis, retention_days
        self.files = DatasetFiles(folder)
        self._has_bucket = folder.bucket is not None

    def get(self, name: str) -> DatasetInfo:
        """Return a dataset's record, or raise NotFound."""
        if (doc := document(self._redis, "dataset", name)) is None:
            raise NotFound("dataset", name)
        return DatasetInfo.model_validate_json(doc)

    def file_bytes(self, name: str) -> int:
        """Return the size of the file that a dataset was read from, or 0 if there is no such."""
        doc = document(self._redis, "dataset", name)
        return _Size.model_validate_json(doc).bytes if doc else 0

    def open(self, name: str) -> Dataset:
        """Return a dataset's rows, mapped from its files."""
        self._require(name)
        try:
            return self.files.open(name)
        except Conflict:
            self._require(name)  # it may have been deleted just now
            raise

    def require_files(self, name: str) -> None:
        """Raise what `open` would, without fetching a dataset that is whole from a bucket."""
        self._require(name)
        if not (self._has_bucket and self.files.has_manifest(name)):
            self.open(name)

    def _require(self, name: str) -> None:
        """Raise NotFound unless the dataset exists. A wide table's record is too long to read."""
        if readable("dataset", self._redis.hmget(keys.record("dataset", name), "format")) is None:
            raise NotFound("dataset", name)

    def find(self, fingerprint: str) -> DatasetInfo | None:
        """Return the dataset with this fingerprint, if there is one."""
        if (name := self._redis.hget(keys.FINGERPRINTS, fingerprint)) is None:
            return None
        doc = document(self._redis, "dataset", name.decode())
        return DatasetInfo.model_validate_json(doc) if doc else None

    def add(
        self, info: DatasetInfo, fingerprint: str, staged: ArrayFolder, uploads: Uploads
    ) -> DatasetInfo:
        """Store a dataset's files and then its record, and return that record.

        If another request stored the same fingerprint meanwhile, its dataset is returned instead.
        """
        sequence = self._redis.incr(keys.SEQUENCE)
        self.files.put(info.id, info.kind, staged, uploads)

        def write(pipe: Pipeline) -> str:
            if twin := pipe.hget(keys.FINGERPRINTS, fingerprint):
                return twin.decode()
            pipe.multi()
            fields: Fields = {
                "format": FORMATS["dataset"],
                "doc": info.model_dump_json(),
                "fingerprint": fingerprint,
            }
            pipe.hset(keys.record("dataset", info.id), mapping=fields)
            pipe.hset(keys.FINGERPRINTS, fingerprint, info.id)
            for index in _indexes(info):
                pipe.zadd(index, {info.id: sequence})
            return info.id

        stored = transact(self._redis, write, keys.FINGERPRINTS)
        if stored == info.id:
            return info
        self.files.remove(info.id)
        return self.get(stored)

    def renew(self, sha256: str) -> None:
        """Start the retention of a file's datasets again, since a job is likely to follow."""
        if self._retention_days and self._redis.exists(keys.index("dataset", "sha256", sha256)):
            lasting = int(self._retention_days * 86_400_000) + 1
            self._redis.set(keys.retention_hold(sha256), 1, px=lasting)

    def amend(self, info: DatasetInfo) -> None:
        """Rewrite a dataset's record, unless it was deleted meanwhile."""
        record = keys.record("dataset", info.id)

        def write(pipe: Pipeline) -> None:
            if pipe.exists(record):
                pipe.multi()
                pipe.hset(record, "doc", info.model_dump_json())

        transact(self._redis, write, record)

    def delete(self, name: str) -> None:
        """Delete a dataset, or raise Conflict if an unfinished job needs it."""
        info = self.get(name)
        record, users = keys.record("dataset", name), keys.users_of(name)

        def write(pipe: Pipeline) -> None:
            if job := pipe.srandmember(users):
                raise Conflict(
                    "dataset_in_use",
                    f"The unfinished job {job.decode()} needs {name}. Wait for it, or cancel it.",
                )
            if (fingerprint := pipe.hget(record, "fingerprint")) is None:
                raise NotFound("dataset", name)
            pipe.multi()
            pipe.delete(record)
            pipe.hdel(keys.FINGERPRINTS, fingerprint)
            for index in _indexes(info):
                pipe.zrem(index, name)

        transact_when_full(self._redis, write, record, users)
        self.files.remove(info.id)


def _indexes(info: DatasetInfo) -> list[str]:
    return [keys.index("dataset"), keys.index("dataset", "sha256", info.sha256)]

"""Bringing the records of an earlier release up to date, once, while the service may be running.

Their documents gain the new fields, with the admin as their owner, and they join the new indexes.
Queued jobs move from RQ's entries of their own into the admin's line. Every step can be repeated,
so any process may start this, and any other finish it.
"""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from rq.job import Job as QueueEntry

from fityard.errors import Conflict
from fityard.schemas.aliases import Alias
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.models import ModelInfo
from fityard.store.jobs.queue import BACKENDS
from fityard.store.jobs.records import Change, JobMetadata
from fityard.store.models import index_model
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline, transact
from fityard.store.redis.records import fields_of, indexes_of
from fityard.store.store import Store

BATCH = 200  # records in one transaction, and so for one sync
WAITING_OF_0_2 = f"{keys.PREFIX}:waiting"  # one set for all back ends
Rewrite = Callable[[Store, Pipeline, dict[str, str]], None]
log = logging.getLogger(__name__)


def upgrade(store: Store) -> None:
    """Rewrite every record, unless that has been done."""
    if store.redis.exists(keys.UPGRADED):
        return
    rewrites: dict[keys.Kind, Rewrite] = {
        "job": _job,
        "model": _model,
        "dataset": _dataset,
        "alias": _alias,
    }
    count = 0
    for kind, rewrite in rewrites.items():
        for index in indexes_of(kind):
            names = [keys.record(kind, name.decode()) for name in store.redis.zrange(index, 0, -1)]
            for first in range(0, len(names), BATCH):
                batch = names[first : first + BATCH]
                count += transact(store.redis, partial(_batch, store, kind, rewrite, batch), *batch)
    with store.redis.pipeline() as pipe:
        queues = (store.jobs.queues[backend] for backend in BACKENDS)
        pipe.delete(WAITING_OF_0_2, *(queue.intermediate_queue_key for queue in queues))
        pipe.set(keys.UPGRADED, 1)
        pipe.execute()
    if count:
        log.info("Brought %d records up to date", count, extra={"action": "upgrade"})


def _batch(
    store: Store, kind: keys.Kind, rewrite: Rewrite, records: list[str], pipe: Pipeline
) -> int:
    with store.redis.pipeline(transaction=False) as reads:
        for record in records:
            reads.hgetall(record)
        found = reads.execute()
    pipe.multi()
    count = 0
    for record in filter(None, found):
        with suppress(Conflict):  # one of a newer release stays untouched
            fields = fields_of(kind, record)
            rewrite(store, pipe, fields)
            count += 1
    return count


def _job(store: Store, pipe: Pipeline, fields: dict[str, str]) -> None:
    job, stored = Job.model_validate_json(fields["doc"]), json.loads(fields[keys.JOB_METADATA])
    metadata = JobMetadata.model_validate(stored)
    if entry := stored.get("ticket"):
        pipe.lrem(store.jobs.queues[job.backend].key, 1, entry)
        pipe.delete(QueueEntry.key_for(entry))
    Change(pipe, store.jobs.queues, job, metadata, new=False).commit()
    pipe.zadd(keys.index("job", "owner", job.owner), {job.id: metadata.sequence})
    if job.state == "running":
        pipe.sadd(keys.running(job.owner), job.id)


def _model(store: Store, pipe: Pipeline, fields: dict[str, str]) -> None:
    info = ModelInfo.model_validate_json(fields["doc"])
    if not info.imported and (job := store.jobs.find(info.job)):
        info.name, info.labels = job.name, job.labels
    pipe.hset(keys.record("model", info.id), "doc", info.model_dump_json())
    index_model(pipe, info)


def _dataset(store: Store, pipe: Pipeline, fields: dict[str, str]) -> None:
    info = DatasetInfo.model_validate_json(fields["doc"])
    pipe.hset(keys.record("dataset", info.id), "doc", info.model_dump_json())


def _alias(store: Store, pipe: Pipeline, fields: dict[str, str]) -> None:
    alias = Alias.model_validate_json(fields["doc"])
    pipe.hset(keys.record("alias", alias.name), "doc", alias.model_dump_json())

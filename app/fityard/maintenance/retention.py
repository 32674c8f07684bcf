"""Deleting by age: finished sweeps and jobs, and then the models and datasets not in use."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from fityard.errors import Conflict, NotFound
from fityard.schemas.aliases import Alias
from fityard.schemas.base import now
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.models import ModelInfo
from fityard.schemas.sweeps import Sweep
from fityard.store.alias_history import recent_models
from fityard.store.jobs.records import JobMetadata
from fityard.store.redis import keys
from fityard.store.redis.records import every
from fityard.store.store import Store

log = logging.getLogger(__name__)


def expire(store: Store, age: timedelta) -> None:
    """Delete the sweeps and jobs that ended over `age` ago, and then what is old and unneeded."""
    cutoff = now() - age
    wanted: set[object] = set()
    for fields in every(store.redis, "sweep"):
        sweep = Sweep.model_validate_json(fields["doc"])
        if sweep.finished_at and sweep.finished_at < cutoff:
            _delete(store.sweeps.delete, sweep.id)
        else:
            rules = (sweep.job.get("gate") or {}).values()
            wanted |= {sweep.dataset, sweep.model, *(rule.get("no_worse_than") for rule in rules)}
    for fields in every(store.redis, "job"):
        job = Job.model_validate_json(fields["doc"])
        if job.finished_at and job.finished_at < cutoff:
            _delete(store.jobs.delete, job.id)
        else:
            wanted |= {
                job.model,
                *JobMetadata.model_validate_json(fields[keys.JOB_METADATA]).datasets,
            }
            if job.gate and not job.finished:
                wanted |= job.gate.baselines
    for fields in every(store.redis, "alias"):
        with suppress(NotFound):
            name = Alias.model_validate_json(fields["doc"]).name
            wanted.update(recent_models(store.aliases.history(name)))
    for fields in every(store.redis, "model"):
        model = ModelInfo.model_validate_json(fields["doc"])
        unwanted = model.created_at < cutoff and model.id not in wanted
        deleted = False
        if unwanted and not store.redis.exists(keys.retention_hold(model.id)):
            deleted = _delete(store.models.delete, model.id)
        if not deleted:
            wanted.add(model.dataset)
            if isinstance(model.validation, str):
                wanted.add(model.validation)
    for fields in every(store.redis, "dataset"):
        dataset = DatasetInfo.model_validate_json(fields["doc"])
        unwanted = dataset.created_at < cutoff and dataset.id not in wanted
        if unwanted and not store.redis.exists(keys.retention_hold(dataset.sha256)):
            _delete(store.datasets.delete, dataset.id)


def _delete(delete: Callable[[str], None], name: str) -> bool:
    """Delete a record, and tell whether it went.

    The store itself refuses to delete an aliased model, or a dataset that a job now needs.
    """
    with suppress(Conflict, NotFound):
        delete(name)
        log.info("Deleted %s, which is past its retention", name, extra={"action": "expire"})
        return True
    return False

"""Fetching the models that a job needs. The alias of a baseline counts as it stands now."""

from collections.abc import Callable
from contextlib import suppress

from fityard.errors import Gone, NotFound
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.splits import TrainingRows
from fityard.store.store import Store
from fityard_workers.engine.messages import Baseline


def fetch(store: Store, job: Job, name: str, renew: Callable[[], object]) -> Baseline | None:
    """Return the model that an id or alias names, or None. `renew` is called between reads."""
    source = store.datasets.get(job.validation if isinstance(job.validation, str) else job.dataset)
    # If the model goes while we read it, the alias has moved, and the baseline is not missing.
    tried = None
    while (model := store.aliases.model_id(name)) != tried:
        tried = model
        with suppress(NotFound):
            info, _ = store.models.get(model)
            content = None if store.models.in_file(model) else store.models.content(model, renew)
            same = (rows.dataset for rows in info.all_training if _is_same(store, rows, source))
            return Baseline(info, content, frozenset(same))
    return None


def fetch_init(store: Store, job: Job, renew: Callable[[], object]) -> Baseline | None:
    """Return the model that a job starts from, if it has one. That was fixed at submission."""
    if job.init_model is None:
        return None
    if init := fetch(store, job, job.init_model, renew):
        return init
    detail = f"init: The model {job.init_model} is gone. Submit the job again."
    raise Gone("init_deleted", detail)


def fetch_model(store: Store, job: Job, renew: Callable[[], object]) -> Baseline | None:
    """Return the model of a predict job, which was fixed at submission. Another job has none."""
    if job.kind != "predict" or job.model is None:
        return None
    if model := fetch(store, job, job.model, renew):
        return model
    raise Gone("model_deleted", f"The model {job.model} is gone. Submit the job again.")


def _is_same(store: Store, trained: TrainingRows, source: DatasetInfo) -> bool:
    """Tell whether a model's training dataset has the rows of `source`, whatever its id."""
    if trained.dataset == source.id:
        return True
    if trained.dataset_sha256 != source.sha256:
        return False
    try:
        theirs = store.datasets.get(trained.dataset)
    except NotFound:
        return True
    return theirs.same_sheet(source) and theirs.rows == source.rows

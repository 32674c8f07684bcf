"""Fetching the models that a job's gate compares with. An alias counts as it stands now."""

from collections.abc import Callable
from contextlib import suppress

from fityard.errors import NotFound
from fityard.schemas.jobs import Job
from fityard.store.store import Store
from fityard_workers.engine.messages import Baseline


def fetch(store: Store, job: Job, name: str, renew: Callable[[], object]) -> Baseline | None:
    """Return the model that an id or alias names, or None. `renew` is called between reads."""
    validation = store.datasets.get(job.validation) if isinstance(job.validation, str) else None
    # If the model goes while we read it, the alias has moved, and the baseline is not missing.
    tried = None
    while (model := store.aliases.model_id(name)) != tried:
        tried = model
        with suppress(NotFound):
            info, _ = store.models.get(model)
            content = None if store.models.in_file(model) else store.models.content(model, renew)
            trained_on_it = validation is not None and validation.sha256 == info.dataset_sha256
            return Baseline(info, content, trained_on_validation=trained_on_it)
    return None

"""Accepting jobs. All that can be checked is checked here, not in the worker."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.algorithms.registry import algorithm_named
from fityard.errors import BadInput, FityardError, NotFound
from fityard.features.selection import select
from fityard.schemas.base import checked, now
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, JobRequest
from fityard.services import schedule
from fityard.services.datasets import DatasetService, Upload
from fityard.store.keys import new_id
from fityard.store.reaper import waiting_for
from fityard.store.store import Store


class JobService:
    def __init__(self, store: Store, datasets: DatasetService, max_queued: int) -> None:
        self._store, self._datasets, self._max_queued = store, datasets, max_queued

    def submit(
        self, request: JobRequest, file: Upload | None = None, validation_file: Upload | None = None
    ) -> Job:
        # What needs no data is checked first, so that a slip costs no parsing.
        algorithm = algorithm_named(request.algorithm)
        schedule.require_steps(algorithm, request)
        if parent := self._parent(request):
            files = {"dataset": file, "validation": validation_file}
            request = schedule.inherit(request, parent, {k for k, sent in files.items() if sent})
        params = checked(algorithm.params, request.params, "params")
        _check_form(algorithm, request, file, validation_file)

        dataset = self._dataset("dataset", request.dataset, file)
        assert dataset is not None
        validation = self._dataset("validation", request.validation, validation_file)
        job, needs = self._draft(algorithm, params, request, dataset, validation)
        jobs = self._store.jobs
        if parent:
            schedule.require_continuation(algorithm, job, parent)
            if not jobs.snapshots.inherit(job.id, parent.id, parent.attempt):
                detail = f"resume: The snapshot of {parent.id} is gone. Start a new job."
                raise BadInput("cannot_resume", detail)
        try:
            jobs.create(job, needs, request.backend == "auto", self._max_queued)
        except FityardError:
            jobs.snapshots.remove(job.id, 0)
            raise
        return job

    def _draft(
        self,
        algorithm: Algorithm[Any],
        params: Any,
        request: JobRequest,
        dataset: DatasetInfo,
        validation: DatasetInfo | None,
    ) -> tuple[Job, list[str]]:
        """Return the job with everything decided, and the datasets that it needs."""
        selection = select(
            request, dataset, validation, algorithm.task_for(params, request, dataset)
        )
        named = {
            "dataset": dataset.id,
            "validation": validation.id if validation else request.validation,
            "target": selection.target,
            "features": selection.features,
        }
        request, needs = (
            request.model_copy(update=named),
            [i.id for i in (dataset, validation) if i],
        )
        for field, name in algorithm.inputs(params).items():
            info = self._dataset(field, name, None)
            assert info is not None
            algorithm.check_input(info, dataset, selection)
            needs.append(info.id)
        resolved = algorithm.resolve(params, request, dataset, validation)

        offered, backend = self._store.workers.backends(), request.backend
        if backend == "auto":
            wins = "cuda" in offered and algorithm.gpu_wins(params, dataset, selection)
            backend = "cuda" if wins else "cpu"
        decided = {
            "params": resolved,
            "backend": backend,
            "early_stopping": schedule.watched_rule(algorithm, request, resolved, dataset),
            "waiting_for": waiting_for(backend, offered),
        }
        return Job(id=new_id("job"), created_at=now(), **request.model_dump() | decided), needs

    def _parent(self, request: JobRequest) -> Job | None:
        if request.resume is None:
            return None
        if parent := self._store.jobs.find(request.resume):
            return parent
        missing = NotFound("job", request.resume)
        raise BadInput(missing.code, f"resume: {missing.detail}")

    def _dataset(self, field: str, name: object, file: Upload | None) -> DatasetInfo | None:
        if file:
            return self._datasets.ingest(file)[0]
        if not isinstance(name, str):
            return None
        try:
            return self._store.datasets.get(name)
        except NotFound as error:
            raise BadInput(error.code, f"{field}: {error.detail}") from None


def _check_form(
    algorithm: Algorithm[Any], request: JobRequest, file: Upload | None, validation: Upload | None
) -> None:
    if request.backend not in ("auto", *algorithm.backends):
        raise BadInput(
            "unsupported_backend",
            f"backend: {algorithm.name} does not run on {request.backend}. "
            f"Use auto or {' or '.join(algorithm.backends)}.",
        )
    if isinstance(request.target, list) and not algorithm.many_targets:
        raise BadInput("invalid_field", f"target: {algorithm.name} fits one column. Give its name.")
    if (file is None) == (request.dataset is None):
        raise BadInput(
            "invalid_field",
            "dataset: Give a dataset's id here, or a multipart part `file`"
            + (", but not both." if file else "."),
        )
    if validation and request.validation is not None:
        raise BadInput(
            "invalid_field", "validation: Leave it out when sending a part `validation_file`."
        )

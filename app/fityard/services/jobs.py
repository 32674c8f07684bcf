"""Accepting jobs. All that can be checked is checked here, not in the worker."""

import json
import logging
from hashlib import sha256
from typing import Any

from pydantic import BaseModel

from fityard.algorithms.base import Algorithm, Submission
from fityard.algorithms.registry import algorithm_named
from fityard.errors import BadInput, NotFound
from fityard.features.roles import with_exact_names
from fityard.features.selection import select
from fityard.maintenance.waiting import waiting_for
from fityard.schemas.access import AS_ADMIN, Caller
from fityard.schemas.base import Notice, checked, now
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.gates import Gate
from fityard.schemas.jobs import Job, JobRequest
from fityard.services import early_stopping, resume
from fityard.services.classes import checked_positive
from fityard.services.datasets import DatasetService, Upload
from fityard.services.encodings import completed_encode, date_warnings, with_exact_encode
from fityard.services.gates import require_reported_metrics
from fityard.services.gpus import gpus_are_faster
from fityard.services.memory import require_fits
from fityard.services.validation import require_followable
from fityard.services.warm_starts import WarmStart, require_warm_starts
from fityard.services.webhooks import Receivers
from fityard.store.jobs.idempotency import IdempotencyKey
from fityard.store.jobs.job_store import Draft, require_room_in_queue
from fityard.store.redis.keys import new_id
from fityard.store.store import Store

log = logging.getLogger(__name__)


class JobService:
    """Turns a request into a queued job, or refuses it with the field at fault."""

    def __init__(
        self,
        store: Store,
        datasets: DatasetService,
        max_queued: int,
        receivers: Receivers | None = None,
    ) -> None:
        self._store, self._datasets, self._max_queued = store, datasets, max_queued
        self.receivers = receivers or Receivers()

    def submit(
        self,
        request: JobRequest,
        file: Upload | None = None,
        validation_file: Upload | None = None,
        key: str | None = None,
        caller: Caller = AS_ADMIN,
    ) -> Job:
        """Check a request, store any files that came with it, and queue its job.

        A request that repeats an earlier one's idempotency `key` gets that job back.
        """
        # What needs no data is checked first, so that a slip costs no parsing.
        algorithm, params = checked_form(request)
        self.require_allowed(request, caller)
        request = self.with_datasets(request, file, validation_file, caller.name)

        jobs = self._store.jobs
        idempotency = None
        if key is not None:
            idempotency = IdempotencyKey(key, _digest(request, params), caller.name)
        if idempotency and (earlier := jobs.replay(idempotency)):
            return earlier
        restart = None
        if parent := self._parent(request):
            if restart := algorithm.restart_params(parent.params, request.params):
                parent = parent.model_copy(update={"params": restart})
            request = resume.inherit(request, parent)
            params = checked(algorithm.params, request.params, "params")
        if init := WarmStart.of(self._store, request, parent):
            request = request.model_copy(update={"params": init.params(algorithm, request.params)})
            params = checked(algorithm.params, request.params, "params")
        self._store.redis_memory.require_room("another job")
        draft = self._draft(algorithm, params, request, init, caller)
        job = draft.job
        if parent and restart:
            resume.require_same_shape(algorithm, job, parent)
            job.warnings.append(resume.restart_warning(algorithm, job, parent))
        elif parent:
            resume.require_continuation(algorithm, job, parent)
            if not jobs.snapshots.inherit(job.id, parent.id, parent.attempt):
                detail = f"resume: The snapshot of {parent.id} is gone. Start a new job."
                raise BadInput("cannot_resume", detail)
        # A snapshot whose job is then refused is an orphan, and is swept.
        job = jobs.create(draft, self._max_queued, idempotency)
        log.info("%s is accepted", job.id, extra={"action": "accept", "job_id": job.id})
        return job

    def require_allowed(self, request: JobRequest, caller: Caller, place: str = "") -> None:
        """Refuse an address that is not the operator's, or an alias that is not the caller's."""
        self.receivers.require_allowed(request.notify, f"{place}notify")
        if request.promote and (alias := self._store.aliases.find(request.promote)):
            caller.require_own(f"{place}promote: The alias {alias.name}", alias.owner)

    def with_datasets(
        self, request: JobRequest, file: Upload | None, validation_file: Upload | None, owner: str
    ) -> JobRequest:
        """Store the files that came with a request, and return it with their datasets' ids."""
        _check_files(request, file, validation_file)
        for field, upload in (("dataset", file), ("validation", validation_file)):
            if upload:
                dataset, _ = self._datasets.ingest(upload, owner)
                request = request.model_copy(update={field: dataset.id})
        return request

    def draft(self, request: JobRequest, caller: Caller = AS_ADMIN) -> Draft:
        """Check a request that resumes no job, and return its job without queuing it."""
        algorithm, params = checked_form(request)
        if init := WarmStart.of(self._store, request, None):
            request = request.model_copy(update={"params": init.params(algorithm, request.params)})
            params = checked(algorithm.params, request.params, "params")
        return self._draft(algorithm, params, request, init, caller)

    def require_room(self, purpose: str, owner: str) -> None:
        """Refuse more work while Redis or the owner's queue is full."""
        self._store.redis_memory.require_room(purpose)
        require_room_in_queue(self._store.redis, owner, self._max_queued)

    def _draft(
        self,
        algorithm: Algorithm[Any],
        params: Any,
        request: JobRequest,
        init: WarmStart | None,
        caller: Caller,
    ) -> Draft:
        """Return the job with everything decided, and the datasets that it needs."""
        dataset = self.dataset("dataset", request.dataset or "")
        validation = None
        if isinstance(request.validation, str):
            validation = self.dataset("validation", request.validation)
        request = with_exact_encode(with_exact_names(request, dataset, validation), dataset)
        if init:
            request = init.with_columns(init.with_positive(request), dataset)
        task = algorithm.task_for(params, request, dataset)
        selection = select(request, dataset, validation, task)
        if (encode := completed_encode(algorithm, request, dataset, selection)) != request.encode:
            request = request.model_copy(update={"encode": encode})
            selection = select(request, dataset, validation, task)  # its width has changed
        named = {"target": selection.target, "features": selection.features}
        request = request.model_copy(update=named)
        needs = [dataset, validation] if validation else [dataset]
        for field, name in algorithm.inputs(params).items():
            needs.append(self.dataset(field, name))
            algorithm.check_input(needs[-1], dataset, selection)
        submission = Submission(request, dataset, validation, selection)
        if init:
            submission = init.sized(submission)
        resolved = algorithm.complete(params, submission)

        workers = self._store.workers.alive()
        backend = request.backend
        offered = {backend for worker in workers for backend in worker.backends}
        if backend == "auto":
            wins = "cuda" in offered and algorithm.gpu_wins(params, dataset, submission.selection)
            fast = gpus_are_faster(workers, resolved.get("dtype", algorithm.gpu_dtype))
            backend = "cuda" if wins and fast else "cpu"
        decided = {
            "owner": caller.name,
            "params": resolved,
            "positive": checked_positive(algorithm, submission, self._store.datasets.open),
            "backend": backend,
            "init_model": init.info.id if init else None,
            "early_stopping": early_stopping.watched_rule(algorithm, request, resolved, dataset),
            "waiting_for": waiting_for(backend, offered),
            "gate": Gate(rules=request.gate) if request.gate else None,
        }
        job = Job(id=new_id("job"), created_at=now(), **request.model_dump() | decided)
        job.warnings += algorithm.warnings(params, request, dataset)
        job.warnings += date_warnings(job, dataset, selection)
        if validation and validation.sha256 == dataset.sha256 and validation.same_sheet(dataset):
            detail = (
                "The validation dataset is the training file, so val_ metrics flatter the model."
            )
            job.warnings.append(Notice(code="validation_is_training", detail=detail))
        holds_out = early_stopping.holds_out(algorithm, request, dataset)
        require_followable(algorithm, job, holds_out)
        require_reported_metrics(algorithm, job, holds_out)
        require_fits(algorithm, job, submission, workers)
        return Draft(job, needs, request.backend == "auto", caller.role)

    def _parent(self, request: JobRequest) -> Job | None:
        """Return the job that the request resumes, if it names one."""
        if request.resume is None:
            return None
        if parent := self._store.jobs.find(request.resume):
            resume.require_training(parent)
            return parent
        missing = NotFound("job", request.resume)
        raise BadInput(missing.code, f"resume: {missing.detail}")

    def dataset(self, field: str, name: str) -> DatasetInfo:
        """Look up the dataset that `field` names. An unknown one is a 422, and not a 404."""
        try:
            return self._store.datasets.get(name)
        except NotFound as error:
            raise BadInput(error.code, f"{field}: {error.detail}") from None


def _digest(request: JobRequest, params: BaseModel) -> str:
    """Hash a request so that two which mean the same agree, however they are written."""
    given = request.resume is not None  # then a default that is stated overrides the parent's
    parsed = request.model_dump(exclude_unset=given, exclude_defaults=not given)
    parsed["params"] = params.model_dump(exclude_unset=given, exclude_defaults=not given)
    return sha256(json.dumps(parsed, sort_keys=True).encode()).hexdigest()


def checked_form(request: JobRequest) -> tuple[Algorithm[Any], Any]:
    """Return a request's algorithm and parameters, or refuse a field that conflicts with them."""
    algorithm = algorithm_named(request.algorithm)
    resume.require_steps(algorithm, request)
    require_warm_starts(algorithm, request)
    params = checked(algorithm.params, request.params, "params")
    if request.backend not in ("auto", *algorithm.backends):
        raise BadInput(
            "unsupported_backend",
            f"backend: {algorithm.name} does not run on {request.backend}. "
            f"Use auto or {' or '.join(algorithm.backends)}.",
        )
    if isinstance(request.target, list) and not algorithm.many_targets:
        raise BadInput("invalid_field", f"target: {algorithm.name} fits one column. Give its name.")
    return algorithm, params


def _check_files(request: JobRequest, file: Upload | None, validation: Upload | None) -> None:
    """Refuse a request that names its data twice, or not at all."""
    give_one = "dataset: Give a dataset's id here, or a multipart part `file`"
    if file and request.dataset is not None:
        raise BadInput("invalid_field", f"{give_one}, but not both.")
    if not (file or request.dataset or request.resume):
        raise BadInput("invalid_field", f"{give_one}.")
    if validation and request.validation is not None:
        raise BadInput(
            "invalid_field", "validation: Leave it out when sending a part `validation_file`."
        )

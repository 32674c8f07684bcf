"""Accepting predict jobs, and finding their outputs. What can be checked is checked here."""

import logging
from hashlib import sha256

from fityard.errors import BadInput, Conflict, NotFound
from fityard.maintenance.waiting import waiting_for
from fityard.schemas.access import AS_ADMIN, Caller
from fityard.schemas.base import Notice, now
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, PredictJobRequest
from fityard.services.datasets import DatasetService
from fityard.services.model_inputs import ModelFile
from fityard.services.models import ModelService
from fityard.services.predictor import Predictor
from fityard.services.slabs import first_rows
from fityard.services.uploads import Upload
from fityard.services.webhooks import Receivers
from fityard.store.jobs.idempotency import IdempotencyKey
from fityard.store.jobs.job_store import Draft
from fityard.store.redis.keys import new_id
from fityard.store.store import Store

TRIED_ROWS = 16
LEAST_BYTES_A_NUMBER = 12  # 8 in Parquet, and at least `0.0,` in CSV
log = logging.getLogger(__name__)


class PredictJobService:
    """Turns a request into a queued predict job, or refuses it with the field at fault."""

    def __init__(
        self,
        store: Store,
        datasets: DatasetService,
        models: ModelService,
        max_queued: int,
        receivers: Receivers,
    ) -> None:
        self._store, self._datasets, self._models = store, datasets, models
        self._max_queued, self._receivers = max_queued, receivers

    def submit(
        self,
        model: str,
        request: PredictJobRequest,
        file: Upload | None = None,
        key: str | None = None,
        caller: Caller = AS_ADMIN,
    ) -> Job:
        """Queue a job for the model that `model` names now, on a dataset or on a `file`.

        A request that repeats an earlier one's idempotency `key` gets that job back, even if its
        alias has moved since.
        """
        if (file is None) == (request.dataset is None):
            detail = "dataset: Give either a dataset's id here, or a multipart part `file`."
            raise BadInput("invalid_field", detail)
        self._receivers.require_allowed(request.notify)
        if file:
            file = file._replace(sha256=file.digest())
        jobs = self._store.jobs
        idempotency = None
        if key is not None:
            idempotency = IdempotencyKey(key, _digest(model, request, file), caller.name)
        if idempotency and (earlier := jobs.replay(idempotency)):
            return earlier
        info, _ = self._store.models.get(self._store.aliases.model_id(model))
        predictor = self._models.predictor(info.id)
        predictor.trained.model.require_predicts()
        self._store.redis_memory.require_room("another job")
        dataset, warnings = self._input(predictor, request, file, caller.name)
        keep = self._tried(predictor, dataset, request)
        numbers = dataset.rows * predictor.trained.model.outputs()
        self._store.folder.require_room(numbers * LEAST_BYTES_A_NUMBER)
        job = Job(
            id=new_id("job"),
            kind="predict",
            owner=caller.name,
            algorithm=info.algorithm,
            model=info.id,
            backend="cpu",
            waiting_for=waiting_for("cpu", self._store.workers.backends()),
            warnings=warnings,
            created_at=now(),
            **dict.fromkeys(("target", "features", "threads", "validation")),
            **request.model_dump() | {"dataset": dataset.id, "keep": keep, "params": {}, "seed": 0},
        )
        job = jobs.create(Draft(job, [dataset], False, caller.role), self._max_queued, idempotency)
        log.info("%s is accepted", job.id, extra={"action": "accept", "job_id": job.id})
        return job

    def _input(
        self, predictor: Predictor, request: PredictJobRequest, file: Upload | None, owner: str
    ) -> tuple[DatasetInfo, list[Notice]]:
        """Return the job's dataset, and what reading its file has warned of, if that came now."""
        if file:
            encoder, keep = predictor.trained.encoder, request.keep or ()
            dataset = self._datasets.ingest_for_model(ModelFile(encoder, file, keep=keep), owner)
            return dataset, list(dataset.warnings)
        try:
            return self._store.datasets.get(request.dataset or ""), []
        except NotFound as error:
            raise BadInput(error.code, f"dataset: {error.detail}") from None

    def _tried(
        self, predictor: Predictor, dataset: DatasetInfo, request: PredictJobRequest
    ) -> list[str] | None:
        """Predict the first rows, which shows most faults. Return the kept columns' exact names."""
        rows = first_rows(self._store.datasets.open(dataset.id), TRIED_ROWS)
        answer = predictor.answer(rows, request.keep or (), request.explain)
        for slab in answer.slabs:
            slab.column_names(answer.kept)
        return None if answer.kept is None else answer.kept.names

    def delivered(self, name: str) -> Job:
        """Return a predict job that has succeeded, or say why there is no output."""
        job = self._store.jobs.get(name)
        if job.kind != "predict":
            detail = (
                f"{job.id} trains a model, and has no output. GET /models/MODEL/export gives the "
                "model, and POST /models/MODEL/predictions a job that predicts."
            )
            raise Conflict("no_output", detail)
        if objection := job.objection():
            raise Conflict(objection.code, objection.detail)
        return job


def _digest(model: str, request: PredictJobRequest, file: Upload | None) -> str:
    parts = [model, request.model_dump_json(exclude_defaults=True)]
    if file:
        parts += [file.digest(), file.options.model_dump_json(exclude_none=True)]
    return sha256("\n".join(parts).encode()).hexdigest()

"""Accepting jobs. All that can be checked is checked here, not in the worker."""

from fityard.algorithms.registry import algorithm_named
from fityard.errors import BadInput, NotFound
from fityard.features.selection import select
from fityard.schemas.base import checked, now
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job, JobRequest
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
        params = checked(algorithm.params, request.params, "params")
        if request.backend not in ("auto", *algorithm.backends):
            raise BadInput(
                "unsupported_backend",
                f"backend: {algorithm.name} does not run on {request.backend}. "
                f"Use auto or {' or '.join(algorithm.backends)}.",
            )
        if (file is None) == (request.dataset is None):
            raise BadInput(
                "invalid_field",
                "dataset: Give either a dataset's id here or a multipart part `file`, not "
                + ("both." if file else "neither."),
            )
        if validation_file and request.validation is not None:
            raise BadInput(
                "invalid_field", "validation: Leave it out when sending a part `validation_file`."
            )

        dataset = self._dataset("dataset", request.dataset, file)
        assert dataset is not None
        validation = self._dataset("validation", request.validation, validation_file)
        selection = select(request, dataset, validation, algorithm.task)
        request = request.model_copy(
            update={"target": selection.target, "features": selection.features}
        )
        needs = [info.id for info in (dataset, validation) if info]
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
            "dataset": dataset.id,
            "validation": validation.id if validation else request.validation,
            "params": resolved,
            "backend": backend,
        }
        job = Job(
            id=new_id("job"),
            created_at=now(),
            waiting_for=waiting_for(backend, offered),
            **request.model_dump() | decided,
        )
        self._store.jobs.create(job, needs, request.backend == "auto", self._max_queued)
        return job

    def _dataset(self, field: str, name: object, file: Upload | None) -> DatasetInfo | None:
        if file:
            return self._datasets.ingest(file)[0]
        if not isinstance(name, str):
            return None
        try:
            return self._store.datasets.get(name)
        except NotFound as error:
            raise BadInput(error.code, f"{field}: {error.detail}") from None

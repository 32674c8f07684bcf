"""Loading stored models, predicting with them, and scoring them."""

from collections.abc import Sequence
from contextlib import suppress
from threading import Lock
from zipfile import ZipFile

from cachetools import LRUCache

from fityard.algorithms.archive import Trained
from fityard.algorithms.registry import algorithm_named
from fityard.errors import BadInput, FityardError, NotFound
from fityard.explanations.inputs import inputs_of
from fityard.schemas.access import Caller
from fityard.schemas.aliases import Alias
from fityard.schemas.base import Notice
from fityard.schemas.inputs import ModelInput
from fityard.schemas.models import Evaluation, ModelInfo, PredictRequest
from fityard.schemas.predictions import Explain
from fityard.services.datasets import DatasetService, Upload
from fityard.services.predictor import Predictor, Rows
from fityard.services.rendering.bodies import AnswerFormat, Body
from fityard.services.scoring import trained_on_warning
from fityard.store.store import Store

CACHE_BYTES = 512 << 20
CACHED_SIZES = 1000


class ModelService:
    """Predicts with models, named by id or alias, and keeps the recent ones in memory."""

    def __init__(self, store: Store, datasets: DatasetService) -> None:
        self._store, self._datasets = store, datasets
        self._cache: LRUCache[str, tuple[Trained, int]] = LRUCache(CACHE_BYTES, lambda e: e[1])
        # A dataset never changes, and the record of a wide one takes long to read.
        self._input_sizes: LRUCache[str, int] = LRUCache(CACHED_SIZES)
        self._lock = Lock()

    def load(self, name: str) -> Trained:
        """Return a model that is ready to predict.

        Arrays that only an export shows are left out.
        """
        # Another process may have moved the alias or deleted the model. One visit to Redis tells,
        # since a model cannot be deleted while it has an alias.
        given, name = name, self._store.aliases.model_id(name)
        if name == given:
            self._store.models.require(name)
        with self._lock:
            if cached := self._cache.get(name):
                return cached[0]
        with self._store.models.open(name) as file:
            trained = Trained.read(file, whole=False)
            members = ZipFile(file).infolist()
        unread = {f"{array}.npy" for array in trained.model.export_only}
        size = sum(member.file_size for member in members if member.filename not in unread)
        with self._lock:
            self._cache[name] = trained, min(size, CACHE_BYTES)
        return trained

    def inputs(self, info: ModelInfo) -> list[ModelInput] | None:
        """Describe the columns that a model reads. They follow from its archive, however old."""
        try:
            if algorithm_named(info.algorithm).task_of(info.params) == "signal":
                return None  # it reads no rows, and its archive may be large
            return inputs_of(self.load(info.id))
        except FityardError:  # the record still answers if its plug-in or its file is gone
            return None

    def set_alias(self, name: str, model: str, caller: Caller, by: str) -> Alias:
        """Point an alias at a model. An unknown model is a fault of the request's body."""
        try:
            return self._store.aliases.set(name, model, caller, by)
        except NotFound as error:
            raise BadInput(error.code, f"model: {error.detail}") from None

    def predictor(self, name: str) -> Predictor:
        """Return what predicts with a model, within this service's folder and limits."""
        return Predictor(self.load(name), self._datasets.workspace, self._store.folder.require_room)

    def predict(
        self,
        name: str,
        source: PredictRequest | Upload,
        format: AnswerFormat,
        keep: Sequence[str] = (),
        explain: Explain = None,
    ) -> Body:
        """Return a model's predictions for some rows."""
        predictor = self.predictor(name)
        predictor.trained.model.require_predicts()
        return predictor.predict(self._requested(source), format, keep, explain)

    def evaluate(self, name: str, source: PredictRequest | Upload) -> Evaluation:
        """Score a model on labelled rows."""
        info, _ = self._store.models.get(self._store.aliases.model_id(name))
        predictor = self.predictor(info.id)
        predictor.trained.model.require_predicts()
        if info.seed is None and (job := self._store.jobs.find(info.job)):
            info.target = job.target  # a model of release 0.1 did not record it
        result = predictor.evaluate(self._requested(source), info)
        if isinstance(source, Upload):
            result.warnings += self._if_trained_on(info, source.digest(), source.options.sheet)
        elif source.dataset is not None:
            dataset = self._store.datasets.get(source.dataset)
            sheet = (dataset.options or {}).get("sheet")
            result.warnings += self._if_trained_on(info, dataset.sha256, sheet)
        return result

    def _if_trained_on(self, info: ModelInfo, sha256: str, sheet: object) -> list[Notice]:
        """Warn if this file and sheet trained the model, or one that it started from."""
        for run in info.all_training:
            theirs = run.dataset_sha256, sheet
            if run.dataset_sha256 in (None, sha256):
                with suppress(NotFound):
                    dataset = self._store.datasets.get(run.dataset)
                    theirs = dataset.sha256, (dataset.options or {}).get("sheet")
            if theirs == (sha256, sheet):
                return [trained_on_warning(run.dataset)]
        return []

    def input_bytes(self, request: PredictRequest) -> int:
        """Return the size of the file behind the dataset that a request names, or 0."""
        if not (name := request.dataset):
            return 0
        with self._lock:
            size = self._input_sizes.get(name, 0)
        if not size and (size := self._store.datasets.file_bytes(name)):
            with self._lock:
                self._input_sizes[name] = size
        return size

    def _requested(self, request: PredictRequest | Upload) -> Rows:
        if isinstance(request, Upload):
            return request
        if request.rows is not None and request.dataset is None:
            return request.rows
        if request.dataset is not None and request.rows is None:
            try:
                return self._store.datasets.open(request.dataset)
            except NotFound as error:
                raise BadInput(error.code, f"dataset: {error.detail}") from None
        raise BadInput(
            "invalid_field", "Give one of `rows`, `dataset` and a multipart part `file`."
        )

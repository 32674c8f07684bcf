"""Using stored models."""

from threading import Lock

from cachetools import LRUCache

from fityard.algorithms.archive import Trained
from fityard.data.dataset import Dataset
from fityard.errors import BadInput, NotFound
from fityard.features.mismatches import mismatches
from fityard.schemas.aliases import Alias
from fityard.schemas.base import Notice
from fityard.schemas.models import Predictions, PredictRequest
from fityard.services.datasets import DatasetService, Upload
from fityard.services.memory import require_answer_fits
from fityard.services.model_inputs import file_for
from fityard.store.store import Store

CACHE_BYTES = 512 << 20


class ModelService:
    def __init__(self, store: Store, datasets: DatasetService) -> None:
        self._store, self._datasets = store, datasets
        self._cache: LRUCache[str, tuple[Trained, int]] = LRUCache(CACHE_BYTES, lambda e: e[1])
        self._lock = Lock()

    def load(self, name: str) -> Trained:
        name = self._store.aliases.model_id(name)
        self._store.models.require(name)  # another process may have deleted it
        with self._lock:
            if cached := self._cache.get(name):
                return cached[0]
        content = self._store.models.content(name)
        trained = Trained.from_npz(content)
        with self._lock:
            self._cache[name] = trained, min(len(content), CACHE_BYTES)
        return trained

    def set_alias(self, name: str, model: str) -> Alias:
        try:
            return self._store.aliases.set(name, model)
        except NotFound as error:
            raise BadInput(error.code, f"model: {error.detail}") from None

    def predict(self, name: str, request: PredictRequest) -> Predictions:
        trained = self.load(name)
        trained.model.require_predicts()
        if request.rows is not None and request.dataset is None:
            dataset = trained.encoder.dataset_of(request.rows)
        elif request.dataset is not None and request.rows is None:
            try:
                dataset = self._store.datasets.open(request.dataset)
            except NotFound as error:
                raise BadInput(error.code, f"dataset: {error.detail}") from None
        else:
            raise BadInput(
                "invalid_field", "Give one of `rows`, `dataset` and a multipart part `file`."
            )
        return _predict(trained, dataset, [])

    def predict_file(self, name: str, upload: Upload) -> Predictions:
        trained = self.load(name)
        trained.model.require_predicts()
        with file_for(trained, upload, self._datasets) as (dataset, warnings):
            return _predict(trained, dataset, warnings)


def _predict(trained: Trained, dataset: Dataset, warnings: list[Notice]) -> Predictions:
    require_answer_fits(len(dataset), trained.model.outputs())
    result = trained.model.predict(trained.encoder.transform(dataset))
    result.warnings = warnings + mismatches(trained.encoder, dataset)
    return result

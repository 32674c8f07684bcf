"""Using stored models."""

from collections.abc import Sequence
from threading import Lock

from cachetools import LRUCache

from fityard.algorithms.archive import Trained
from fityard.data.dataset import Dataset
from fityard.data.table import Habit
from fityard.errors import BadInput, NotFound
from fityard.features.encoders import Encoder
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder
from fityard.schemas.aliases import Alias
from fityard.schemas.datasets import ColumnType, Format
from fityard.schemas.models import Predictions, PredictRequest
from fityard.services.datasets import DatasetService, Upload
from fityard.services.memory import require_answer_fits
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
        return _predict(trained, dataset)

    def predict_file(self, name: str, upload: Upload) -> Predictions:
        trained = self.load(name)
        trained.model.require_predicts()
        with self._datasets.borrowed(upload, *_hints(trained.encoder)) as dataset:
            return _predict(trained, dataset)


def _predict(trained: Trained, dataset: Dataset) -> Predictions:
    require_answer_fits(len(dataset), trained.model.outputs())
    return trained.model.predict(trained.encoder.transform(dataset))


def _hints(encoder: Encoder) -> tuple[dict[str, ColumnType] | None, list[Format], Sequence[Habit]]:
    """Return the model's columns, the formats to take where two fit a file, and its habits."""
    if not isinstance(encoder, TextEncoder | TableEncoder):
        return None, ["libsvm", "text"], ()  # LIBSVM's reader takes LDA-C to the same counts
    prefer: list[Format] = ["text"] if len(encoder.columns) == 1 else []
    if isinstance(encoder, TextEncoder):
        return dict.fromkeys(encoder.columns, "text"), prefer, ()
    return encoder.types, prefer, encoder.habits

"""Loading stored models, and predicting with them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock
from typing import NamedTuple
from zipfile import ZipFile

from cachetools import LRUCache

from fityard.algorithms.archive import Trained
from fityard.data.dataset import Dataset
from fityard.errors import BadInput, NotFound
from fityard.features.mismatches import mismatches
from fityard.schemas.aliases import Alias
from fityard.schemas.base import Notice
from fityard.schemas.models import Predictions, PredictRequest
from fityard.services.datasets import DatasetService, Upload
from fityard.services.model_inputs import file_for
from fityard.services.slabs import predict_in_slabs
from fityard.store.store import Store

CACHE_BYTES = 512 << 20


class Answer(NamedTuple):
    """Predictions in slabs of rows, and what is doubtful about the input."""

    slabs: Iterator[Predictions]
    warnings: list[Notice]


class ModelService:
    """Predicts with models, named by id or alias, and keeps the recent ones in memory."""

    def __init__(self, store: Store, datasets: DatasetService) -> None:
        self._store, self._datasets = store, datasets
        self._cache: LRUCache[str, tuple[Trained, int]] = LRUCache(CACHE_BYTES, lambda e: e[1])
        self._lock = Lock()

    def load(self, name: str) -> Trained:
        """Return a model that is ready to predict.

        Arrays that only an export shows are left out.
        """
        name = self._store.aliases.model_id(name)
        self._store.models.require(name)  # another process may have deleted it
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

    def as_json(self, name: str) -> bytes:
        """Return the whole model, exported as JSON."""
        with self._store.models.open(self._store.aliases.model_id(name)) as file:
            return Trained.read(file, whole=True).to_json()

    def set_alias(self, name: str, model: str) -> Alias:
        """Point an alias at a model. An unknown model is a fault of the request's body."""
        try:
            return self._store.aliases.set(name, model)
        except NotFound as error:
            raise BadInput(error.code, f"model: {error.detail}") from None

    @contextmanager
    def predicting(self, name: str, source: PredictRequest | Upload) -> Iterator[Answer]:
        """Lend the answer for some rows. Its slabs are computed as they are taken."""
        trained = self.load(name)
        trained.model.require_predicts()
        with ExitStack() as stack:
            if isinstance(source, Upload):
                dataset, warnings = stack.enter_context(file_for(trained, source, self._datasets))
            else:
                dataset, warnings = self._requested(trained, source), []
            warnings = warnings + mismatches(trained.encoder, dataset)
            yield Answer(predict_in_slabs(trained, dataset), warnings)

    def input_bytes(self, request: PredictRequest) -> int:
        """Return the size of the file behind the dataset that a request names, or 0."""
        if request.dataset:
            with suppress(NotFound):
                return self._store.datasets.get(request.dataset).bytes
        return 0

    def _requested(self, trained: Trained, request: PredictRequest) -> Dataset:
        if request.rows is not None and request.dataset is None:
            return trained.encoder.dataset_of(request.rows)
        if request.dataset is not None and request.rows is None:
            try:
                return self._store.datasets.open(request.dataset)
            except NotFound as error:
                raise BadInput(error.code, f"dataset: {error.detail}") from None
        raise BadInput(
            "invalid_field", "Give one of `rows`, `dataset` and a multipart part `file`."
        )

"""A stored model as a file. Its header then also says where the model came from.

That is added at each export and never stored, so the stored bytes depend on the model alone.
"""

import json
from hashlib import sha256
from typing import Any, Literal

from fityard import __version__
from fityard.algorithms.archive import Trained, with_header_members
from fityard.onnx_export import to_onnx
from fityard.schemas.models import OF_THIS_SERVICE, ModelInfo
from fityard.services.models import ModelService
from fityard.store.store import Store

ExportFormat = Literal["npz", "json", "dot", "onnx"]
ELSEWHERE_IN_HEADER = {"id", "job", "dataset_sha256", "metrics", "algorithm", "params"}


def provenance_of(info: ModelInfo, summary: bytes) -> dict[str, Any]:
    """Return what an export's header says of a model's record. `export_reader` reads it back."""
    return {
        "model": info.id,
        **info.model_dump(mode="json", include={"job", "dataset_sha256", "metrics"}),
        "record": info.model_dump(
            mode="json", exclude=ELSEWHERE_IN_HEADER | OF_THIS_SERVICE | {"bytes"}
        ),
        "summary": json.loads(summary),
    }


class Export:
    """One model in one format. Its `etag` is known without making its `content`."""

    def __init__(self, store: Store, models: ModelService, name: str, format: ExportFormat) -> None:
        self._store, self._models, self._format = store, models, format
        self._info, self._summary = store.models.get(store.aliases.model_id(name))
        if self._info.seed is None and (job := store.jobs.find(self._info.job)):
            self._info.target = job.target  # a model of release 0.1 did not record it

    @property
    def etag(self) -> str:
        """A model never changes, but another release may write it otherwise."""
        decisive = f"{__version__} {self._format} {self._info.model_dump_json()}"
        return sha256(decisive.encode()).hexdigest()[:32]

    def content(self) -> bytes:
        """Make the file. It has the same bytes each time."""
        if self._format == "dot":
            return self._models.load(self._info.id).model.graph().encode()
        if self._format == "onnx":
            return to_onnx(self._models.load(self._info.id))
        provenance = provenance_of(self._info, self._summary)
        with self._store.models.open(self._info.id) as file:
            if self._format == "npz":
                return with_header_members(file, provenance)
            return Trained.read(file, whole=True).to_json(provenance)

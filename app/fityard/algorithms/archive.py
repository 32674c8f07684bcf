"""A trained model as bytes: an npz without pickle, which is both what is stored and the export."""

import io
import json
from dataclasses import asdict, dataclass
from typing import IO, Any, Self

import numpy as np
from pydantic_core import to_json

from fityard.algorithms.base import Model
from fityard.algorithms.registry import algorithm_named
from fityard.data.arrays import Array
from fityard.features.classes import exportable
from fityard.features.encoders import Encoder, restore_encoder
from fityard.features.labelled import TrainingTarget
from fityard.schemas.versions import FORMATS, require_readable


@dataclass(frozen=True)
class Trained:
    """A model with all that it needs to predict for raw rows: its encoder and its parameters."""

    algorithm: str
    params: dict[str, Any]
    encoder: Encoder
    model: Model
    format: int = FORMATS["model"]  # a stored model keeps its own
    target: TrainingTarget | None = None  # a model of release 0.2 lacks it
    profile: dict[str, Any] | None = None  # of the training columns, as JSON. Such a model has none

    @property
    def classes(self) -> Array:
        """A classifier's whole labels, sorted. Any other model has none."""
        return self.model.arrays().get("classes", np.empty(0))

    def _header(self) -> dict[str, Any]:
        header = {
            "format": self.format,
            "algorithm": self.algorithm,
            "params": self.params,
            "encoding": self.encoder.describe(),
        }
        if self.target is not None:
            header["target"] = asdict(self.target)
        if self.profile is not None:
            header["profile"] = self.profile
        return header

    def _arrays(self) -> dict[str, Array]:
        return self.model.arrays() | self.encoder.arrays()

    def to_npz(self) -> bytes:
        """Return the model's and the encoder's arrays as npz, with the rest as JSON in `header`."""
        buffer = io.BytesIO()
        header = np.array(json.dumps(self._header()).encode())
        arrays = self._arrays()
        if "classes" in arrays:
            arrays["classes"] = exportable(arrays["classes"])
        np.savez(buffer, allow_pickle=False, header=header, **arrays)
        return buffer.getvalue()

    def to_json(self) -> bytes:
        """Return the same content as one JSON object, with null for a value that is not finite."""
        arrays = {name: array.tolist() for name, array in self._arrays().items()}
        return to_json(self._header() | arrays, inf_nan_mode="null")

    @classmethod
    def from_npz(cls, content: bytes) -> Self:
        """Open the bytes that `to_npz` gave, with all their arrays."""
        return cls.read(io.BytesIO(content), whole=True)

    @classmethod
    def read(cls, file: IO[bytes], whole: bool) -> Self:
        """Open an archive. Unless it is wanted `whole`, what only an export shows is not read."""
        with np.load(file, allow_pickle=False) as stored:
            header = json.loads(stored["header"].item())
            require_readable(header["format"], "model")
            name, params = header["algorithm"], header["params"]
            kind = algorithm_named(name).model
            arrays = {key: stored[key] for key in stored if whole or key not in kind.export_only}
        encoder = restore_encoder(header["encoding"], arrays)
        # Predictions give whole labels, also where the array `classes` has shortened some.
        if labels := header["encoding"].get("labels"):
            arrays["classes"] = np.array(labels, object)
        target = TrainingTarget(**header["target"]) if "target" in header else None
        model = kind.restore(arrays, params)
        return cls(name, params, encoder, model, header["format"], target, header.get("profile"))

"""A trained model as bytes: an npz without pickle. An export is that with a longer header."""

import io
import json
import shutil
from dataclasses import asdict, dataclass
from typing import IO, Any, Self
from zipfile import ZipFile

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
        arrays = self._arrays()
        if "classes" in arrays:
            arrays["classes"] = exportable(arrays["classes"])
        return packed(self._header(), arrays)

    def to_json(self, provenance: dict[str, Any] | None = None) -> bytes:
        """Return the same content as one JSON object, with null for a value that is not finite."""
        arrays = {name: array.tolist() for name, array in self._arrays().items()}
        return to_json(self._header() | (provenance or {}) | arrays, inf_nan_mode="null")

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
            kind = algorithm_named(header["algorithm"]).model
            arrays = {key: stored[key] for key in stored if whole or key not in kind.export_only}
        return cls.of(header, arrays)

    @classmethod
    def of(cls, header: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """Rebuild a model from an archive's parts. Those from outside must pass `checks` first."""
        name, params = header["algorithm"], header["params"]
        encoder = restore_encoder(header["encoding"], arrays)
        # Predictions give whole labels, also where the array `classes` has shortened some.
        if labels := header["encoding"].get("labels"):
            arrays = arrays | {"classes": np.array(labels, object)}
        target = TrainingTarget(**header["target"]) if header.get("target") else None
        model = algorithm_named(name).model.restore(arrays, params)
        return cls(name, params, encoder, model, header["format"], target, header.get("profile"))


def packed(header: dict[str, Any], arrays: dict[str, Array]) -> bytes:
    """Return an archive of these parts. The same parts give the same bytes."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, array in ({"header": _header_array(header)} | arrays).items():
            with _member(archive, f"{name}.npy") as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def with_header_members(file: IO[bytes], members: dict[str, Any]) -> bytes:
    """Return an archive with more `members` in its header. Its arrays are copied unread."""
    buffer = io.BytesIO()
    with ZipFile(file) as stored, ZipFile(buffer, "w") as archive:
        for name in stored.namelist():
            with stored.open(name) as source, _member(archive, name) as member:
                if name == "header.npy":
                    header = json.loads(np.load(source, allow_pickle=False).item())
                    np.save(member, _header_array(header | members), allow_pickle=False)
                else:
                    shutil.copyfileobj(source, member)
    return buffer.getvalue()


def _header_array(header: dict[str, Any]) -> Array:
    return np.array(json.dumps(header).encode())


def _member(archive: ZipFile, name: str) -> IO[bytes]:
    """Open a member as `np.savez` does, which would take an array named `file` for its own."""
    return archive.open(name, "w", force_zip64=True)

"""Reading an export from outside: its model, its record and its summary. It needs no store."""

import json
import re
from typing import IO, Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from fityard.algorithms.archive import Trained
from fityard.algorithms.checks.export import checked_model
from fityard.algorithms.checks.parts import misfit, require, typed
from fityard.algorithms.checks.unpacking import unpack
from fityard.algorithms.decision import Decision
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.arrays import Array
from fityard.features.columns import names_in
from fityard.schemas.base import Metrics, now
from fityard.schemas.models import OF_THIS_SERVICE, UNKNOWN, ModelInfo, NoSummary
from fityard.schemas.splits import TrainingRows
from fityard.store.redis import keys

# The header's members that tell of the model's origin. `record` has the rest of its record.
PROVENANCE = ("model", "job", "dataset_sha256", "metrics", "record", "summary")
MOST_PROVENANCE_BYTES = 32 << 20  # it is kept in Redis, and read with the model's record


class _Provenance(BaseModel):
    """An export of release 0.2 has none of this."""

    model: str | None = None
    job: str = UNKNOWN
    dataset_sha256: str | None = None
    metrics: Metrics = {}
    record: dict[str, Any] = {}
    summary: dict[str, Any] = NoSummary().model_dump()


_PROVENANCE = TypeAdapter(_Provenance)


class CheckedExport(NamedTuple):
    """An export that has passed every check. `info` is its record as the file has it."""

    trained: Trained
    info: ModelInfo
    summary: dict[str, Any]
    header: dict[str, Any]  # without its provenance
    arrays: dict[str, Array]


def read_export(file: IO[bytes], max_unpacked: int | None = None) -> CheckedExport:
    """Open an npz export, or raise BadInput or TooLarge."""
    header, arrays = unpack(file, max_unpacked)
    members = {name: header.pop(name) for name in PROVENANCE if name in header}
    trained = checked_model(header, arrays)
    fits = len(json.dumps(members)) <= MOST_PROVENANCE_BYTES
    require(fits, "header", f"Its record and summary are over {MOST_PROVENANCE_BYTES >> 20} MiB.")
    provenance = typed(_PROVENANCE, members, "header")
    _check_summary(trained.algorithm, provenance.summary)
    return CheckedExport(trained, _record(trained, provenance), provenance.summary, header, arrays)


def _record(trained: Trained, provenance: _Provenance) -> ModelInfo:
    """Make the record. What the model itself shows is taken from the model."""
    targets = list(trained.target.types) if trained.target else []
    classes = trained.classes.tolist()
    decision = Decision.restore(trained.model.arrays()) if classes else Decision()
    fields = {
        "dataset": UNKNOWN,
        "target": targets[0] if len(targets) == 1 else targets or None,
        "created_at": now().isoformat(),
        **{name: one for name, one in provenance.record.items() if name not in OF_THIS_SERVICE},
        **provenance.model_dump(include={"job", "dataset_sha256", "metrics"}),
        "id": UNKNOWN if provenance.model is None else provenance.model,
        "algorithm": trained.algorithm,
        "params": trained.params,
        "positive": None if decision.positive is None else classes[decision.positive],
        "threshold": decision.threshold,
        "bytes": 0,
    }
    try:  # fields of a later release are passed over
        info = ModelInfo.model_validate_json(json.dumps(fields), strict=True)
    except ValidationError as error:
        raise misfit(error, "header.record") from None
    _require_id(info.id, "header.model")
    _require_id(info.job, "header.job")
    _require_id(info.init or UNKNOWN, "header.record.init")
    for run in info.all_training:
        _check_run(run)
    named = len(names_in(info.target))
    agrees = trained.target is None or named == len(targets)
    require(agrees, "header.record.target", "It does not agree with header.target.")
    require((info.held_out_rows or 0) >= 0, "header.record.held_out_rows", "It is negative.")
    numbers = [info.held_out_rows, *info.metrics.values()]
    are_floats = all(abs(number or 0) < 1e308 for number in numbers)
    require(are_floats, "header.metrics", "One of them, or their count of rows, is too large.")
    return info


def _require_id(name: str, place: str) -> None:
    """Ids name files and routes, so they may hold nothing else."""
    require(name == UNKNOWN or re.fullmatch(keys.ID, name), place, "It is no id.")


def _check_run(run: TrainingRows) -> None:
    """A gate splits the data again by these fields."""
    _require_id(run.dataset, "header.record.dataset")
    is_hash = run.dataset_sha256 is None or re.fullmatch("[0-9a-f]{64}", run.dataset_sha256)
    require(is_hash, "header.dataset_sha256", "It is no SHA-256.")
    require(0 <= (run.seed or 0) < 2**64, "header.record.seed", "It is no seed.")
    if isinstance(run.validation, str):
        _require_id(run.validation, "header.record.validation")
    elif isinstance(run.validation, float):
        require(0 <= run.validation < 1, "header.record.validation", "It is no share.")


def _check_summary(algorithm: str, summary: dict[str, Any]) -> None:
    if summary == NoSummary().model_dump():
        return
    require(summary.get("kind") == algorithm, "header.summary.kind", f"It is not {algorithm}.")
    try:
        ALGORITHMS[algorithm].summary.model_validate_json(json.dumps(summary), strict=True)
    except ValidationError as error:
        # A number that was not finite has been stored as null.
        if any((one["type"], one["input"]) != ("float_type", None) for one in error.errors()):
            raise misfit(error, "header.summary") from None

"""The checks of a whole export, which end in a model that is safe to use."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from fityard.algorithms.archive import Trained
from fityard.algorithms.base import Algorithm
from fityard.algorithms.checks.encoding import checked_encoder
from fityard.algorithms.checks.models import CHECKS, Frame, linear
from fityard.algorithms.checks.parts import Parts, damaged, misfit, require, typed
from fityard.algorithms.linear import LinearRegressor
from fityard.algorithms.registry import ALGORITHMS
from fityard.data.arrays import Array
from fityard.errors import BadInput, FityardError, quoted, suggestion
from fityard.evaluation.profiles import read_profile
from fityard.features.classes import MAX_CLASSES
from fityard.features.encoders import Encoder, encoded
from fityard.features.labelled import TrainingTarget
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder
from fityard.schemas.base import Task
from fityard.schemas.versions import FORMATS


class _Header(BaseModel):
    format: int = Field(ge=1)
    algorithm: str
    params: dict[str, Any]
    encoding: dict[str, Any]
    target: TrainingTarget | None = None
    profile: dict[str, Any] | None = None


HEADER = TypeAdapter(_Header)


def checked_model(members: dict[str, Any], arrays: dict[str, Array]) -> Trained:
    """Return the model of a header's `members` and of some arrays, or raise BadInput."""
    _require_known_format(members.get("format"))
    header = typed(HEADER, members, "header")
    algorithm = _algorithm(header.algorithm)
    task = _task(algorithm, header.params)
    parts = Parts(arrays)
    encoder = checked_encoder(header.encoding, parts)
    _check_profile(header.profile, encoder)
    classes = _count_classes(parts, header, task)
    frame = Frame(encoder, classes, header.params)
    if check := CHECKS.get(algorithm.name):
        _require_suitable(encoder, header, task)
        _check_target(header.target, encoder, classes, check(parts, frame))
        parts.require_no_others()
        return Trained.of(members, arrays)
    if issubclass(algorithm.model, LinearRegressor):
        linear(parts, Frame(encoder, classes, {}))
    if classes or not algorithm.many_targets:
        _check_target(header.target, encoder, classes, 1)
    return _tried_plug_in(members, arrays)


def _require_known_format(version: object) -> None:
    """This comes first, since a newer format may fail any other check."""
    if isinstance(version, int) and version > FORMATS["model"]:
        raise BadInput(
            "newer_format",
            f"The model's file, header.format: It is {version}, and this fityard reads up to "
            f"{FORMATS['model']}. Upgrade fityard.",
        )


def _algorithm(name: str) -> Algorithm[Any]:
    if name not in ALGORITHMS:
        raise BadInput(
            "unknown_algorithm",
            f"The model's file, header.algorithm: There is no {quoted(name)} here. If it is a "
            f"plug-in, install that. {suggestion(name, ALGORITHMS)}",
        )
    return ALGORITHMS[name]


def _task(algorithm: Algorithm[Any], params: dict[str, Any]) -> Task:
    try:
        algorithm.params.model_validate(params)
        task = algorithm.task_of(params)
    except ValidationError as error:
        raise misfit(error, "header.params") from None
    except KeyError as error:
        raise damaged(f"header.params.{error.args[0]}", "It has no value.") from None
    require(params.get("task") != "auto", "header.params.task", "It has no value.")
    return task


def _check_profile(profile: dict[str, Any] | None, encoder: Encoder) -> None:
    if profile is None:
        return
    try:
        read_profile(profile, encoder)
    except BadInput:
        raise damaged("header.profile", "It is no profile of this model's columns.") from None


def _count_classes(parts: Parts, header: _Header, task: Task) -> int:
    """Check a classifier's labels and its `Decision`. Any other model has 0 classes."""
    labels = header.encoding.get("labels")
    if task != "classification" or (header.algorithm not in CHECKS and "classes" not in parts):
        require(not labels, "header.encoding.labels", "This model has no classes.")
        return 0
    classes = parts.of_kinds("classes", "biufU", "labels", (len(labels) if labels else None,))
    count = len(classes)
    parts.require("classes", 2 <= count <= MAX_CLASSES, f"There are not 2 to {MAX_CLASSES}.")
    if classes.dtype.kind == "U":
        distinct = len(set(labels or classes.tolist())) == count
        parts.require("classes", distinct, "A label comes twice.")
    else:
        ascending = np.isfinite(classes).all() and np.all(classes[1:] > classes[:-1])
        parts.require("classes", ascending, "They are not finite and ascending.")
    if "calibration_slope" in parts:
        parts.weights("calibration_slope")
        parts.weights("calibration_offsets", count)
        if "positive_index" in parts:
            parts.places("positive_index", count)
        if "threshold" in parts:
            threshold = parts.measures("threshold")
            parts.require("threshold", 0 <= threshold <= 1, "It is no probability.")
    return count


def _require_suitable(encoder: Encoder, header: _Header, task: Task) -> None:
    """Refuse an encoder that one of our own algorithms would never have made."""
    place = "header.encoding"
    if task == "signal":  # it encodes no row
        return
    unsuitable = TableEncoder if task == "documents" else TextEncoder
    require(not isinstance(encoder, unsuitable), place, f"{header.algorithm} has no such kind.")
    has_offset = header.params.get("offset") is not None
    require(encoder.width > has_offset, place, "It has no features.")
    agrees = has_offset == (header.encoding.get("offset") is not None)
    require(agrees, f"{place}.offset", "It does not agree with params.offset.")
    takes_gaps = header.algorithm == "gam" or not header.encoding.get("keeps_gaps")
    require(takes_gaps, f"{place}.keeps_gaps", "Only a gam takes missing numbers.")


def _check_target(
    target: TrainingTarget | None, encoder: Encoder, classes: int, targets: int
) -> None:
    if target is None:
        return
    columns = targets if isinstance(encoder, TableEncoder) else 0
    require(len(target.types) == columns, "header.target.types", f"There are not {columns}.")
    if not classes:
        are_numbers = set(target.types.values()) <= {"number", "date"}
        require(are_numbers, "header.target.types", "A regression predicts numbers.")
    if (trivial := target.trivial) is not None:
        fits = len(trivial) == (classes or targets) and all(map(math.isfinite, trivial))
        if classes:
            fits = fits and min(trivial) >= 0 and 0 < sum(trivial) < math.inf
        require(fits, "header.target.trivial", "It does not fit the classes or the targets.")


def _tried_plug_in(members: dict[str, Any], arrays: dict[str, Array]) -> Trained:
    """Restore a plug-in's model, and try it on an empty row. Only its own code knows its arrays."""
    try:
        trained = Trained.of(members, arrays)
        encoder, model = trained.encoder, trained.model
        row = dict.fromkeys(encoder.types) if isinstance(encoder, TableEncoder) else {}
        rows = [""] if isinstance(encoder, TextEncoder) else [row]
        with suppress(FityardError):  # it may refuse such a row, or all rows
            model.require_predicts()
            model.predict(encoded(encoder, encoder.dataset_of(rows), model.reads_blocks))
        trained.to_json()
    except Exception as error:
        cause = quoted(f"{type(error).__name__}: {error}", 200)
        raise damaged("arrays", f"The plug-in cannot use them: {cause}.") from None
    return trained

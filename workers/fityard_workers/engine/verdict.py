"""From the fits that were scored on held-out rows to a job's metrics, summary and gate."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel
from pydantic_core import from_json, to_json

from fityard.evaluation.gates import check_gate
from fityard.evaluation.metrics import BASELINE, HELD_OUT, SPREAD
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.gates import Gate
from fityard.schemas.importance import Importance
from fityard.schemas.jobs import StopReason
from fityard_workers.engine.comparison import Compared, over_folds, weighted_means

HELD_OUT_PARTS = ("confusion", "curves", "sample")  # of a summary
# If any of a job's fits ends for one of these reasons, the first such is the job's.
TELLING_REASONS: tuple[StopReason, ...] = (
    "pruned",
    "time_limit",
    "iteration_limit",
    "early_stopped",
)


class Scored(BaseModel):
    """What remains of one fit with held-out rows. A snapshot keeps it for the fits that follow."""

    metrics: Metrics
    stop_reason: StopReason
    steps: int
    warnings: list[Notice]
    compared: dict[str, Compared]
    summary: dict[str, Any] = {}  # its HELD_OUT_PARTS
    unknown_labels: bool = False
    held_out_rows: int = 0
    importance: dict[str, float] | None = None
    reached: dict[int, float] = {}  # by a trial, at each rung


def stop_reason_of(last: StopReason, fits: Sequence[Scored]) -> StopReason:
    """Return why a job stopped, given why its `last` fit did, and its scored `fits`."""
    reasons = {last, *(fit.stop_reason for fit in fits)}
    return next((one for one in TELLING_REASONS if one in reasons), last)


def held_out_parts(summary: str) -> dict[str, Any]:
    """Return what a summary, as JSON, says of the held-out rows."""
    return {name: part for name, part in json.loads(summary).items() if name in HELD_OUT_PARTS}


def with_importance(summary: BaseModel, importance: list[Importance] | None) -> str:
    """Return a summary as JSON, with the field `importance`. A plug-in may have filled its own."""
    if importance is None or getattr(summary, "importance", None) is not None:
        return summary.model_dump_json()
    own = from_json(summary.model_dump_json())
    return to_json(own | {"importance": importance}).decode()


def held_out_metrics(fits: Sequence[Scored]) -> tuple[Metrics, list[Notice]]:
    """Return the held-out metrics of one fit, or their means and deviations over several."""
    prefixes = HELD_OUT, BASELINE, "best_step"
    folds = [{k: v for k, v in fit.metrics.items() if k.startswith(prefixes)} for fit in fits]
    metrics = weighted_means(folds, [1] * len(folds))
    if len(folds) == 1:
        return metrics, []
    if (best_step := metrics.get("best_step")) is not None:
        metrics["best_step"] = round(best_step)
    partly = []
    for name in [name for name in metrics if name.startswith(HELD_OUT)]:
        values = [value for fold in folds if (value := fold.get(name)) is not None]
        metrics[name + SPREAD] = float(np.std(values)) if values else None
        if 0 < len(values) < len(folds):
            partly.append(name)
    detail = (
        f"Some folds leave {', '.join(partly)} undefined, as when they lack a class, so the mean "
        "is that of the others. Use fewer folds."
    )
    return metrics, [Notice(code="undefined_in_folds", detail=detail)] if partly else []


def judge(gate: Gate, metrics: Metrics, fits: Sequence[Scored]) -> tuple[Gate, list[Notice]]:
    """Check a job's `metrics` against its gate, with the comparisons of all its fits."""
    if any(fit.unknown_labels for fit in fits):
        metrics = metrics | {"val_loss": None}  # it leaves out the rows that go worst
    baselines, warnings = {}, []
    for name in fits[0].compared:
        folds = [fit.compared[name] for fit in fits]
        baselines[name], more = over_folds(name, folds, list(gate.rules))
        warnings += more
    gate = check_gate(gate, metrics, baselines)
    for name in sorted(gate.baselines - set(baselines)) if gate.passed else ():
        detail = f"There is no model {name!r}, so the gate passed without that comparison."
        warnings.append(Notice(code="baseline_missing", detail=detail))
    return gate, warnings


def joined_warnings(first: Iterable[Notice], fits: Sequence[Scored]) -> list[Notice]:
    """Add to `first` the fits' warnings of other codes. Of each code, one fit speaks for all."""
    warnings = list(first)
    for fit in reversed(fits):
        said = {warning.code for warning in warnings}
        warnings += [warning for warning in fit.warnings if warning.code not in said]
    return warnings

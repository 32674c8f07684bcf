"""Checking a job's metrics against its gate. A metric that cannot be measured fails."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from fityard.evaluation.metrics import higher_is_better
from fityard.schemas.base import Metrics
from fityard.schemas.gates import Check, Gate, Rule


class BaselineScores(NamedTuple):
    """The metrics of a model that a rule compares with, on the new model's held-out rows."""

    model: str
    metrics: Metrics
    why_missing: Mapping[str, str]  # for a metric that it lacks, the reason
    # If some rows are left out, the new model's metrics on those that remain, and their count.
    ours: Metrics | None = None
    rows: int = 0


def check_gate(gate: Gate, metrics: Metrics, baselines: Mapping[str, BaselineScores]) -> Gate:
    """Return `gate` with its checks done. `baselines` has the named models that exist."""
    checks = []
    for metric, rule in gate.rules.items():
        value = _finite(metrics.get(metric))
        if rule.min is not None:
            checks.append(_bounded(metric, "min", value, rule.min))
        if rule.max is not None:
            checks.append(_bounded(metric, "max", value, rule.max))
        if rule.no_worse_than is not None:
            checks.append(_compared(metric, value, rule, baselines.get(rule.no_worse_than)))
    return Gate(passed=all(check.passed for check in checks), checks=checks, rules=gate.rules)


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _bounded(metric: str, side: Literal["min", "max"], value: float | None, bound: float) -> Check:
    """Check a value against a fixed bound."""
    passed = value is not None and (value >= bound if side == "min" else value <= bound)
    ours = "not defined" if value is None else f"{value:.6g}"
    theirs = f"{bound:.6g}"
    if ours == theirs and not passed:  # six digits would hide the difference
        ours, theirs = repr(value), repr(bound)
    detail = f"{metric} is {ours}, and must be at {'least' if side == 'min' else 'most'} {theirs}."
    return Check(metric=metric, rule=side, value=value, bound=bound, passed=passed, detail=detail)


def _compared(
    metric: str, value: float | None, rule: Rule, baseline: BaselineScores | None
) -> Check:
    """Check a value against the baseline's, which the rule's margin `by` makes easier to meet."""
    name = rule.no_worse_than
    rows = "the same rows"
    if baseline is not None and baseline.ours is not None and value is not None:
        value = _finite(baseline.ours.get(metric))
        rows = f"the {baseline.rows} held-out rows that neither model has trained on"
    check = Check(
        metric=metric, rule="no_worse_than", value=value, bound=None, passed=False, detail=""
    )
    if baseline is None:
        check.passed = rule.if_missing == "pass" and value is not None
        if value is None:
            ending = f", and {metric} is not defined."
        elif check.passed:
            ending = ", which if_missing allows."
        else:
            ending = ". Set that alias, or set if_missing to pass."
        check.detail = f"There is no model {name!r} to compare {metric} with{ending}"
        return check
    check.baseline = baseline.model
    if (theirs := _finite(baseline.metrics.get(metric))) is None:
        reason = baseline.why_missing.get(metric, "It gives none on these rows.")
        if (given := baseline.metrics.get(metric)) is not None:
            reason = f"It scores {given}: look for very large values in the validation data."
        check.detail = f"{name} has no {metric} to compare with. {reason}"
        return check
    margin = rule.margin(theirs)
    higher = higher_is_better(metric)
    bound = theirs - margin if higher else theirs + margin
    plain = _bounded(metric, "min" if higher else "max", value, bound)
    check.bound = bound
    check.baseline_value = theirs
    check.rows = baseline.rows or None
    check.passed = plain.passed
    allowance = f", and the margin is {margin:.6g}" if margin else ""
    check.detail = f"{plain.detail[:-1]}: {name} scores {theirs:.6g} on {rows}{allowance}."
    return check

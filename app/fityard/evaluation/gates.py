"""The verdict of a gate. Whatever cannot be measured fails."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from fityard.evaluation.metrics import higher_is_better
from fityard.schemas.base import Metrics
from fityard.schemas.gates import Check, Gate, Rule


class Scores(NamedTuple):
    """A baseline on the candidate's held-out rows."""

    model: str
    metrics: Metrics
    obstacles: Mapping[str, str]  # why a metric is not there


def judge(gate: Gate, metrics: Metrics, baselines: Mapping[str, Scores]) -> Gate:
    """Check `metrics` against each rule. `baselines` has the models that the rules name, if any."""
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
    passed = value is not None and (value >= bound if side == "min" else value <= bound)
    ours, theirs = "not defined" if value is None else f"{value:.6g}", f"{bound:.6g}"
    if ours == theirs and not passed:
        ours, theirs = repr(value), repr(bound)
    detail = f"{metric} is {ours}, and must be at {'least' if side == 'min' else 'most'} {theirs}."
    return Check(metric=metric, rule=side, value=value, bound=bound, passed=passed, detail=detail)


def _compared(metric: str, value: float | None, rule: Rule, baseline: Scores | None) -> Check:
    name = rule.no_worse_than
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
        reason = baseline.obstacles.get(metric, "It gives none on these rows.")
        if (given := baseline.metrics.get(metric)) is not None:
            reason = f"It scores {given}: look for very large values in the validation data."
        check.detail = f"{name} has no {metric} to compare with. {reason}"
        return check
    margin, higher = rule.by or 0.0, higher_is_better(metric)
    bound = theirs - margin if higher else theirs + margin
    plain = _bounded(metric, "min" if higher else "max", value, bound)
    check.bound, check.baseline_value, check.passed = bound, theirs, plain.passed
    allowance = f", and the margin is {margin:.6g}" if margin else ""
    check.detail = f"{plain.detail[:-1]}: {name} scores {theirs:.6g} on the same rows{allowance}."
    return check

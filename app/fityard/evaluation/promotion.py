"""The warnings on moving an alias: to a worse model, further into a decline, or to another target.

A gate that has scored both models on the same rows decides what is worse. Otherwise the stored
metrics do, and `noise` says how large a drop must be.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from pydantic import BaseModel

from fityard.data.table import folded
from fityard.evaluation.metrics import HELD_OUT, METRICS
from fityard.evaluation.noise import Score, drop_in, is_worse
from fityard.features.columns import names_in
from fityard.schemas.base import Metrics, Notice
from fityard.schemas.gates import Check
from fityard.schemas.models import Label, ModelInfo
from fityard.schemas.splits import TrainingRows

DECLINE_MOVES = 30  # how far back a decline is measured from
ASSUMED_ROWS = 100  # for a model of a release that did not record its held-out rows
WATCHED = ("val_auc", "val_f1", "val_accuracy", "val_r2", "val_perplexity")


class Standing(BaseModel):
    """What an alias's history keeps of a model, to compare it with others after it is deleted."""

    model: str
    metrics: Metrics
    training: TrainingRows
    positive: Label | None = None
    held_out_rows: int | None = None
    checks: list[Check] = []  # its gate's comparisons with the model that it replaced

    @classmethod
    def of(cls, info: ModelInfo, checks: Sequence[Check] = ()) -> "Standing":
        """Describe a model. Of `checks`, those stay that have the values of two models."""
        return cls(
            model=info.id,
            metrics=info.metrics,
            training=info.all_training[0],
            positive=info.positive,
            held_out_rows=info.held_out_rows,
            checks=[c for c in checks if c.value is not None and c.baseline_value is not None],
        )

    def score(self, value: float, rows: int | None = None) -> Score:
        """Return `value` as measured on this model's held-out rows, or on so many of them."""
        commonest = self.metrics.get("baseline_accuracy") or 0.5
        mse, mae = self.metrics.get("val_mse"), self.metrics.get("val_mae")
        tails = mse / mae / mae - 1 if mse and mae else 0
        return Score(value, rows or self.held_out_rows or ASSUMED_ROWS, 1 - commonest, tails)

    @property
    def tasks(self) -> set[str]:
        """The task that its metrics show, if they show one."""
        declared = (METRICS.get(name.removeprefix(HELD_OUT)) for name in self.metrics)
        return {metric.task for metric in declared if metric and metric.task}


class Drop(NamedTuple):
    """A metric in which the new model is clearly worse than an earlier `model`."""

    metric: str
    model: str
    new: float
    old: float
    basis: str  # how the two values came about, as the end of a sentence

    def __str__(self) -> str:
        return f"{self.metric} is {self.new:.4g} against {self.old:.4g}, {self.basis}"


def promotion_warnings(alias: str, new: Standing, earlier: Sequence[Standing]) -> list[Notice]:
    """Warn of moving `alias` to `new`. `earlier` are its models so far, the present one first."""
    if not earlier:
        return []
    present = earlier[0]
    undo = f"POST /aliases/{alias}/rollback undoes the move."
    if difference := _other_target(new, present):
        detail = (
            f"{alias} now names a model with another target: {difference}. Its callers get other "
            f"answers. {undo} Give this model an alias of its own."
        )
        return [Notice(code="promoted_other_target", detail=detail)]
    warnings = []
    steps = _gated_drops(new, present) if new.checks else _stored_drops(new, present)
    if drop := next(steps, None):
        remedy = "Lower `by` in the gate" if new.checks else "Promote with the gate `no_worse_than`"
        detail = (
            f"{alias} now names a worse model than {present.model}: {drop}. {undo} "
            f"{remedy}, to keep such models out."
        )
        warnings.append(Notice(code="promoted_worse_model", detail=detail))
    alike = list(takewhile(lambda old: not _other_target(new, old), earlier[:DECLINE_MOVES]))
    if drop := _decline(new, alike):
        moves = 1 + [old.model for old in alike].index(drop.model)
        detail = (
            f"{alias} has declined over {moves} moves, since {drop.model}: {drop}. "
            f"GET /aliases/{alias}/history shows each. Roll back, and give the gate a fixed `min` "
            "or `max`, since the margins of `by` add up."
        )
        warnings.append(Notice(code="alias_declining", detail=detail))
    return warnings


def _other_target(new: Standing, old: Standing) -> str | None:
    """Say how two models differ in what they predict, if their records show that they do."""
    ours, theirs = new.training.target, old.training.target
    recorded = new.training.seed is not None and old.training.seed is not None
    if recorded and list(map(folded, names_in(ours))) != list(map(folded, names_in(theirs))):
        ours, theirs = (repr(target) if target else "no column" for target in (ours, theirs))
        return f"it predicts {ours}, and {old.model} predicted {theirs}"
    if new.tasks and old.tasks and new.tasks.isdisjoint(old.tasks):
        return f"its task is {min(new.tasks)}, and that of {old.model} was {min(old.tasks)}"
    return None


def _gated_drops(new: Standing, old: Standing) -> Iterator[Drop]:
    for check in new.checks:
        assert check.value is not None and check.baseline_value is not None
        ours, theirs = (new.score(v, check.rows) for v in (check.value, check.baseline_value))
        if is_worse(check.metric, ours, theirs, same_rows=True):
            yield Drop(check.metric, old.model, ours.value, theirs.value, "on the same rows")


def _stored_drops(new: Standing, old: Standing, among_many: bool = False) -> Iterator[Drop]:
    """Compare the metrics that each model's own job has measured.

    The best `among_many` models has had luck on its side, so the drop from it must be larger.
    """
    same_rows = _same_held_out_rows(new, old)
    caution = 1.0
    if among_many:
        caution = 2.0 if same_rows else 1.3

    def worse(metric: str, one: Standing, other: Standing) -> bool:
        ours, theirs = one.metrics.get(metric), other.metrics.get(metric)
        if ours is None or theirs is None or not _means_the_same(metric, one, other):
            return False
        return is_worse(metric, one.score(ours), other.score(theirs), same_rows, caution)

    for metric in WATCHED:
        if not worse(metric, new, old):
            continue
        if metric == "val_accuracy" and worse("val_f1", old, new):
            continue  # finding more of a rare class costs accuracy
        if metric == "val_r2" and not same_rows and not worse("val_mae", new, old):
            continue  # one outlier among the rows can ruin R²
        basis = "on the same rows" if same_rows else "each on its own held-out rows"
        yield Drop(metric, old.model, new.metrics[metric] or 0, old.metrics[metric] or 0, basis)


def _same_held_out_rows(new: Standing, old: Standing) -> bool:
    ours, theirs = new.training, old.training
    if ours.seed is None or (ours.validation, ours.weight) != (theirs.validation, theirs.weight):
        return False
    if isinstance(ours.validation, str):
        return True
    return (ours.dataset, ours.seed) == (theirs.dataset, theirs.seed)


def _means_the_same(metric: str, one: Standing, other: Standing) -> bool:
    """F1 depends on the positive class, and perplexity on the words, as its baseline does."""
    ours, theirs = (s.metrics.get(metric.replace(HELD_OUT, "baseline_")) for s in (one, other))
    if metric == "val_f1":
        if one.positive is not None and other.positive is not None:
            return one.positive == other.positive
        # A baseline of 0 shows the F1 of a single class that is not the commonest.
        return one.positive == other.positive or ours == theirs == 0
    if metric == "val_perplexity":
        return ours is not None and theirs is not None and math.isclose(ours, theirs, rel_tol=0.01)
    return True


def _decline(new: Standing, earlier: Sequence[Standing]) -> Drop | None:
    """Return the drop from the best model before the present one, if this move adds to it."""
    drops = list(_chained_drops(new, earlier))
    gated = len(list(takewhile(lambda model: model.checks, [new, *earlier])))
    for old in earlier[max(gated, 1) :]:  # those to which no chain of gates leads
        drops += _stored_drops(new, old, among_many=True)
    drops = [drop for drop in drops if _slips(drop.metric, new, earlier[0])]
    # Metrics have different units, so the first that has dropped speaks for all.
    comparable = [drop for drop in drops if drop.metric == drops[0].metric]
    return max(comparable, key=lambda d: drop_in(d.metric, d.new, d.old), default=None)


def _chained_drops(new: Standing, earlier: Sequence[Standing]) -> Iterator[Drop]:
    """Add up what gates have measured from each model to the next, each pair on the same rows."""
    for check in new.checks:
        assert check.value is not None
        ours, theirs = new.score(check.value, check.rows), check.value
        for moves, (later, old) in enumerate(pairwise([new, *earlier]), start=1):
            if (step := _gated_values(check.metric, later)) is None:
                break
            theirs += step[1] - step[0]
            caution = max(2, math.sqrt(moves))  # the noise of each step adds up too
            estimate = ours._replace(value=theirs)
            if moves > 1 and is_worse(check.metric, ours, estimate, True, caution):
                yield Drop(check.metric, old.model, ours.value, theirs, "by the gates' comparisons")


def _gated_values(metric: str, model: Standing) -> tuple[float, float] | None:
    """Return the values that a model's gate has measured for it, and for the one it replaced."""
    for check in model.checks:
        if check.metric == metric and check.value is not None and check.baseline_value is not None:
            return check.value, check.baseline_value
    return None


def _slips(metric: str, new: Standing, present: Standing) -> bool:
    """Tell whether `new` is worse than `present` by any amount."""
    stored = new.metrics.get(metric), present.metrics.get(metric)
    ours, theirs = _gated_values(metric, new) or stored
    return ours is not None and theirs is not None and drop_in(metric, ours, theirs) > 0

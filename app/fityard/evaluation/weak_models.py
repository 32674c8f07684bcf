"""Warnings that follow from a job's metrics alone: it has learnt nothing, or has overfitted."""

import math
from collections.abc import Sequence

from fityard.evaluation.metrics import BASELINE, HELD_OUT
from fityard.schemas.base import Metrics, Notice

LEAST_GAIN = 0.01  # of the baseline's error
LEAST_AUC, LEAST_F1_GAIN = 0.55, 0.1
FAR_ABOVE, BY_CHANCE = 1.1, 3.5
LEAST_STEPS, LEAST_ROWS = 3, 20
# A loss that is tiny beside the first step's may double in a step, and that means nothing.
LEAST_RISE = 0.05
OTHER_FEATURES = "Check the target and the features, or try other `params` or another algorithm."


def no_better_than_baseline(metrics: Metrics) -> list[Notice]:
    """Warn if the trivial predictor does as well on the held-out rows."""

    def pair(name: str) -> tuple[float, float] | None:
        ours, trivial = metrics.get(HELD_OUT + name), metrics.get(BASELINE + name)
        return None if ours is None or trivial is None else (ours, trivial)

    def warning(name: str, values: tuple[float, float], remedy: str) -> list[Notice]:
        detail = (
            f"The model is no better than its baseline: val_{name} is {values[0]:.4g}, and "
            f"baseline_{name} is {values[1]:.4g}. {remedy}"
        )
        return [Notice(code="no_better_than_baseline", detail=detail)]

    for name in ("mse", "perplexity"):
        if (values := pair(name)) and values[0] > (1 - LEAST_GAIN) * values[1]:
            return warning(name, values, OTHER_FEATURES)
    if (auc := pair("auc")) and auc[0] < LEAST_AUC:
        return warning("auc", auc, OTHER_FEATURES)
    accuracy, f1 = pair("accuracy"), pair("f1")
    if not accuracy or accuracy[0] > accuracy[1] or accuracy[1] == 1:
        return []
    if f1 and f1[0] > f1[1] + LEAST_F1_GAIN:  # it has traded some accuracy for a rare class
        return []
    remedy = (
        "If a class is rare, set `threshold` to best_f1 or `class_weight` to balanced, and judge "
        "by val_f1 or val_average_precision."
    )
    return warning("accuracy", accuracy, remedy)


def overfitted(history: Sequence[Metrics], metrics: Metrics, unit: str, rows: int) -> list[Notice]:
    """Warn if the model's held-out loss is far above that of an earlier step in `history`.

    The loss of few held-out `rows`, or of few in the smaller classes, moves much by chance alone.
    """
    losses = [(loss, entry["step"]) for entry in history if (loss := entry.get("val_loss"))]
    final = metrics.get("val_loss")
    if final is None or len(losses) < LEAST_STEPS or rows < LEAST_ROWS:
        return []
    best, step = min(losses, key=lambda pair: pair[0])
    telling = rows * min(2 * (1 - (metrics.get("baseline_accuracy") or 0)), 1)
    far_above = FAR_ABOVE + BY_CHANCE / math.sqrt(max(telling, 1))
    if final < far_above * best or final - best < LEAST_RISE * losses[0][0]:
        return []
    detail = (
        f"val_loss is {final:.4g}, and was {best:.4g} in {unit} {step}, so the model has "
        "overfitted. Set `early_stopping` on val_loss, or train for less long."
    )
    return [Notice(code="overfitted", detail=detail)]

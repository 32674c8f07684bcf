"""`fityard train --baseline`: a job's gate, made to compare with a model that came as a file."""

from typing import TYPE_CHECKING, Any

from fityard.cli.phrases import BASELINE, baseline_name

if TYPE_CHECKING:
    from fityard.schemas.models import ModelInfo


def compared_with(model: "ModelInfo", fields: dict[str, Any]) -> dict[str, Any]:
    """Return a job's `fields` with the model's id in place of the name that stands for it.

    No alias is moved for this, since the service may be a shared one. A gate without a comparison
    gains one on each held-out metric that it bounds, or else on the task's main metric.
    """
    gate = {metric: dict(rule) for metric, rule in fields.get("gate", {}).items()}
    name = baseline_name(gate)
    metrics = [metric for metric, rule in gate.items() if rule.get("no_worse_than") == name]
    metrics = metrics or [m for m in gate if m.startswith("val_") and not m.endswith("_std")]
    for metric in metrics or [_main_metric(model)]:
        gate.setdefault(metric, {})["no_worse_than"] = model.id
    start = {"init": model.id} if fields.get("init") in (name, BASELINE) else {}
    return fields | {"gate": gate} | start


def _main_metric(model: "ModelInfo") -> str:
    """The parameters tell the task of a model that has no held-out metrics."""
    if model.algorithm == "lda":
        return "val_perplexity"
    has_classes = (
        "val_accuracy" in model.metrics
        or model.algorithm == "ipm_pa"
        or model.params.get("task") == "classification"
        or model.params.get("family") in ("binomial", "multinomial")
    )
    return "val_auc" if has_classes else "val_mse"

"""Drawing the metrics in a job's history as an SVG figure."""

import io
import math
from itertools import groupby
from threading import Lock

from fityard.errors import BadInput, Conflict, quoted, suggestion
from fityard.schemas.base import Metrics
from fityard.schemas.jobs import Job

AXES = ("step", "elapsed")
LOGARITHMIC = {"duality_gap", "primal_residual", "dual_residual", "alpha", "lam"}
TRAINING_COLOUR, HELD_OUT_COLOUR = "#2563eb", "#ea580c"
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "fityard", "text.parse_math": False}
_drawing = Lock()  # matplotlib's settings are global


def _family(metric: str) -> str:
    return metric.removeprefix("val_")


def chosen_metrics(job: Job, history: list[Metrics], asked: str | None) -> list[str]:
    """Return the metrics to draw: those `asked` for with commas, or all in the history."""
    if job.kind != "train":
        detail = f"{job.id} predicts, and has no curves. GET /jobs/{job.id}/output gives its rows."
        raise Conflict("no_history", detail)
    reported = list(dict.fromkeys(name for entry in history for name in entry if name not in AXES))
    if asked is None:
        return reported
    names = list(dict.fromkeys(name.strip() for name in asked.split(",")))
    for name in names:
        # A job that is still running may yet report it.
        if name not in reported and job.finished:
            raise BadInput(
                "unknown_metric",
                f"query.metrics: The history has no {quoted(name)}. {suggestion(name, reported)}",
            )
    return [name for name in names if name in reported]


def plot_svg(job: Job, history: list[Metrics], metrics: list[str]) -> bytes:
    """Draw a panel for each metric, in which its training and held-out curves share the axes."""
    import matplotlib  # half a second, which start-up should not pay
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    order = [_family(name) for name in metrics]
    by_family = groupby(sorted(metrics, key=lambda name: order.index(_family(name))), _family)
    panels = {family: list(names) for family, names in by_family} or {"no steps yet": []}
    columns = 1 if len(panels) == 1 else 2
    rows = math.ceil(len(panels) / columns)
    buffer = io.BytesIO()
    with _drawing, matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(4.8 * columns, 0.4 + 2.7 * rows), layout="constrained")
        title = "".join(c for c in job.name or job.id if c.isprintable())
        figure.suptitle(f"{title[:60]} ({job.algorithm})")
        for position, (family, names) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, position)
            values: list[float] = []
            for name in names:
                points = {e["step"]: v for e in history if (v := e.get(name)) is not None}
                colour = TRAINING_COLOUR if name == family else HELD_OUT_COLOUR
                marker = "o" if len(points) <= 30 else None
                axes.plot(
                    *zip(*points.items(), strict=True),
                    label=name,
                    color=colour,
                    marker=marker,
                    ms=3,
                )
                values += points.values()
            if family in LOGARITHMIC and values and min(values) > 0:
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter("{x:g}")
                axes.yaxis.set_minor_formatter("")
            axes.set_title(family, loc="left", fontsize="medium")
            axes.set_xlabel(job.progress.unit if job.progress else "step")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
            if values:
                axes.legend(frameon=False)
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()

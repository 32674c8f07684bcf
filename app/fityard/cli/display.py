"""Text for a terminal or a log. Whatever a user wrote stays text."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from fityard.schemas.base import Metrics, Notice
    from fityard.schemas.drift import Drift
    from fityard.schemas.jobs import Job
    from fityard.schemas.sweeps import Sweep

SHOWN_TOPICS, SHOWN_WORDS, SHOWN_ROWS = 50, 8, 3


def printable(text: str) -> str:
    """Escape what could steer a terminal, or start a line that a CI runner obeys."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def shown(value: object) -> str:
    """Format a value for a person: local time, five digits of a float, and - for None."""
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    if isinstance(value, float):
        return f"{value:.5g}"
    return "-" if value is None else str(value)


def assignments(values: Mapping[str, object]) -> str:
    """Format values as in `loss=0.25 epoch=3`."""
    return " ".join(f"{name}={shown(value)}" for name, value in values.items())


def _print(text: str, stream: TextIO) -> None:
    """Print a line. If the reader has left, as `head` does, discard it and all later ones."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def note(text: str) -> None:
    """Print a line of progress or a warning to stderr."""
    _print(printable(text), sys.stderr)


def result(text: str) -> None:
    """Print a command's result to stdout."""
    _print(text, sys.stdout)


_warned: set[str] = set()


def warn(notices: Iterable["Notice"], say: Callable[[str], None] = note) -> None:
    """Print each warning once, although a job repeats some of its dataset's."""
    for notice in notices:
        if notice.detail not in _warned:
            _warned.add(notice.detail)
            say(f"warning: {notice.detail}")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows to stdout in aligned columns."""
    from rich.console import Console
    from rich.table import Table

    grid = Table(*header, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(printable(shown(cell)) for cell in row))
    # Never narrower than the table, or an id would be cut.
    Console(width=10_000, markup=False, emoji=False, highlight=False).print(grid)


def lacking_backend(backend: str) -> str:
    """Say why a job cannot run with --local."""
    return (
        f"The {backend} back end does not work on this machine. "
        f"`fityard worker --backends {backend}` says why."
    )


def metric_lines(metrics: "Metrics") -> list[str]:
    """Give each metric a line, the held-out ones first and with their baselines."""
    lines = []
    width = max([16, *(len(name) for name in metrics if not name.startswith("baseline_"))])
    for name in sorted(metrics, key=lambda name: not name.startswith("val_")):
        baseline = metrics.get(name.replace("val_", "baseline_")) if "val_" in name else None
        beside = "" if baseline is None else f"  (baseline {shown(baseline)})"
        if not name.startswith("baseline_"):
            lines.append(f"  {name:<{width}} {shown(metrics[name])}{beside}")
    return lines


def drift_lines(drift: Sequence["Drift"] | None) -> list[str]:
    """Give each column that has shifted a line. There are none if that cannot be told."""
    if drift is None:
        return []
    if not drift:
        return ["no column has shifted since training"]
    lines = (f"  {one.column} (PSI {one.psi:.2f}): {one.detail}" for one in drift)
    return ["shifted since training:", *lines]


def topic_table(topics: Sequence[Mapping[str, Any]]) -> str:
    """Give each of a summary's largest topics a line: its share, top words and typical rows."""
    lines = ["topic   share  words (typical rows, from 0)"]
    for topic in topics[:SHOWN_TOPICS]:
        words = " ".join(word["word"] for word in topic["words"][:SHOWN_WORDS])
        rows = ", ".join(str(one["row"]) for one in topic.get("typical_rows", [])[:SHOWN_ROWS])
        lines.append(f"{topic['topic']:>5}  {topic['share']:>6.1%}  {words} ({rows or '-'})")
    if len(topics) > SHOWN_TOPICS:
        lines.append("The model's summary has the smaller topics.")
    return "\n".join(map(printable, lines))


def state(record: "Job | Sweep") -> str:
    """Give a record's state as one word, which tells if it has succeeded but not passed."""
    if record.state == "succeeded" and record.passed is False:
        return "succeeded,not-passed"
    position = getattr(record, "queue_position", None)
    return f"{record.state},#{position}" if position else record.state


def outcome(job: "Job") -> str:
    """Summarise a job in a few lines: its state, metrics, gate checks and model, or its rows."""
    why = f"waiting for {job.waiting_for}" if job.waiting_for else job.stop_reason
    lines = [f"{job.id} {job.state}" + (f", {why}" if why else "")]
    if job.queue_position:
        lines[0] += f", number {job.queue_position} in the queue"
    if delivery := job.delivery:
        lines.append(f"webhook {delivery.state}. {delivery.last_error or ''}".rstrip())
    if job.kind == "predict":
        rows = f"{job.output.rows} rows of " if job.output else ""
        lines += [f"{rows}{job.dataset}, by the model {job.model}", *drift_lines(job.drift)]
        return "\n".join(map(printable, lines))
    if job.model and job.positive is not None:
        lines.append(f"the positive class is {job.positive}")
    lines += metric_lines(job.metrics if job.model else {})
    for check in job.gate.checks if job.gate else ():
        lines.append(f"{'pass' if check.passed else 'FAIL'}: {check.detail}")
    if job.model:
        lines.append(f"model {job.model}" + (f", now {job.promote}" if job.promoted else ""))
    return "\n".join(map(printable, lines))

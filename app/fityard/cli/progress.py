"""Progress, on stderr: bars and a table on a terminal, plain lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from fityard.cli.display import assignments, note, printable, shown
from fityard.client.leaderboard import progress_line
from fityard.schemas.jobs import HistoryEntry, Job
from fityard.schemas.sweeps import Sweep


class Lines:
    """Reports progress as plain lines, which suit a log."""

    def __init__(self) -> None:
        self._said = ""  # the last status, which is not repeated
        self._tenths = 0  # of the upload
        self._row_tenths = 0  # of a predict job
        self._unshown: list[HistoryEntry] = []

    def sending(self, sent: int, size: int) -> None:
        """Report that `sent` of an upload's `size` bytes have gone."""
        tenths = 10 * sent // max(size, 1)
        if size > 100e6 and tenths != self._tenths:
            note(f"sent {sent / 1e6:.0f} of {size / 1e6:.0f} MB")
        self._tenths = tenths

    def say(self, text: str) -> None:
        """Print a line among the reports."""
        note(text)

    def training(self, job: Job, steps: list[HistoryEntry]) -> None:
        """Report the job's state, and the `steps` that are new since the last call."""
        status = f"{job.id} waits for {job.waiting_for}" if job.waiting_for else ""
        if job.state == "running" and job.attempt > 1:
            status = f"{job.id} was cut off, and goes on in attempt {job.attempt}"
        if status not in ("", self._said):
            self.say(status)
        self._said = status
        self._unshown += steps  # they were read after the job, which may not name their unit yet
        if self._unshown and job.progress:
            self._rows(job.progress.unit, self._unshown)
            self._unshown = []

    def predicting(self, job: Job) -> None:
        """Report a predict job's state, and each tenth of its rows."""
        self.training(job, [])
        if (progress := job.progress) and not job.finished:
            tenths = 10 * progress.done // max(progress.total, 1)
            if tenths != self._row_tenths:
                note(f"predicted {progress.done} of {progress.total} rows")
            self._row_tenths = tenths

    def sweeping(self, sweep: Sweep) -> None:
        """Report a sweep's trials and its leader, if they have changed."""
        if (status := progress_line(sweep)) != self._said and not sweep.finished:
            self.say(status)
        self._said = status

    def _rows(self, unit: str, steps: list[HistoryEntry]) -> None:
        for entry in steps:
            if entry.model_extra:
                note(f"{unit} {entry.step}: {assignments(entry.model_extra)}")


class Bars(Lines):
    """Reports progress on a terminal, as a live bar below a table of metrics."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        super().__init__()
        self.live = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True, markup=False, emoji=False, highlight=False),
            transient=True,
            redirect_stdout=False,
        )
        self._bar = self.live.add_task("checking the file", total=None)
        self._columns: list[str] = []

    def sending(self, sent: int, size: int) -> None:
        text = "uploading" if sent < size else "reading"
        self.live.update(self._bar, description=text, completed=sent, total=size)

    def say(self, text: str) -> None:
        self.live.console.print(printable(text), soft_wrap=True)

    def training(self, job: Job, steps: list[HistoryEntry]) -> None:
        super().training(job, steps)
        self._leave_upload(job.state)
        if job.progress and job.state == "running":
            done, total = job.progress.done, job.progress.total
            text = f"{job.progress.unit} {done}/{total}"
            self.live.update(self._bar, description=text, completed=done, total=total)
        else:
            self.live.update(self._bar, description=job.state)

    def predicting(self, job: Job) -> None:
        self.training(job, [])

    def sweeping(self, sweep: Sweep) -> None:
        self._leave_upload(sweep.state)
        done, total = sweep.trials.ended, sweep.max_trials
        self.live.update(self._bar, description=progress_line(sweep), completed=done, total=total)

    def _leave_upload(self, state: str) -> None:
        if self.live.tasks[0].description in ("checking the file", "uploading", "reading"):
            self.live.remove_task(self._bar)  # or the rate of bytes would give the time left
            self._bar = self.live.add_task(state, total=None)

    def _rows(self, unit: str, steps: list[HistoryEntry]) -> None:
        from rich.text import Text

        def line(first: object, cells: list[str], style: str = "") -> Text:
            columns = zip(cells, self._columns, strict=True)
            padded = (cell.rjust(max(len(name), 9)) for cell, name in columns)
            return Text("  ".join([f"{first:>6}", *padded]), style)

        lines = []
        for entry in steps:
            metrics = entry.model_extra or {}
            if fresh := [name for name in metrics if name not in self._columns]:
                self._columns += fresh
                lines.append(line(unit, self._columns, "bold"))
            if metrics:
                lines.append(line(entry.step, [shown(metrics.get(n)) for n in self._columns]))
        if lines:
            self.live.console.print(*lines, sep="\n", soft_wrap=True)


@contextmanager
def reporter() -> Iterator[Lines]:
    """Yield the kind of report that suits stderr."""
    if not sys.stderr.isatty():
        yield Lines()
        return
    bars = Bars()
    with bars.live:
        yield bars

"""The steps of `fityard predict --job`: submit the job, follow it, and download its rows."""

import sys
from pathlib import Path
from typing import Any

from fityard.cli import display
from fityard.cli.interrupts import interrupt_on_stop_signals
from fityard.cli.outputs import STDOUT, table_format
from fityard.cli.progress import reporter
from fityard.cli.remote import BAD_CALL, INTERRUPTED, connected, fail, source_of
from fityard.client import Client, NotPassed, Unreachable
from fityard.schemas.jobs import Job, OutputFormat


def run(
    model: str,
    file: str,
    arguments: dict[str, Any],
    output: Path,
    timeout: float | None,
    as_json: bool,
    url: str | None,
) -> None:
    """Run the job, and save its rows. With `as_json`, stdout gets the job and not the rows."""
    _format_of(output)  # before a long job, as is the next
    if not output.parent.is_dir():
        fail(f"Cannot write {output}: its folder does not exist. Name another file.", BAD_CALL)
    interrupt_on_stop_signals()
    try:
        with connected(url) as client:
            job = _followed(client, model, file, arguments, timeout)
            try:
                job = client.conclude(job)
            except NotPassed as error:
                job = error.job or job
                raise
            finally:
                display.warn(job.warnings)
                for line in display.outcome(job).splitlines():
                    display.note(line)
                if as_json:
                    display.result(job.model_dump_json())
            if output != STDOUT or not as_json:
                save_output(client, job.id, output)
    except KeyboardInterrupt as interrupt:
        fail(f"Interrupted. {interrupt}".strip(), INTERRUPTED)


def _followed(
    client: Client, model: str, file: str, arguments: dict[str, Any], timeout: float | None
) -> Job:
    """Submit the job and follow it until it ends or `timeout`. An interrupt cancels it."""
    with reporter() as report:
        job = client.submit_predictions(
            model, source_of(file), progress=report.sending, **arguments
        )
        try:
            report.say(f"{job.id} predicts for {job.dataset} with {job.model}")
            for latest, _ in client.watch(job, timeout):
                report.predicting(latest)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(client.abandon(job)) from None
        except Unreachable:
            report.say(f"{job.id} is not cancelled, and goes on when the service is back.")
            raise
    return latest


def save_output(client: Client, job: str, output: Path) -> None:
    """Stream a predict job's rows to the file `output`, or to stdout if it is `-`."""
    if output == STDOUT:
        client.download_output(job, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    else:
        client.download_output(job, output, _format_of(output))
        display.note(f"wrote {output}")


def _format_of(output: Path) -> OutputFormat:
    format = table_format(output)
    if format == "json":
        fail(f"{output}: A job's output is CSV or Parquet. Name such a file.", BAD_CALL)
    return format

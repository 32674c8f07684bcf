"""Commands that use a model: predict and evaluate."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import fityard
from fityard.cli import display, phrases
from fityard.cli.outputs import STDOUT, save, table_format
from fityard.cli.remote import (
    BAD_CALL,
    AsJson,
    Url,
    connected,
    fail,
    reported,
    source_of,
    with_read_flags,
)

commands = typer.Typer()
Model = Annotated[str, Argument(help="A model's id, an alias, or an npz export to use here.")]


def _for_a_job(text: str, metavar: str | None = None) -> Any:
    return Option(help=f"With --job: {text}", metavar=metavar)


@commands.command()
@with_read_flags
def predict(
    model: Model,
    file: Annotated[str, Argument(help="A path, a dataset's id, or - for stdin.")],
    *,
    output: Annotated[
        Path, Option("--output", "-o", help="A .csv, .json or .parquet file; - is stdout.")
    ] = STDOUT,
    keep: Annotated[
        list[str] | None, Option(metavar="COL,...", help="Input columns to copy, as written.")
    ] = None,
    explain: Annotated[
        str | None, Option(metavar="N|all", help="Add each row's largest effects by column.")
    ] = None,
    job: Annotated[
        bool, Option("--job", help="Predict on a worker, which stores the file and the output.")
    ] = False,
    name: Annotated[str | None, _for_a_job("its name.")] = None,
    label: Annotated[list[str] | None, _for_a_job("a label for it.", "K=V")] = None,
    timeout: Annotated[float | None, _for_a_job("cancel it after these seconds.")] = None,
    queue_timeout: Annotated[float | None, _for_a_job("fail unless it starts in time.")] = None,
    priority: Annotated[int | None, _for_a_job("of your queued jobs, the highest is next.")] = None,
    notify: Annotated[str | None, _for_a_job("a webhook that is told of its end.", "URL")] = None,
    idempotency_key: Annotated[str | None, _for_a_job("the same key gives the same job.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    options: dict[str, Any],
) -> None:
    """Predict for each row of a file, as CSV or in the format that the output's name gives."""
    extras: dict[str, Any] = {
        "keep": phrases.columns(keep, "--keep"),
        "explain": int(explain) if explain and explain.isdecimal() else explain,
    }
    fields = {
        "name": name,
        "labels": phrases.pairs("--label", label) or None,
        "queue_timeout": queue_timeout,
        "priority": priority,
        "notify": notify,
        "idempotency_key": idempotency_key,
    }
    if job and _is_a_file(model):
        fail(f"{model} is a file, and --job needs a stored model. Import it first.", BAD_CALL)
    if job:
        from fityard.cli.predict_job import run

        run(model, file, extras | fields | {"options": options}, output, timeout, as_json, url)
        return
    if any(value is not None for value in (timeout, *fields.values())):
        raise typer.BadParameter("The flags of a job need --job.")
    format = "json" if as_json else table_format(output)
    with _using(model, url) as (predictor, named):
        if format == "json":
            answer = predictor.predict(*named, source_of(file), **extras, **options)
            content = answer.model_dump_json(exclude_none=True).encode() + b"\n"
        elif format == "csv":
            answer = predictor.predict_csv(*named, source_of(file), **extras, **options)
            content = answer.encode()
        else:
            answer = predictor.predict_parquet(*named, source_of(file), **extras, **options)
            content = answer
        display.warn(answer.warnings)
        save(content, output)


@commands.command()
@with_read_flags
def evaluate(
    model: Model,
    file: Annotated[str, Argument(help="Labelled rows: a path, a dataset's id, or - for stdin.")],
    *,
    as_json: AsJson = False,
    url: Url = None,
    options: dict[str, Any],
) -> None:
    """Score a model on a file that has the target, and show the columns that have shifted."""
    with _using(model, url) as (predictor, named):
        result = predictor.evaluate(*named, source_of(file), **options)
        display.warn(result.warnings)
        lines = [f"{result.rows} rows", *display.metric_lines(result.metrics)]
        lines += map(display.printable, display.drift_lines(result.drift))
        display.result(result.model_dump_json() if as_json else "\n".join(lines))


@contextmanager
def _using(model: str, url: str | None) -> Iterator[tuple[Any, list[str]]]:
    """Yield what predicts with a model, and the arguments that its methods take before the rows."""
    if not _is_a_file(model):
        if model.endswith(".npz"):
            display.note(f"warning: There is no file {model} here, so it is taken for an alias.")
        with connected(url) as client:
            yield client, [model]
        return
    with reported():
        yield fityard.load(model), []


def _is_a_file(model: str) -> bool:
    """A file wins over an alias of its name. A name with a slash can only be a path."""
    # Path.is_file would raise for a name that is too long.
    return "/" in model or os.path.isfile(model)  # noqa: PTH113

"""Commands that use a model: predict and evaluate."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fityard.cli import display
from fityard.cli.outputs import STDOUT, export_format, save
from fityard.cli.remote import AsJson, Url, connected, source_of, with_read_flags

commands = typer.Typer()
Model = Annotated[str, Argument(help="A model's id, or an alias.")]


@commands.command()
@with_read_flags
def predict(
    model: Model,
    file: Annotated[str, Argument(help="A path, a dataset's id, or - for stdin.")],
    *,
    output: Annotated[Path, Option("--output", "-o", help="- is stdout.")] = STDOUT,
    as_json: AsJson = False,
    url: Url = None,
    options: dict[str, Any],
) -> None:
    """Predict for each row of a file, as CSV, or as JSON if the output's name says so."""
    with connected(url) as client:
        if as_json or export_format(output) == "json":
            result = client.predict(model, source_of(file), **options)
            text, warnings = result.model_dump_json(exclude_none=True) + "\n", result.warnings
        else:
            text = client.predict_csv(model, source_of(file), **options)
            warnings = text.warnings
        display.warn(warnings)
        save(text.encode(), output)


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
    """Score a model on a file that has the target."""
    with connected(url) as client:
        result = client.evaluate(model, source_of(file), **options)
        display.warn(result.warnings)
        lines = [f"{result.rows} rows", *display.metric_lines(result.metrics)]
        display.result(result.model_dump_json() if as_json else "\n".join(lines))

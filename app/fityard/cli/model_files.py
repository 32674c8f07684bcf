"""Commands that move a model between a service and a file."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fityard.cli.outputs import ExportFormat, export_format, save
from fityard.cli.remote import Url, connected

commands = typer.Typer()
Model = Annotated[str, Argument(help="A model's id, or an alias.")]


@commands.command()
def export(
    model: Model,
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default MODEL.FORMAT; - is stdout.")
    ] = None,
    format: Annotated[ExportFormat | None, Option(help="By default the output's, or npz.")] = None,
    url: Url = None,
) -> None:
    """Save a model's arrays and feature encoding."""
    output = output or Path(f"{model}.{format or 'npz'}")
    with connected(url) as client:
        save(client.export(model, format or export_format(output)), output)

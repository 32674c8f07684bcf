"""Commands that move a model between a service and a file."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fityard.cli import display
from fityard.cli.outputs import ExportFormat, export_format, save
from fityard.cli.remote import AsJson, Url, connected, source_of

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


@commands.command("import")
def import_model(
    file: Annotated[str, Argument(help="An npz export, or - for stdin.")],
    alias: Annotated[str | None, Option(help="Move this alias to the model.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Store an exported model in the service, and print its id."""
    with connected(url) as client:
        model = client.import_model(source_of(file))
        display.result(model.model_dump_json() if as_json else model.id)
        if alias is not None:
            display.warn(client.set_alias(alias, model).warnings)

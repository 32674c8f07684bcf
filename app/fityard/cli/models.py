"""Commands that use a model: predict and export."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from fityard.cli.display import note
from fityard.cli.remote import AsJson, Url, connected, source_of, with_read_flags

commands = typer.Typer()
Model = Annotated[str, Argument(help="A model's id, or an alias.")]


def _write(content: bytes, output: Path | None) -> None:
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        output.write_bytes(content)
        note(f"wrote {output}")


@commands.command()
@with_read_flags
def predict(
    model: Model,
    file: Annotated[str, Argument(help="A path, a dataset's id, or - for stdin.")],
    *,
    output: Annotated[Path | None, Option("--output", "-o", help="By default stdout.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    options: dict[str, Any],
) -> None:
    """Predict for each row of a file, as CSV."""
    with connected(url) as client:
        if as_json:
            result = client.predict(model, source_of(file), **options)
            text = result.model_dump_json(exclude_none=True) + "\n"
        else:
            text = client.predict_csv(model, source_of(file), **options)
        _write(text.encode(), output)


@commands.command()
def export(
    model: Model,
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default MODEL.FORMAT; - is stdout.")
    ] = None,
    format: Annotated[
        Literal["npz", "json", "dot"] | None, Option(help="By default the output's, or npz.")
    ] = None,
    url: Url = None,
) -> None:
    """Save a model's arrays and feature encoding."""
    if format is None:
        suffix = output.suffix.lower() if output else ""
        format = "json" if suffix == ".json" else "dot" if suffix == ".dot" else "npz"
    with connected(url) as client:
        _write(client.export(model, format), output or Path(f"{model}.{format}"))

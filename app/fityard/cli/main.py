"""The `fityard` command. Each command imports what it needs, so that --help stays quick."""

import sys
from typing import Annotated

import typer

from fityard import __version__
from fityard.cli import backups, jobs, model_files, models, records, roles, train
from fityard.cli.remote import BAD_CALL
from fityard.distribution import NeedsFullPackage, may_need_full_package
from fityard.errors import CannotStart

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in (train, models, model_files, jobs, records, roles, backups):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fityard {__version__}")
        raise typer.Exit


@app.callback()
def fityard(
    version: Annotated[bool, typer.Option("--version", callback=_show_version)] = False,
) -> None:
    """A self-hosted REST service that trains models.

    Exit status: 0 passed; 1 a failed job, a failed gate or a timeout; 2 a bad call, input or
    token; 3 no service, or a busy one.
    """


def main() -> None:
    """Run the command that `sys.argv` names."""
    try:
        with may_need_full_package("This command"):
            app(prog_name="fityard")
    except (CannotStart, NeedsFullPackage) as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_CALL)

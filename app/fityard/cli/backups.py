"""`fityard backup` and `fityard restore`. They run where the data folder is."""

import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from fityard.cli.display import note
from fityard.cli.outputs import STDOUT
from fityard.cli.roles import DataDir, settings_for

commands = typer.Typer()


def _report(
    done: str, counts: Counter[str], lost: list[str], say: Callable[[str], None] = print
) -> None:
    say(f"{done}: {', '.join(f'{kind} {n}' for kind, n in counts.items()) or 'it is empty'}")
    for reason in lost:
        note(f"Left out: {reason}")
    if lost:
        raise typer.Exit(1)


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A zip file, or - for stdout.")],
    data_dir: DataDir = None,
) -> None:
    """Save all datasets, jobs, models, aliases and keys to one file. The service may be running."""
    from fityard.local.stores import opened_store
    from fityard.maintenance.backup import back_up

    with opened_store(settings_for("backup", data_dir), must_exist=True) as store:
        if file == STDOUT:
            _report("Saved", *back_up(store, sys.stdout.buffer), say=note)
        else:
            _report(f"Saved {file}", *back_up(store, file))


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], data_dir: DataDir = None
) -> None:
    """Put a backup into an empty install."""
    from fityard.local.stores import opened_store
    from fityard.maintenance.restore import restore

    with opened_store(settings_for("restore", data_dir), must_exist=False) as store:
        _report(f"Restored {file}", *restore(store, file))

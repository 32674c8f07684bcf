"""`fityard backup` and `fityard restore`. They run where the data folder is."""

from collections import Counter
from pathlib import Path

import typer

from fityard.cli.roles import DataDir, settings_for

commands = typer.Typer()


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{kind} {count}" for kind, count in counts.items()) or "nothing is stored"


@commands.command()
def backup(file: Path, data_dir: DataDir = None) -> None:
    """Save all datasets, jobs, models and aliases to one file. The service may be running."""
    from fityard.local.stores import opened_store
    from fityard.store.backup import back_up

    with opened_store(settings_for("backup", data_dir), must_exist=True) as store:
        print(f"Saved {file}: {_tally(back_up(store, file))}")


@commands.command()
def restore(file: Path, data_dir: DataDir = None) -> None:
    """Put a backup into an empty install."""
    from fityard.local.stores import opened_store
    from fityard.store.restore import restore

    with opened_store(settings_for("restore", data_dir), must_exist=False) as store:
        print(f"Restored {file}: {_tally(restore(store, file))}")

"""What the commands on records share: their flags, a table of records, and deleting some."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated, Any

from typer import Argument, Option

from fityard.cli import display

LIMIT = 50
Limit = Annotated[int, Option(min=1, help="The most to list, newest first.")]
Labels = Annotated[list[str] | None, Option(metavar="K=V")]
Owner = Annotated[str | None, Option(help="A key's name, or admin.")]
Ids = Annotated[list[str], Argument(metavar="ID...")]


def show_list(
    items: Iterable[Any], limit: int, as_json: bool, columns: str, metric: str = ""
) -> None:
    """Print up to `limit` records, as JSON or as a table of `columns`.

    The column `metrics` shows a record's `metric` if it has that, and otherwise its headline.
    """
    from pydantic_core import to_json

    from fityard.evaluation.metrics import HEADLINES

    def cell(item: Any, column: str) -> object:
        if column == "warnings":
            return ",".join(warning.code for warning in item.warnings)
        if column == "aliases":
            return ",".join(item.aliases) or None
        if column == "state":
            return display.state(item)
        if column == "rows" and hasattr(item, "output"):
            return item.output and item.output.rows
        if column == "trials":
            return f"{item.trials.ended}/{item.max_trials}"
        if column == "best":
            return (
                display.assignments({item.metric: item.leaderboard[0].value}) if item.best else None
            )
        if column != "metrics":
            return getattr(item, column)
        name = next((name for name in (metric, *HEADLINES) if name in item.metrics), None)
        return name and display.assignments({name: item.metrics[name]})

    found, names = list(islice(items, limit + 1)), columns.split()
    if as_json:
        print(to_json(found[:limit]).decode())
    else:
        display.table(names, ([cell(item, name) for name in names] for item in found[:limit]))
    if len(found) > limit:
        display.note(f"There are more than these {limit}. Raise --limit to see them.")


def delete_each(delete: Callable[[str], None], names: list[str]) -> None:
    """Delete records one by one, and say so."""
    for name in names:
        delete(name)
        display.note(f"deleted {name}")

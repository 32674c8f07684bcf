"""Commands that list and change what a service holds: jobs, sweeps, datasets, models, aliases."""

import json
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fityard.cli import display, phrases
from fityard.cli.outputs import STDOUT
from fityard.cli.remote import (
    BAD_CALL,
    AsJson,
    FromUrl,
    Url,
    connected,
    fail,
    require_one_source,
    source_of,
    with_read_flags,
)
from fityard.cli.sweeping import show_sweep

commands = typer.Typer()
datasets, models, aliases = typer.Typer(), typer.Typer(), typer.Typer()
commands.add_typer(datasets, name="datasets")
commands.add_typer(models, name="models")
commands.add_typer(aliases, name="aliases")
LIMIT = 50
Limit = Annotated[int, Option(min=1, help="The most to list, newest first.")]
Ids = Annotated[list[str], Argument(metavar="ID...")]


def _list(items: Iterable[Any], limit: int, as_json: bool, columns: str) -> None:
    from pydantic_core import to_json

    from fityard.evaluation.metrics import HEADLINES

    def cell(item: Any, column: str) -> object:
        if column == "warnings":
            return ",".join(warning.code for warning in item.warnings)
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
        name = next((name for name in HEADLINES if name in item.metrics), None)
        return name and display.assignments({name: item.metrics[name]})

    found, names = list(islice(items, limit + 1)), columns.split()
    if as_json:
        print(to_json(found[:limit]).decode())
    else:
        display.table(names, ([cell(item, name) for name in names] for item in found[:limit]))
    if len(found) > limit:
        display.note(f"There are more than these {limit}. Raise --limit to see them.")


def _delete(delete: Callable[[str], None], names: list[str]) -> None:
    for name in names:
        delete(name)
        display.note(f"deleted {name}")


@commands.command()
def jobs(
    words: Annotated[
        list[str] | None, Argument(metavar="[ID | list | output ID | delete ID...]")
    ] = None,
    kind: Annotated[str | None, Option(help="train, which is the default, or predict.")] = None,
    state: Annotated[
        str | None, Option(help="queued, running, succeeded, failed, cancelled.")
    ] = None,
    algorithm: str | None = None,
    label: Annotated[list[str] | None, Option(metavar="K=V")] = None,
    sweep: Annotated[str | None, Option(help="Only its trials and final job.")] = None,
    limit: Limit = LIMIT,
    output: Annotated[
        Path, Option("--output", "-o", help="For `output`: a .csv or .parquet file; - is stdout.")
    ] = STDOUT,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the jobs, show one, download a predict job's rows, or delete some."""
    if output != STDOUT and (words or [""])[0] != "output":
        raise typer.BadParameter("It goes with `jobs output ID`.", param_hint="--output")
    with connected(url) as client:
        match words or ["list"]:
            case ["list"]:
                found = client.jobs(state, algorithm, phrases.pairs("--label", label), kind, sweep)  # type: ignore[arg-type]
                result = "dataset rows" if kind == "predict" else "metrics"
                _list(found, limit, as_json, f"id state algorithm {result} model created_at name")
            case ["output", id]:
                from fityard.cli.predict_job import save_output

                save_output(client, id, output)
            case ["delete", *ids] if ids:
                _delete(client.delete_job, ids)
            case [id] if as_json:
                print(client.job(id).model_dump_json())
            case [id] if id not in ("delete", "output"):
                print(display.outcome(job := client.job(id)))
                display.warn([*job.warnings, *filter(None, [job.error])])
            case _:
                raise typer.BadParameter(
                    "Give one job's id, `output` and one, or `delete` and some."
                )


@commands.command()
def sweeps(
    words: Annotated[list[str] | None, Argument(metavar="[ID | list | delete ID...]")] = None,
    state: Annotated[
        str | None, Option(help="queued, running, succeeded, failed, cancelled.")
    ] = None,
    algorithm: str | None = None,
    label: Annotated[list[str] | None, Option(metavar="K=V")] = None,
    limit: Limit = LIMIT,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the sweeps, show one with its best trials, or delete some."""
    with connected(url) as client:
        match words or ["list"]:
            case ["list"]:
                found = client.sweeps(state, algorithm, phrases.pairs("--label", label))  # type: ignore[arg-type]
                _list(found, limit, as_json, "id state algorithm trials best model created_at name")
            case ["delete", *ids] if ids:
                _delete(client.delete_sweep, ids)
            case [id] if id != "delete":
                show_sweep(sweep := client.sweep(id), as_json)
                display.warn(filter(None, [sweep.error]))
            case _:
                raise typer.BadParameter("Give one sweep's id, or `delete` and some.")


@commands.command()
def cancel(ids: Ids, url: Url = None) -> None:
    """Cancel jobs or sweeps. A finished one stays as it is."""
    with connected(url) as client:
        for id in ids:
            print(
                id, (client.cancel_sweep(id) if id.startswith("swp_") else client.cancel(id)).state
            )


def _lister(group: typer.Typer, kind: str, columns: str) -> None:
    """A group lists its records when it is called alone, and with `list`."""

    def list_records(
        context: typer.Context, limit: Limit = LIMIT, as_json: AsJson = False, url: Url = None
    ) -> None:
        if context.invoked_subcommand is None:
            with connected(url) as client:
                # Only the JSON shows a dataset's own columns, which may take megabytes.
                options = {"columns": as_json} if kind == "datasets" else {}
                _list(getattr(client, kind)(**options), limit, as_json, columns)
        elif url or as_json or limit != LIMIT:
            raise typer.BadParameter(f"Put the flags after `{context.invoked_subcommand}`.")

    group.callback(invoke_without_command=True, help=f"List or change the {kind}.")(list_records)
    group.command("list", help=f"List the {kind}.")(list_records)


_lister(datasets, "datasets", "id format rows features created_at name")
_lister(models, "models", "id algorithm metrics job bytes created_at")
_lister(aliases, "aliases", "name model updated_at")


@datasets.command()
@with_read_flags
def upload(
    file: Annotated[str | None, Argument(help="A path, or - for stdin.")] = None,
    *,
    from_url: FromUrl = None,
    vocabulary: Annotated[Path | None, Option(help="The words of a corpus's ids.")] = None,
    as_json: AsJson = False,
    url: Url = None,
    options: dict[str, Any],
) -> None:
    """Upload a file unless the service has it, and print its dataset's id."""
    from fityard.cli.progress import reporter

    require_one_source(file, from_url)
    with connected(url) as client:
        with reporter() as report:
            options |= {"vocabulary": vocabulary, "progress": report.sending, "url": from_url}
            dataset = client.upload(source_of(file), **options)
        display.warn(dataset.warnings)
        print(dataset.model_dump_json() if as_json else dataset.id)


@datasets.command()
@with_read_flags
def reread(
    id: str,
    *,
    reset: Annotated[bool, Option("--reset", help="Forget the options that it was given.")] = False,
    as_json: AsJson = False,
    url: Url = None,
    options: dict[str, Any],
) -> None:
    """Read a dataset's file again with other options, and print the new dataset's id."""
    with connected(url) as client:
        dataset = client.reread(id, reset=reset, **options)
        display.warn(dataset.warnings)
        print(dataset.model_dump_json() if as_json else dataset.id)


@datasets.command()
def show(id: str, url: Url = None) -> None:
    """Describe a dataset, as JSON."""
    with connected(url) as client:
        print(client.dataset(id).model_dump_json(indent=2))


@datasets.command("delete")
def delete_datasets(ids: Ids, url: Url = None) -> None:
    """Delete datasets. Their models stay."""
    with connected(url) as client:
        _delete(client.delete_dataset, ids)


@models.command("show")
def show_model(model: str, url: Url = None) -> None:
    """Describe a model, as JSON."""
    with connected(url) as client:
        print(client.model(model).model_dump_json(indent=2))


@models.command()
def importance(model: str, as_json: AsJson = False, url: Url = None) -> None:
    """List the columns by how far the held-out R² falls once each is shuffled."""
    with connected(url) as client:
        info = client.model(model)
    if (columns := info.summary.get("importance")) is None:
        detail = (
            f"{info.id} has no importance. That needs a target and held-out rows, and release 0.2 "
            "did not measure it. Train again with those."
        )
        fail(detail, BAD_CALL)
    if as_json:
        display.result(json.dumps(columns))
    else:
        display.table(["column", "importance"], ((c["column"], c["importance"]) for c in columns))


@models.command("delete")
def delete_models(ids: Ids, url: Url = None) -> None:
    """Delete models that have no alias."""
    with connected(url) as client:
        _delete(client.delete_model, ids)


@aliases.command("set")
def set_alias(name: str, model: str, url: Url = None) -> None:
    """Make or move an alias."""
    with connected(url) as client:
        alias = client.set_alias(name, model)
        display.warn(alias.warnings)
        print(alias.name, alias.model)


@aliases.command()
def history(name: str, limit: Limit = LIMIT, as_json: AsJson = False, url: Url = None) -> None:
    """List an alias's moves, each with its model's score."""
    with connected(url) as client:
        columns = "number kind model metrics at by warnings"
        _list(client.alias_history(name), limit, as_json, columns)


@aliases.command()
def rollback(
    name: str,
    idempotency_key: Annotated[
        str | None, Option(help="The same key does not go back again.")
    ] = None,
    url: Url = None,
) -> None:
    """Move an alias back to the model before."""
    with connected(url) as client:
        alias = client.rollback(name, idempotency_key)
        print(alias.name, alias.model)


@aliases.command("delete")
def delete_aliases(names: list[str], url: Url = None) -> None:
    """Delete aliases and their histories. Their models stay."""
    with connected(url) as client:
        _delete(client.delete_alias, names)

"""Commands that list and change what a service holds: datasets, models, aliases and keys."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fityard.cli import display, phrases
from fityard.cli.listing import LIMIT, Ids, Labels, Limit, Owner, delete_each, show_list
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

commands = typer.Typer()
datasets, models, aliases, keys = (typer.Typer() for _ in range(4))
commands.add_typer(datasets, name="datasets")
commands.add_typer(models, name="models")
commands.add_typer(aliases, name="aliases")
commands.add_typer(keys, name="keys")


def _lister(group: typer.Typer, kind: str, columns: str) -> None:
    """A group lists its records when it is called alone, and with `list`."""

    def list_records(
        context: typer.Context, limit: Limit = LIMIT, as_json: AsJson = False, url: Url = None
    ) -> None:
        if context.invoked_subcommand is None:
            with connected(url) as client:
                # Only the JSON shows a dataset's own columns, which may take megabytes.
                options = {"columns": as_json} if kind == "datasets" else {}
                show_list(getattr(client, kind)(**options), limit, as_json, columns)
        elif url or as_json or limit != LIMIT:
            raise typer.BadParameter(f"Put the flags after `{context.invoked_subcommand}`.")

    group.callback(invoke_without_command=True, help=f"List or change the {kind}.")(list_records)
    group.command("list", help=f"List the {kind}.")(list_records)


_lister(datasets, "datasets", "id format rows features created_at owner name")
_lister(keys, "keys", "name role max_running created_at owner")
_lister(aliases, "aliases", "name model updated_at owner")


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
        delete_each(client.delete_dataset, ids)


@models.command("list", help="List the models.")
@models.callback(invoke_without_command=True, help="List or change the models.")
def list_models(
    context: typer.Context,
    algorithm: str | None = None,
    label: Labels = None,
    owner: Owner = None,
    aliased: Annotated[bool | None, Option("--aliased/--not-aliased")] = None,
    limit: Limit = LIMIT,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    if context.invoked_subcommand is None:
        labels = phrases.pairs("--label", label)
        with connected(url) as client:
            found = client.models(algorithm, labels, aliased=aliased, owner=owner)
            columns = "id algorithm metrics job bytes created_at owner aliases"
            show_list(found, limit, as_json, columns)
    elif any((url, as_json, limit != LIMIT, algorithm, label, owner, aliased is not None)):
        raise typer.BadParameter(f"Put the flags after `{context.invoked_subcommand}`.")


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
        delete_each(client.delete_model, ids)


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
        show_list(client.alias_history(name), limit, as_json, columns)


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
        delete_each(client.delete_alias, names)


@keys.command("create")
def create_key(
    name: str,
    role: Annotated[str, Option(help="admin, train, read or watch.")],
    max_running: Annotated[int | None, Option(help="The most of its jobs at a time.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Make a key, and print its token. That is shown only this once."""
    with connected(url) as client:
        key = client.create_key(name, role, max_running)  # type: ignore[arg-type]
        print(key.model_dump_json() if as_json else key.token)


@keys.command("delete", hidden=True)
@keys.command()
def revoke(names: list[str], url: Url = None) -> None:
    """Revoke keys. Their things stay, and their jobs go on."""
    with connected(url) as client:
        for name in names:
            client.revoke_key(name)
            display.note(f"revoked {name}")


@commands.command()
def whoami(as_json: AsJson = False, url: Url = None) -> None:
    """Print the name and the role of FITYARD_TOKEN."""
    with connected(url) as client:
        session = client.session()
        print(session.model_dump_json() if as_json else f"{session.name} {session.role}")

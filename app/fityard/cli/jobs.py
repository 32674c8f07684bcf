"""Commands that list, show, cancel and delete jobs and sweeps."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fityard.cli import display, phrases
from fityard.cli.listing import LIMIT, Labels, Limit, Owner, delete_each, show_list
from fityard.cli.outputs import STDOUT
from fityard.cli.remote import AsJson, Url, connected
from fityard.cli.sweeping import show_sweep

commands = typer.Typer()


@commands.command()
def jobs(
    words: Annotated[
        list[str] | None, Argument(metavar="[ID | list | output ID | delete ID...]")
    ] = None,
    kind: Annotated[str | None, Option(help="train, which is the default, or predict.")] = None,
    state: Annotated[
        str | None, Option(help="Some of queued,running,succeeded,failed,cancelled.")
    ] = None,
    algorithm: str | None = None,
    label: Labels = None,
    owner: Owner = None,
    sweep: Annotated[str | None, Option(help="Only its trials and final job.")] = None,
    search: Annotated[str | None, Option("--search", "-q", help="A part of the name.")] = None,
    passed: Annotated[
        bool | None, Option("--passed/--not-passed", help="Of the jobs that have ended.")
    ] = None,
    created_after: Annotated[
        str | None, Option(metavar="TIME", help="As in 2026-03-01 or 2026-03-01T12:00, in UTC.")
    ] = None,
    sort: Annotated[str | None, Option(help="As in name, or -val_auc for the highest.")] = None,
    limit: Annotated[int | None, Option(min=1, help="By default 50, and with --csv all.")] = None,
    count: Annotated[bool, Option("--count", help="Print only how many match.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Write the list as CSV.")] = False,
    fields: Annotated[str | None, Option(help="With --csv: as in id,metrics.val_auc.")] = None,
    output: Annotated[
        Path, Option("--output", "-o", help="For `output`: a .csv or .parquet file; - is stdout.")
    ] = STDOUT,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the jobs, show one, download a predict job's rows, or delete some."""
    if output != STDOUT and (words or [""])[0] != "output":
        raise typer.BadParameter("It goes with `jobs output ID`.", param_hint="--output")
    if fields and not as_csv:
        raise typer.BadParameter("It goes with --csv.", param_hint="--fields")
    filters: dict[str, Any] = {
        "kind": kind,
        "state": state,
        "algorithm": algorithm,
        "labels": phrases.pairs("--label", label),
        "owner": owner,
        "sweep": sweep,
        "q": search,
        "passed": passed,
        "created_after": created_after,
        "sort": sort,
    }
    with connected(url) as client:
        match words or ["list"]:
            case ["list"] if count:
                print(client.count_jobs(**filters))
            case ["list"] if as_csv:
                print(client.jobs_csv(fields, limit, **filters), end="")
            case ["list"]:
                result = "dataset rows" if kind == "predict" else "metrics"
                columns = f"id state algorithm {result} model created_at owner name"
                metric = (sort or "").lstrip("+-").removeprefix("metrics.")
                show_list(client.jobs(**filters), limit or LIMIT, as_json, columns, metric)
            case ["output", id]:
                from fityard.cli.predict_job import save_output

                save_output(client, id, output)
            case ["delete", *ids] if ids:
                delete_each(client.delete_job, ids)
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
    label: Labels = None,
    owner: Owner = None,
    limit: Limit = LIMIT,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List the sweeps, show one with its best trials, or delete some."""
    with connected(url) as client:
        match words or ["list"]:
            case ["list"]:
                found = client.sweeps(state, algorithm, phrases.pairs("--label", label), owner)  # type: ignore[arg-type]
                columns = "id state algorithm trials best model created_at owner name"
                show_list(found, limit, as_json, columns)
            case ["delete", *ids] if ids:
                delete_each(client.delete_sweep, ids)
            case [id] if id != "delete":
                show_sweep(sweep := client.sweep(id), as_json)
                display.warn(filter(None, [sweep.error]))
            case _:
                raise typer.BadParameter("Give one sweep's id, or `delete` and some.")


@commands.command()
def cancel(
    ids: Annotated[list[str] | None, Argument(metavar="[ID...]")] = None,
    label: Labels = None,
    owner: Owner = None,
    sweep: str | None = None,
    algorithm: str | None = None,
    url: Url = None,
) -> None:
    """Cancel jobs or sweeps, by their ids or by filters. A finished one stays as it is."""
    if bool(ids) == bool(label or owner or sweep or algorithm):
        raise typer.BadParameter("Give either ids, or filters such as --label.")
    labels = phrases.pairs("--label", label)
    with connected(url) as client:
        if not ids:
            found = client.cancel_jobs(labels=labels, owner=owner, sweep=sweep, algorithm=algorithm)
            for id in (*found.sweeps, *found.jobs):
                print(id, "cancelled")
            display.note(f"cancelled {found.cancelled} jobs and {len(found.sweeps)} sweeps")
        for id in ids or ():
            print(
                id, (client.cancel_sweep(id) if id.startswith("swp_") else client.cancel(id)).state
            )

"""`fityard train` and `fityard sweep`: their flags, turned into a job or a sweep."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fityard.cli import phrases
from fityard.cli.outputs import STDOUT
from fityard.cli.remote import AsJson, FromUrl, Url, require_one_source, with_read_flags

commands = typer.Typer()


def _text(help: str, metavar: str | None = None) -> Any:
    return Option(help=help, metavar=metavar)


@commands.command(
    "sweep", help="Tune a job's parameters, and exit with 0 only if the winner passes."
)
@commands.command()
@with_read_flags
def train(
    context: typer.Context,
    algorithm: Annotated[
        str, Argument(help="auto, gam, ipm_pa, lasso, generalized_lasso, trend_filter, lda or mlp.")
    ],
    file: Annotated[str | None, Argument(help="A path, a dataset's id, or - for stdin.")] = None,
    *,
    from_url: FromUrl = None,
    target: Annotated[
        list[str] | None, _text("The column to predict. mlp takes several.", "COL")
    ] = None,
    features: Annotated[list[str] | None, _text("The columns to use.", "A,B")] = None,
    exclude: Annotated[list[str] | None, _text("Columns not to use.", "A,B")] = None,
    encode: Annotated[
        list[str] | None, _text("As in when=days,weekday,hour or note=ngrams:2,tfidf.", "COL=HOW")
    ] = None,
    weight: Annotated[str | None, _text("How many rows each row counts as.", "COL")] = None,
    class_weight: Annotated[
        list[str] | None, _text("balanced, or a class's weight in training.", "LABEL=W")
    ] = None,
    positive: Annotated[
        str | None, _text("The class of F1, precision and recall.", "LABEL")
    ] = None,
    threshold: Annotated[str | None, _text("A probability of that class, or best_f1.")] = None,
    param: Annotated[list[str] | None, _text("As in C=0.5 or 'hidden=[32,32]'.", "K=V")] = None,
    validation: Annotated[str | None, _text("A share, a file, a dataset's id, or 0.")] = None,
    folds: Annotated[int | None, _text("Score so many fits, then train on all rows.")] = None,
    group: Annotated[str | None, _text("Its values never straddle the split.", "COL")] = None,
    time: Annotated[str | None, _text("Hold out the latest rows.", "COL")] = None,
    key: Annotated[str | None, _text("A row keeps its side as the file grows.", "COL")] = None,
    refit: Annotated[bool, Option("--refit", help="Score, then train on all rows.")] = False,
    init: Annotated[str | None, _text("Start from its weights.", "MODEL")] = None,
    vocabulary: Annotated[Path | None, _text("The words of a corpus's ids.")] = None,
    gate: Annotated[
        list[str] | None,
        _text(
            "As in 'val_accuracy>=0.84', 'val_mse<=25' or "
            "'val_mse no_worse_than prod by 2% if_missing pass'.",
            "RULE",
        ),
    ] = None,
    baseline: Annotated[
        Path | None, _text("An npz export, to be the model of the gate's no_worse_than.", "FILE")
    ] = None,
    promote: Annotated[
        str | None, _text("Move it to the model if the job passes.", "ALIAS")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save the model if the job passes: npz or json.")
    ] = None,
    timeout: Annotated[
        float | None, Option(min=0, help="Cancel the job after these seconds.")
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
    local: Annotated[bool, Option("--local", help="Run a private service for this job.")] = False,
    data_dir: Annotated[
        Path | None, _text("With --local: keep its models and aliases here.")
    ] = None,
    backend: Annotated[str | None, _text("auto, cpu, cuda or spark.")] = None,
    threads: Annotated[int | None, _text("A cap. It changes no model.")] = None,
    seed: Annotated[int | None, _text("By default 0.")] = None,
    early_stopping: Annotated[str | None, _text("Stop when it stops improving.", "METRIC")] = None,
    patience: Annotated[int | None, _text("Of early stopping; by default 3.")] = None,
    min_delta: Annotated[float | None, _text("Of early stopping; by default 0.")] = None,
    time_limit: Annotated[
        float | None, _text("Keep the model reached in these seconds. In a sweep: end the search.")
    ] = None,
    space: Annotated[
        list[str] | None, _text("In a sweep: as in C=0.001..10,log or degree=1,2.", "K=VALUES")
    ] = None,
    metric: Annotated[str | None, _text("In a sweep: what judges the trials.")] = None,
    trials: Annotated[int | None, _text("In a sweep: the most to run.")] = None,
    parallel: Annotated[int | None, _text("In a sweep: the most trials at a time.")] = None,
    prune: Annotated[
        bool | None, Option("--prune/--no-prune", help="In a sweep: stop weak trials early.")
    ] = None,
    job_time_limit: Annotated[float | None, _text("In a sweep: seconds for each job.")] = None,
    queue_timeout: Annotated[float | None, _text("Fail unless it starts in these seconds.")] = None,
    priority: Annotated[int | None, _text("Of your queued jobs, the highest is next.")] = None,
    notify: Annotated[str | None, _text("A webhook that is told of the end.", "URL")] = None,
    snapshot_every: Annotated[float | None, _text("Seconds; by default 30.")] = None,
    resume: Annotated[str | None, _text("Go on from its end. FILE may be left out.", "JOB")] = None,
    name: Annotated[str | None, _text("The job's name.")] = None,
    label: Annotated[list[str] | None, _text("A label for the job.", "K=V")] = None,
    idempotency_key: Annotated[
        str | None, _text("The same key gives the same job for a day.")
    ] = None,
    options: dict[str, Any],
) -> None:
    """Upload a file, train, and exit with 0 only if the job passes."""
    if file is None and from_url is None and resume is None:
        raise typer.BadParameter("Name the file to train on.", param_hint="FILE")
    if from_url is not None:
        require_one_source(file, from_url)
    if local and url:
        raise typer.BadParameter(
            "It uses no other service. Drop it or --url.", param_hint="--local"
        )
    if local and notify:
        message = "The service of --local ends with the job, and sends no webhook."
        raise typer.BadParameter(message, param_hint="--notify")
    if data_dir and not local:
        raise typer.BadParameter("It applies only with --local.", param_hint="--data-dir")
    if output and (output == STDOUT or output.is_dir() or not output.parent.is_dir()):
        raise typer.BadParameter("Name a file in a folder that exists.", param_hint="--output")
    stopping = {"metric": early_stopping, "patience": patience, "min_delta": min_delta}
    fields: dict[str, Any] = {
        "target": target[0] if target and len(target) == 1 else target,
        "features": phrases.columns(features),
        "exclude": phrases.columns(exclude, "--exclude"),
        "encode": phrases.encode(encode),
        "weight": weight,
        "class_weight": phrases.class_weight(class_weight),
        "positive": positive,
        "threshold": phrases.number_or_word(threshold),
        "refit": refit or None,
        "init": init,
        "params": phrases.parameters(param),
        "gate": phrases.gate(gate),
        "promote": promote,
        "backend": backend,
        "threads": threads,
        "seed": seed,
        "early_stopping": {k: v for k, v in stopping.items() if v is not None} or None,
        "time_limit": time_limit,
        "queue_timeout": queue_timeout,
        "priority": priority,
        "notify": notify,
        "snapshot_every": snapshot_every,
        "resume": resume,
        "name": name,
        "labels": phrases.pairs("--label", label),
        "idempotency_key": idempotency_key,
    }
    search = {
        "space": phrases.space(space),
        "metric": metric,
        "trials": trials,
        "parallel": parallel,
        "prune": prune,
        "job_time_limit": job_time_limit,
    }
    sweeps = context.info_name == "sweep" or algorithm == "auto"
    if (misplaced := [flag for flag, value in search.items() if value is not None]) and not sweeps:
        message = f"It belongs to a sweep. Run `fityard sweep {algorithm} …` instead."
        raise typer.BadParameter(message, param_hint=f"--{misplaced[0].replace('_', '-')}")
    if sweeps and resume:
        raise typer.BadParameter("A sweep trains afresh. Use --init.", param_hint="--resume")
    if baseline:
        phrases.baseline_name(fields["gate"])  # refused before a service is started
    with suppress(TypeError, ValueError):
        fields["validation"] = float(validation)  # type: ignore[arg-type]
        validation = None  # it is a share of the rows, and so no file
    rule = {"folds": folds, "group": group, "time": time, "key": key}
    if rule := {field: value for field, value in rule.items() if value is not None}:
        if validation is not None:
            message = "It splits the training file. Give --validation a share, or drop one of them."
            raise typer.BadParameter(message, param_hint=f"--{next(iter(rule))}")
        share = {"share": fields["validation"]} if "validation" in fields else {}
        fields["validation"] = share | rule

    from fityard.cli.training import ServiceChoice, TrainRequest, run

    files = {
        field: path
        for field, path in (("data", file), ("validation", validation))
        if path is not None
    }
    given = {field: value for field, value in (fields | search).items() if value is not None}
    request = TrainRequest(algorithm, files, vocabulary, options, given, baseline, sweeps, from_url)
    run(request, ServiceChoice(url, local, data_dir), timeout, as_json, output)

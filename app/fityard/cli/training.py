"""The steps of `fityard train`: start a service if asked, upload, follow the job, and report."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fityard.cli import display
from fityard.cli.baselines import compared_with
from fityard.cli.interrupts import deferred_interrupt, interrupt_on_stop_signals
from fityard.cli.outputs import export_format, save
from fityard.cli.remote import BAD_CALL, INTERRUPTED, connected, fail, source_of
from fityard.cli.sweeping import conclude_sweep, follow_sweep

if TYPE_CHECKING:
    from fityard.cli.progress import Lines
    from fityard.client import Client
    from fityard.schemas.jobs import Job


class TrainRequest(NamedTuple):
    """What to train: the files, the `options` for reading them, and the job's other `fields`."""

    algorithm: str
    files: dict[str, str]  # under `data` and `validation`: a path, a dataset's id, or -
    vocabulary: Path | None
    options: dict[str, Any]
    fields: dict[str, Any]
    baseline: Path | None = None  # an export for the gate to compare with
    sweeps: bool = False  # `fields` are then those of a sweep
    from_url: str | None = None  # in place of the file under `data`


class ServiceChoice(NamedTuple):
    """Where to train: at `url`, or if `local` on a private service for this one job."""

    url: str | None
    local: bool
    data_dir: Path | None


def run(
    request: TrainRequest,
    service: ServiceChoice,
    timeout: float | None,
    as_json: bool,
    output: Path | None,
) -> None:
    """Train, print the outcome and save the model to `output`. Exit unless the job passes."""
    for path in request.files.values():  # before a service is started, or a long upload
        if path != "-" and not path.startswith("ds_") and not Path(path).expanduser().exists():
            fail(f"{path}: No such file. Check the path.", BAD_CALL)
    if request.baseline and not request.baseline.expanduser().exists():
        fail(f"{request.baseline}: No such file. Check the path of --baseline.", BAD_CALL)
    interrupt_on_stop_signals()
    try:
        with _client(service) as client:
            imported = None
            if request.baseline:
                imported, request = _with_baseline(client, request, request.baseline)
            named = {rule.get("no_worse_than") for rule in request.fields.get("gate", {}).values()}
            uses_aliases = named - {None, imported} or "promote" in request.fields
            if service.local and not service.data_dir and uses_aliases:
                display.note("warning: Without --data-dir, --local has no aliases and keeps none.")
            if request.sweeps:
                job = _tune(client, request, timeout, service.local, as_json)
            else:
                job = _conclude(client, _train(client, request, timeout, service.local), as_json)
            if job.algorithm == "lda" and not as_json:
                display.result(display.topic_table(client.model(job).summary["topics"]))
            if output:
                save(client.export(job, export_format(output)), output)
    except KeyboardInterrupt as interrupt:
        fail(f"Interrupted. {interrupt}".strip(), INTERRUPTED)


@contextmanager
def _client(service: ServiceChoice) -> Iterator["Client"]:
    with ExitStack() as stack:
        url, token = service.url, None
        if service.local:
            from fityard.local.private import private_service

            url, token = stack.enter_context(private_service(service.data_dir))
        yield stack.enter_context(connected(url, token))


def _with_baseline(client: "Client", request: TrainRequest, file: Path) -> tuple[str, TrainRequest]:
    """Import a model, and return its id with the request whose gate compares with it."""
    model = client.import_model(file)
    fields = compared_with(model, request.fields)
    metrics = [name for name, r in fields["gate"].items() if r.get("no_worse_than") == model.id]
    display.note(f"{model.id} {file.name}: the baseline for {', '.join(metrics)}")
    return model.id, request._replace(fields=fields)


def _upload(client: "Client", request: TrainRequest, report: "Lines") -> dict[str, str]:
    """Upload the request's files, and return their datasets' ids under the same keys."""
    from fityard.client.arguments import dataset_id

    ids = {}
    files: dict[str, str | None] = {"data": None} if request.from_url else {}
    files |= request.files
    for field, path in files.items():
        own: dict[str, Any] = {"name": None}
        if field == "data":
            own = {"vocabulary": request.vocabulary, "url": request.from_url}
        if stored := dataset_id(path):
            dataset = client.dataset(stored)
        else:
            dataset = client.upload(
                source_of(path), progress=report.sending, **request.options | own
            )
        report.say(
            f"{dataset.id} {dataset.name or ''}: {dataset.rows} rows, {dataset.features} features"
        )
        display.warn(dataset.warnings, report.say)
        ids[field] = dataset.id
    if (request.options or request.vocabulary) and all(map(dataset_id, files.values())):
        raise ValueError("Options for reading need a file, and a stored dataset is read already.")
    return ids


def _train(client: "Client", request: TrainRequest, timeout: float | None, local: bool) -> "Job":
    """Submit the job and follow it until it ends or `timeout`. An interrupt cancels it."""
    from fityard.cli.progress import reporter
    from fityard.client import Unreachable

    job = None
    with reporter() as report:
        fields: dict[str, Any] = request.fields | _upload(client, request, report)
        try:
            with deferred_interrupt():
                job = client.submit(request.algorithm, **fields)
            report.say(f"{job.id} {job.algorithm} on {job.backend}")
            if local and job.waiting_for:
                client.cancel(job)
                raise ValueError(display.lacking_backend(job.backend))
            for latest, steps in client.watch(job, timeout):
                report.training(latest, steps)
        except KeyboardInterrupt:
            if job is None:
                raise
            raise KeyboardInterrupt(client.abandon(job)) from None
        except Unreachable:
            if job:
                report.say(f"{job.id} is not cancelled, and goes on when the service is back.")
            raise
    return latest


def _tune(
    client: "Client", request: TrainRequest, timeout: float | None, local: bool, as_json: bool
) -> "Job":
    """Run a sweep and print its outcome. Return its final job if that has passed."""
    from fityard.cli.progress import reporter

    with reporter() as report:
        fields = request.fields | _upload(client, request, report)
        sweep = follow_sweep(client, request.algorithm, fields, report, timeout, local)
    final = conclude_sweep(client, sweep, as_json).final
    assert final is not None
    return final


def _conclude(client: "Client", job: "Job", as_json: bool) -> "Job":
    """Print the job's outcome, and return it if it has passed."""
    from fityard.client import NotPassed

    try:
        job = client.conclude(job)
    except NotPassed as error:
        job = error.job or job
        raise
    finally:
        display.warn(job.warnings)
        display.result(job.model_dump_json() if as_json else display.outcome(job))
    return job

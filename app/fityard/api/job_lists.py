"""The routes that take jobs by filters: listing them, and cancelling them."""

from datetime import UTC, datetime
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from fityard.algorithms.registry import algorithm_named
from fityard.api import job_csv, job_order, polling
from fityard.api.access import Who
from fityard.api.answers import wanted_format
from fityard.api.context import App
from fityard.api.fields import Fields, chosen_fields, narrowed
from fityard.api.problems import documented
from fityard.api.queries import LONGEST_WAIT, Labels, OwnerName, facets_of, page_json
from fityard.errors import BadInput, quoted, suggestion
from fityard.schemas.base import Page
from fityard.schemas.jobs import Cancelled, Deletion, Job, Kind, State
from fityard.schemas.sweeps import AUTO
from fityard.services.cancelling import cancel_matching
from fityard.store.jobs.catalog import Facet, Question
from fityard.store.jobs.feed import Documents

PAGE = 50
router = APIRouter(tags=["jobs"])
SweepId = Annotated[str | None, Query(min_length=1, description="Only its trials and final job.")]
SORT = (
    "created_at, started_at, finished_at, name, priority or a metric. `-` puts the highest first."
)


class JobPage(Page[Job | Deletion]):
    """One page of a list of jobs."""

    total: int | None = Field(None, description="With `total=true`: how many jobs match.")


def algorithm_or_auto(name: str | None) -> str | None:
    """Return the algorithm of a filter that sweeps may match. An unknown one is refused."""
    return name if name is None or name == AUTO else algorithm_named(name).name


@router.get(
    "/jobs",
    response_model=JobPage,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
    | polling.NOT_MODIFIED
    | documented(410),
)
async def list_jobs(
    request: Request,
    app: App,
    kind: Kind = "train",
    state: Annotated[str | None, Query(description="One, or some as in `queued,running`.")] = None,
    algorithm: str | None = None,
    label: Labels = None,
    sweep: SweepId = None,
    owner: OwnerName = None,
    passed: Annotated[bool | None, Query(description="Of the jobs that have ended.")] = None,
    q: Annotated[str | None, Query(max_length=200, description="A part of the name.")] = None,
    created_after: Annotated[datetime | None, Query(description="In UTC unless it says.")] = None,
    sort: Annotated[str | None, Query(description=SORT)] = None,
    total: Annotated[bool, Query(description="Whether to count all that match.")] = False,
    fields: Fields = None,
    limit: Annotated[
        int | None, Query(ge=1, le=1000, description="By default 50, and in CSV all.")
    ] = None,
    after: Annotated[str | None, Query(description="The `next` of the last page.")] = None,
    changed_since: Annotated[str | None, Query(description="0, `now`, or the last `next`.")] = None,
    wait: Annotated[float, Query(ge=0, le=LONGEST_WAIT, description="Seconds, for a change.")] = 0,
) -> Response:
    """List one kind of job, by default newest first; or with `changed_since` as they change."""
    paths, states = chosen_fields(fields), _states(state)
    algorithm = None if algorithm is None else algorithm_named(algorithm).name
    facets = facets_of(label, algorithm=algorithm, sweep=sweep, owner=owner)
    as_csv = wanted_format(request.headers.get("accept", "")) == "csv"
    asked = (passed, q, created_after, sort)
    needs_catalog = total or as_csv or len(states) > 1 or any(one is not None for one in asked)
    if changed_since is not None:
        if needs_catalog or states or after is not None:
            raise BadInput(
                "invalid_field",
                "query.changed_since: It takes only `kind`, `algorithm`, `label`, `sweep` and "
                "`owner`, and neither `state`, `sort` nor `after`, since you would miss jobs "
                "that leave a state. Follow them all, and filter your own copy.",
            )
        page = await app.feed.changes(changed_since, facets, limit or PAGE, wait, kind)
        paths = paths and [("id",), *paths]  # or the caller could not tell which job has changed
    elif wait:
        raise BadInput("invalid_field", "query.wait: A list waits only with `changed_since`.")
    elif needs_catalog:
        choices: list[list[Facet]] = [[facet] for facet in facets]
        if states:
            choices.append([("state", one) for one in states])
        if passed is not None:
            choices.append([("passed", passed)])
        if created_after and created_after.tzinfo is None:
            created_after = created_after.replace(tzinfo=UTC)
        question, most = Question(choices, q, created_after), limit or (None if as_csv else PAGE)
        answer, cursor = await run_in_threadpool(
            job_order.sorted_page, app.catalogs[kind], question, sort, after, most
        )
        if as_csv:
            return job_csv.response(app.feed, answer, paths, cursor)
        docs = list(filter(None, await app.feed.documents("job", answer.names)))
        page = Documents(docs, cursor, answer.total if total else None)
    else:
        facets += [("state", one) for one in states]
        page = await app.feed.page("job", facets, job_order.sequence_in(after), limit or PAGE, kind)
    items = [narrowed(item, paths) for item in page.items]
    response = polling.conditional(request, page_json(page._replace(items=items)))
    response.headers["Vary"] = "Accept"
    return response


def _states(text: str | None) -> list[str]:
    states = [] if text is None else [state.strip() for state in text.split(",")]
    for state in states:
        if state not in get_args(State):
            hint = suggestion(state, get_args(State))
            raise BadInput("invalid_field", f"query.state: There is no {quoted(state)}. {hint}")
    return states


@router.post("/jobs/cancel", responses=documented(404))
def cancel_jobs(
    app: App,
    caller: Who,
    label: Labels = None,
    sweep: SweepId = None,
    owner: OwnerName = None,
    algorithm: str | None = None,
) -> Cancelled:
    """Cancel the unfinished jobs and sweeps that match all the filters. It needs at least one.

    For a `train` key, only its own match.
    """
    facets = facets_of(label, sweep=sweep, owner=owner, algorithm=algorithm_or_auto(algorithm))
    return cancel_matching(app.store, app.sweeps, facets, caller)

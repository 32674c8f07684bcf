"""The part of `fityard.Client` that takes jobs by filters: to list, count, export or cancel them.

Its examples go on from those of `client.py`.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict, Unpack

from fityard.client.arguments import Named, given, id_of, label_filters, query_options
from fityard.client.connection import SLOW
from fityard.client.records import Records
from fityard.schemas.jobs import Cancelled, Job, Kind, State


class Search(TypedDict, total=False):
    """Further filters of a list of jobs, and its order."""

    q: str | None  # a part of the name
    owner: str | None
    passed: bool | None
    created_after: datetime | str | None
    sort: str | None  # as in "-val_auc"


class JobLists(Records):
    """The filters of each method are those of `jobs`."""

    def jobs(
        self,
        state: State | Sequence[State] | None = None,
        algorithm: str | None = None,
        labels: Mapping[str, str] | None = None,
        kind: Kind | None = None,
        sweep: Named | None = None,
        **search: Unpack[Search],
    ) -> Iterator[Job]:
        """Yield the jobs that match all the filters: by default those that train, newest first.

        >>> best = next(client.jobs(algorithm="lasso", passed=True, sort="-val_r2"))
        >>> best.metrics["val_r2"] >= job.metrics["val_r2"]
        True
        """
        query = _query(
            state=state, algorithm=algorithm, labels=labels, kind=kind, sweep=sweep, **search
        )
        return self._pages(Job, "/jobs", **query)

    def count_jobs(self, **filters: Any) -> int:
        """Count the jobs that match."""
        query = _query(**filters) | {"total": True, "limit": 1, "fields": "id"}
        return int(self._connection.call("GET", "/jobs", params=query).json()["total"])

    def jobs_csv(
        self, fields: Sequence[str] | None = None, limit: int | None = None, **filters: Any
    ) -> str:
        """Return the jobs that match as CSV, with a column for each of `fields`.

        >>> client.jobs_csv(["state", "params.alpha"], limit=1).splitlines()[0]
        'state,params.alpha'
        """
        query, headers = _query(fields=fields, limit=limit, **filters), {"Accept": "text/csv"}
        return self._connection.call("GET", "/jobs", params=query, headers=headers).text

    def cancel_jobs(
        self,
        *,
        labels: Mapping[str, str] | None = None,
        sweep: Named | None = None,
        owner: str | None = None,
        algorithm: str | None = None,
    ) -> Cancelled:
        """Cancel the unfinished jobs and sweeps that match all the filters. Give at least one."""
        query = _query(labels=labels, sweep=sweep, owner=owner, algorithm=algorithm)
        return self._fetch(Cancelled, "POST", "/jobs/cancel", params=query, timeout=SLOW)


def _query(
    labels: Mapping[str, str] | None = None,
    sweep: Named | None = None,
    created_after: datetime | str | None = None,
    **others: Any,
) -> dict[str, Any]:
    if isinstance(created_after, datetime):  # one without a zone is local, as in Python
        created_after = created_after.astimezone().isoformat()
    own = {
        "label": label_filters(labels),
        "sweep": None if sweep is None else id_of("sweeps", sweep),
        "created_after": created_after,
    }
    return query_options(others) | given(own)

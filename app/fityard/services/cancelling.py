"""Cancelling all the unfinished jobs and sweeps that match some filters."""

from contextlib import suppress
from typing import cast

from fityard.errors import BadInput, NotFound
from fityard.schemas.access import Caller
from fityard.schemas.jobs import Cancelled
from fityard.services.sweeps import SweepService
from fityard.store.jobs.feed import Facets
from fityard.store.redis import keys
from fityard.store.store import Store


def cancel_matching(
    store: Store, sweeps: SweepService, facets: Facets, caller: Caller
) -> Cancelled:
    """Cancel what has every one of `facets`, as far as it is the caller's to cancel.

    A matching sweep is cancelled too, since it would otherwise replace its trials.
    """
    if not facets:
        detail = "query: Give `label`, `sweep`, `owner` or `algorithm`, to say what to cancel."
        raise BadInput("invalid_field", detail)
    named = dict(facets)
    if "owner" in named:
        caller.require_own("Every such job", named["owner"])
    if "sweep" in named:
        caller.require_own(named["sweep"], store.sweeps.get(named["sweep"]).owner)
    if caller.role != "admin":
        facets = [*facets, ("owner", caller.name)]
    jobs = _unfinished(store, "job", facets)
    found = _unfinished(store, "sweep", [facet for facet in facets if facet[0] != "sweep"])
    stopped = Cancelled(cancelled=0, jobs=[], sweeps=[])
    for name in found:
        with suppress(NotFound):
            if named.get("sweep", name) == name and sweeps.cancel(name).state == "cancelled":
                stopped.sweeps.append(name)
    for name in jobs:
        with suppress(NotFound):
            if store.jobs.cancel(name).state == "cancelled":
                stopped.jobs.append(name)
    stopped.cancelled = len(stopped.jobs)
    return stopped


def _unfinished(store: Store, kind: keys.Kind, facets: Facets) -> list[str]:
    """Name the queued ones first, so that no worker is freed only to start one of those."""
    indexes = [keys.index(kind, *facet) for facet in facets]
    with store.redis.pipeline() as pipe:  # of one moment, so that none slips between the two
        for state in ("queued", "running"):
            pipe.zinter([keys.index(kind, "state", state), *indexes])
        queued, running = cast(list[list[bytes]], pipe.execute())
    return [name.decode() for name in queued + running]

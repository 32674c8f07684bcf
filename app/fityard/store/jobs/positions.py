"""Where a queued job stands. That changes with every other job, so it is added at each read."""

from collections import defaultdict
from typing import Any

from pydantic_core import from_json, to_json

from fityard.schemas.jobs import Backend
from fityard.store.jobs.lines import READ_LINES, Line, in_turn, position_of, script_arguments
from fityard.store.redis.clients import AsyncRedis


class Positions:
    """Fills in `queue_position`, `queue_reason` and a cap's `waiting_for`."""

    def __init__(self, redis: AsyncRedis) -> None:
        self._read_lines = redis.register_script(READ_LINES)

    async def added_to(self, queued: dict[bytes, bytes]) -> dict[bytes, bytes]:
        """Take queued jobs' JSON by their places in the lines, and return it completed."""
        jobs = {place: from_json(doc) for place, doc in queued.items()}
        by_backend: defaultdict[Backend, list[bytes]] = defaultdict(list)
        for place, job in jobs.items():
            by_backend[job["backend"]].append(place)
        for backend, places in by_backend.items():
            found, ranks = await self._read_lines(*script_arguments(backend, places))
            lines = in_turn(found)
            by_owner = {line.owner: line for line in lines}
            for place, rank in zip(places, ranks, strict=True):
                job = jobs[place]
                if rank < 0:  # a worker has taken it since its record was read
                    job |= {"queue_position": 1, "queue_reason": "worker"}
                else:
                    own = by_owner[job["owner"]]
                    job |= _wait(job, own) | {"queue_position": position_of(rank, own, lines)}
        return {place: to_json(job) for place, job in jobs.items()}


def _wait(job: dict[str, Any], own: Line) -> dict[str, Any]:
    if job["waiting_for"]:
        return {"queue_reason": "backend"}
    if own.startable:
        return {"queue_reason": "worker"}
    cap = f"another job of {own.owner} to end, since that key's max_running is {own.max_running}"
    return {"queue_reason": "max_running", "waiting_for": cap}

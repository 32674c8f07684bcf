"""The order in which queued jobs start. Owners take turns, and each has a line of its own.

A back end's lines are one sorted set, ordered by the text of its members:

    OWNER RANK SEQUENCE JOB

RANK falls as the priority rises, and both numbers have a fixed width. So each owner's jobs lie
together in their order, and finding the next job costs by the owners who wait, not by their jobs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fityard.schemas.jobs import HIGHEST_PRIORITY, Backend, Job
from fityard.store.redis import keys

# It only reads. ARGV has the prefix of `keys.running`, and then the places whose ranks are wanted.
READ_LINES = """
local lines, ranks, first = {}, {}, 0
while true do
  local head = redis.call('ZRANGE', KEYS[1], first, first)[1]
  if not head then break end
  local owner = string.match(head, '^[^ ]+')
  local length = redis.call('ZLEXCOUNT', KEYS[1], '[' .. owner .. ' ', '(' .. owner .. '!')
  lines[#lines + 1] = {
    head, first, length, redis.call('HGET', KEYS[2], owner) or '0',
    redis.call('SCARD', ARGV[1] .. owner), redis.call('HGET', KEYS[3], owner) or '0'}
  first = first + length
end
for i = 2, #ARGV do ranks[i - 1] = redis.call('ZRANK', KEYS[1], ARGV[i]) or -1 end
return {lines, ranks}
"""


class Line(NamedTuple):
    """One owner's queued jobs of one back end."""

    owner: str
    head: str  # the job that is next
    first: int  # the rank of that job in the sorted set
    length: int
    last_turn: float
    running: int  # on all back ends
    max_running: int | None

    @property
    def startable(self) -> int:
        """How many of its jobs free workers could start now."""
        if self.max_running is None:
            return self.length
        return min(self.length, max(self.max_running - self.running, 0))


def place_of(job: Job, sequence: int) -> str:
    """Return a job's member of the sorted set."""
    return f"{job.owner} {HIGHEST_PRIORITY - job.priority:07d} {sequence:016d} {job.id}"


def job_at(place: bytes) -> str:
    """Return the id in a member of the sorted set."""
    return place.decode().rpartition(" ")[2]


def span_of(owner: str) -> tuple[str, str]:
    """Return the bounds of an owner's members, as ZLEXCOUNT takes them."""
    return f"[{owner} ", f"({owner}!"


def script_arguments(backend: Backend, places: Sequence[bytes] = ()) -> tuple[list[str], list[Any]]:
    """Return the keys and the arguments of READ_LINES."""
    return [keys.lines(backend), keys.turns(backend), keys.MAX_RUNNING], [keys.running(""), *places]


def in_turn(reply: list[Any]) -> list[Line]:
    """Return the lines that READ_LINES found, in the order of their turns.

    The owner who has gone longest without a start is first, and those at their caps are last.
    """
    lines = [
        Line(
            head.decode().partition(" ")[0],
            job_at(head),
            first,
            length,
            float(last_turn),
            running,
            int(cap) or None,
        )
        for head, first, length, last_turn, running, cap in reply
    ]
    return sorted(lines, key=lambda line: (not line.startable, line.last_turn, line.owner))


def position_of(rank: int, own: Line, lines: list[Line]) -> int:
    """Count from 1 when the job at `rank` starts, if no job comes or goes and no cap interferes."""
    rounds, turn = rank - own.first, lines.index(own)  # whole rounds go by before its own
    before = sum(min(line.length, rounds + 1) for line in lines[:turn])
    return before + sum(min(line.length, rounds) for line in lines[turn:]) + 1

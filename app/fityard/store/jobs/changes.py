"""The order in which jobs changed, and cursors into it.

Each job stands once in a sorted set, at the number of its latest change. So the feed is never
longer than the jobs are many, and a client that follows it skips nothing but outdated states.
Each kind of job has a feed of its own.
"""

import re
from secrets import token_hex
from typing import NamedTuple

from fityard.errors import BadInput, Gone
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline

REMEMBERED_DELETIONS = 100_000
# Its first write frees memory. Redis then lets a script finish, even if it is full.
NOTE = """
redis.call('ZREM', KEYS[2], ARGV[1])
redis.call('HSETNX', KEYS[1], 'era', ARGV[4])
local number = redis.call('HINCRBY', KEYS[1], 'head', 1)
redis.call('ZADD', KEYS[2], number, ARGV[1])
if ARGV[2] == 'deleted' then
  redis.call('ZADD', KEYS[3], number, ARGV[1])
  if redis.call('ZCARD', KEYS[3]) > tonumber(ARGV[3]) then
    local oldest = redis.call('ZPOPMIN', KEYS[3])
    redis.call('ZREM', KEYS[2], oldest[1])
    redis.call('HSET', KEYS[1], 'floor', oldest[2])
  end
end
"""


def note_change(pipe: Pipeline, job: str, state: str, kind: str = "train") -> None:
    """Move a job to the head of its kind's feed, and wake those who wait for it.

    This runs in the change's own transaction, so that the numbers follow the order of the commits.
    """
    held = keys.feed(kind)
    pipe.eval(NOTE, len(held), *held, job, state, REMEMBERED_DELETIONS, token_hex(4))
    pipe.publish(keys.JOB_CHANGES, f"{job} {state}")


class Cursor(NamedTuple):
    """A client's place in the feed. `seen` is the number of the last change that it was given."""

    seen: int
    joined: int  # the head when the client began; it never held a job deleted before that
    era: str  # of the store, since one that is emptied counts from 0 again

    def __str__(self) -> str:
        return f"{self.seen}-{self.joined}-{self.era}"


def cursor_from(text: str, feed: dict[bytes, bytes]) -> Cursor:
    """Parse a client's cursor, given the hash `keys.FEED`. Raise Gone if it is too old."""
    head, era = int(feed.get(b"head", 0)), feed.get(b"era", b"").decode()
    if text in ("0", "now"):
        return Cursor(0 if text == "0" else head, head, era)
    if not (match := re.fullmatch(r"([0-9]{1,15})-([0-9]{1,15})-([0-9a-f]*)", text)):
        raise BadInput(
            "invalid_field", "query.changed_since: Give 0, `now`, or an answer's `next`."
        )
    seen, joined = int(match[1]), int(match[2])
    if match[3] not in (era, "") or not int(feed.get(b"floor", 0)) <= max(seen, joined) <= head:
        raise Gone(
            "cursor_too_old",
            "query.changed_since: The changes since this cursor are no longer known. "
            "Forget the jobs that you hold, and start again from 0.",
        )
    return Cursor(seen, joined, era)

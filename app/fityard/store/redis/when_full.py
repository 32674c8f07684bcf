"""Changes that must work on a full Redis: deleting, cancelling, and a worker's sign of life.

A full Redis refuses a transaction that holds any command which could take memory, and version 6
refuses every transaction. But it lets a script run to its end once that has written something.
So these changes are put together like any transaction, and then sent as one script.
"""

from collections.abc import Callable
from typing import TypeVar

from fityard.store.jobs.changes import NOTE
from fityard.store.redis import keys
from fityard.store.redis.clients import Pipeline, Redis

Result = TypeVar("Result")
# KEYS are the watched keys. ARGV has their dumps, and then each command behind its length.
# A script cannot call another, so the one that our transactions use is built in.
REPLAY = f"""
local function note(KEYS, ARGV) {NOTE} end
for k, key in ipairs(KEYS) do
  if (redis.call('DUMP', key) or '') ~= ARGV[k] then return 0 end
end
redis.call('DEL', '{keys.PROBE}')
local at = #KEYS + 1
while at <= #ARGV do
  local first, last = at + 1, at + tonumber(ARGV[at])
  if ARGV[first] == 'EVAL' then
    local last_key = first + 2 + tonumber(ARGV[first + 2])
    note({{unpack(ARGV, first + 3, last_key)}}, {{unpack(ARGV, last_key + 1, last)}})
  else
    redis.call(unpack(ARGV, first, last))
  end
  at = last + 1
end
return 1
"""


def transact_when_full(redis: Redis, decide: Callable[[Pipeline], Result], *watched: str) -> Result:
    """Do what `transact` does, whole or not at all, even if Redis is full.

    `decide` may read from the pipeline that it is given, call `multi`, and add commands. It is
    called again if one of the `watched` keys has changed meanwhile.
    """
    while True:
        with redis.pipeline() as pipe:
            if watched:
                pipe.watch(*watched)  # only so that reads are answered at once
            dumps = [pipe.dump(key) or b"" for key in watched]
            result = decide(pipe)
            commands = [command for command, _ in pipe.command_stack]
        assert all(command[1] == NOTE for command in commands if command[0] == "EVAL")
        words = [word for command in commands for word in (len(command), *command)]
        if not commands or redis.eval(REPLAY, len(watched), *watched, *dumps, *words):
            return result

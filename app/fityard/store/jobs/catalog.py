"""Every job's filterable fields and metrics as columns, in the API's memory.

Redis's indexes list the newest jobs that have some facets. They cannot search names, sort by a
metric or count an intersection without reading every record. The catalog can, in a few passes over
arrays. Before each answer it reads the feed of changes, so it is never behind Redis.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from itertools import repeat
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from fityard.data.arrays import Array
from fityard.errors import Gone
from fityard.schemas.access import ADMIN
from fityard.schemas.jobs import Kind
from fityard.store.jobs.changes import Cursor, cursor_from
from fityard.store.redis import keys
from fityard.store.redis.clients import Redis

Facet = tuple[str, object]
Mark = tuple[float | str | None, int]  # a job's value of the sorted field, and its sequence number
TIMES = ("created_at", "started_at", "finished_at")
SORTABLE = (*TIMES, "name", "priority")  # and any metric
NEWEST = "sequence"  # the default order
BATCH, SAMPLE_STRIDE = 1000, 32
RECORDS = f"""
local found = {{}}
for i = 2, #ARGV do
  found[i - 1] = redis.call('HMGET', ARGV[1] .. ARGV[i], 'doc', '{keys.JOB_METADATA}')
end
return found
"""


class Question(NamedTuple):
    """Which jobs are wanted, and in what order. Jobs that tie come newest first."""

    facets: list[list[Facet]]  # a job must have one facet of each inner list
    text: str | None = None  # a part of the name, in any letter case
    created_after: datetime | None = None
    sort: str = NEWEST
    descending: bool = True


class Answer(NamedTuple):
    """Some ids, the mark of the last if more follow, and how many jobs match in all."""

    names: list[bytes]
    next: Mark | None
    total: int
    metrics: list[str]  # those that any of these jobs has


class Catalog:
    """The jobs of one kind. Threads may share it."""

    def __init__(self, redis: Redis, kind: Kind) -> None:
        self._redis, self._kind, self._lock = redis, kind, Lock()
        self._read_records = redis.register_script(RECORDS)
        self._clear()

    def _clear(self) -> None:
        self._cursor: Cursor | None = None
        self._row_of: dict[bytes, int] = {}
        self._free: list[int] = []  # the rows without a job
        self._rows_with: defaultdict[Facet, set[int]] = defaultdict(set)
        self._facets_of: dict[int, list[Facet]] = {}
        self._ids, self._names = np.empty(0, object), np.empty(0, object)
        self._named = np.empty(0, bool)  # a pass over the names themselves is slow
        self._sequences = np.empty(0, np.int64)  # 0 in a free row
        self._numbers: dict[str, Array] = {}  # NaN where a job has no value

    def refresh(self) -> None:
        """Read the jobs that have changed, which the first time is all of them."""
        with self._lock:
            self._catch_up()

    def knows(self, metric: str) -> bool:
        """Tell whether any job has reported a metric."""
        with self._lock:
            self._catch_up()
            return metric in self._numbers

    def answer(self, question: Question, after: Mark | None, limit: int | None) -> Answer:
        """Return the first `limit` matching jobs past the mark `after`, or all of them."""
        with self._lock:
            self._catch_up()
            rows = self._matching(question)
            total, sequences = len(rows), self._sequences[rows]
            if question.sort == "name":
                values, known = self._names[rows], self._named[rows]
            else:
                values = self._column(question.sort)[rows]
                known = ~np.isnan(values)
            count = total if limit is None else limit + 1
            order = _first(values, known, sequences, question.descending, after, count)
            shown, mark = order[:limit], None
            if len(order) > len(shown):
                last = shown[-1]
                mark = values.item(last) if known[last] else None, int(sequences[last])
            rows = rows[shown]
            had = (name for name, one in self._numbers.items() if not np.isnan(one[rows]).all())
            metrics = [name for name in had if name not in SORTABLE]
            return Answer(self._ids[rows].tolist(), mark, total, metrics)

    def _column(self, name: str) -> Array:
        if name == NEWEST:
            return self._sequences.astype(np.float64)
        return self._numbers.get(name, np.full(len(self._ids), math.nan))

    def _matching(self, question: Question) -> Array:
        wanted = self._sequences > 0
        for choices in question.facets:
            has_one = np.zeros(len(wanted), bool)
            for facet in choices:
                rows = self._rows_with.get(facet, set())
                has_one[np.fromiter(rows, np.int64, len(rows))] = True
            wanted &= has_one
        if question.created_after is not None:
            wanted &= self._column("created_at") > question.created_after.timestamp()
        if question.text:
            has_text = map(operator.contains, self._names, repeat(question.text.casefold()))
            wanted &= np.fromiter(has_text, bool, len(wanted))
        return np.flatnonzero(wanted)

    def _catch_up(self) -> None:
        head, changes, _ = keys.feed(self._kind)
        while True:
            seen = self._cursor.seen if self._cursor else 0
            with self._redis.pipeline() as pipe:
                pipe.zrangebyscore(changes, f"({seen}", "+inf", 0, BATCH, withscores=True)
                pipe.hgetall(head)
                changed, feed = pipe.execute()
            try:
                cursor = cursor_from(str(self._cursor or 0), feed)
            except Gone:  # the store was emptied, or deletions were forgotten
                self._clear()
                continue
            if changed:
                self._read([name for name, _ in changed])
                cursor = cursor._replace(seen=int(changed[-1][1]))
            self._cursor = cursor
            if len(changed) < BATCH:
                return

    def _read(self, names: list[bytes]) -> None:
        records = self._read_records([], [keys.record("job", ""), *names])
        for name, (doc, metadata) in zip(names, records, strict=True):
            self._remove(name)
            if doc is not None:
                self._add(name, from_json(doc), from_json(metadata)["sequence"])

    def _remove(self, name: bytes) -> None:
        if (row := self._row_of.pop(name, None)) is None:
            return
        for facet in self._facets_of.pop(row):
            self._rows_with[facet].discard(row)
            if not self._rows_with[facet]:
                del self._rows_with[facet]
        for column in self._numbers.values():
            column[row] = math.nan
        self._sequences[row] = 0
        self._free.append(row)

    def _add(self, name: bytes, job: dict[str, Any], sequence: int) -> None:
        if not self._free:
            self._grow()
        row = self._row_of[name] = self._free.pop()
        self._ids[row], self._sequences[row] = name, sequence
        self._names[row] = (job["name"] or "").casefold()
        self._named[row] = bool(job["name"])
        self._facets_of[row] = list(_facets(job))
        for facet in self._facets_of[row]:
            self._rows_with[facet].add(row)
        times = {one: datetime.fromisoformat(job[one]).timestamp() for one in TIMES if job[one]}
        for field, value in (job["metrics"] | times | {"priority": job.get("priority", 0)}).items():
            if field not in self._numbers:
                self._numbers[field] = np.full(len(self._ids), math.nan)
            self._numbers[field][row] = math.nan if value is None else value

    def _grow(self) -> None:
        size, more = len(self._ids), max(BATCH, len(self._ids) // 2)

        def longer(column: Array, filler: object) -> Array:
            return np.concatenate([column, np.full(more, filler, column.dtype)])

        self._ids, self._names = longer(self._ids, None), longer(self._names, "")
        self._named, self._sequences = longer(self._named, False), longer(self._sequences, 0)
        self._numbers = {name: longer(one, math.nan) for name, one in self._numbers.items()}
        self._free = list(reversed(range(size, size + more)))


def _facets(job: dict[str, Any]) -> Iterable[Facet]:
    yield "owner", job.get("owner", ADMIN)
    for field in ("state", "algorithm", "passed", "sweep"):
        if job.get(field) is not None:
            yield field, job[field]
    for key, value in job["labels"].items():
        yield "label", f"{key}:{value}"


def _first(
    values: Array, known: Array, sequences: Array, descending: bool, after: Mark | None, count: int
) -> Array:
    """Return the positions of the first `count` jobs past `after`. All arrays are (jobs,).

    Those whose value is not `known` come last, whichever the direction.
    """
    precedes = np.greater if descending else np.less
    valued, unvalued = np.flatnonzero(known), np.flatnonzero(~known)
    if after is not None and after[0] is None:
        valued, unvalued = valued[:0], unvalued[sequences[unvalued] < after[1]]
    elif after is not None:
        own, mark = values[valued], np.array(after[0], values.dtype)
        valued = valued[precedes(mark, own) | ((own == mark) & (sequences[valued] < after[1]))]

    def newest(positions: Array) -> Array:
        return positions[np.argsort(-sequences[positions])]

    # No job after the count-th of a sample can be among the first, so most need no sorting.
    sample = sorted(values[valued[::SAMPLE_STRIDE]].tolist(), reverse=descending)
    if len(sample) >= count > 0:
        bound = np.array(sample[count - 1], values.dtype)
        valued = valued[~precedes(bound, values)[valued]]
        tied = values[valued] == bound
        valued = np.concatenate([valued[~tied], newest(valued[tied])[:count]])
    order = sorted(newest(valued).tolist(), key=values.item, reverse=descending)[:count]
    rest = newest(unvalued)[: count - len(order)] if len(order) < count else unvalued[:0]
    return np.concatenate([np.array(order, np.int64), rest])

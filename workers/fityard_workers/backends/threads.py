"""CPU threads for kernels that release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Threads:
    """Runs independent tasks. It only schedules them, so no result depends on `count`."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Call `function` on every item, and return the results in the items' order."""
        tasks = list(items)
        if self.count == 1 or len(tasks) == 1:
            return [function(task) for task in tasks]
        return list(self._pool.map(function, tasks))

    def spans(self, size: int, least: int = 1) -> list[tuple[int, int]]:
        """Cut 0..size into one span a thread, each at least `least` long."""
        parts = max(1, min(self.count, size // least))
        return list(pairwise(size * part // parts for part in range(parts + 1)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

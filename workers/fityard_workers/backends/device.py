"""Where arrays live. Code that is written against `xp` runs on NumPy and on CuPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard.errors import BadInput

DeviceArray = Any


@dataclass(frozen=True)
class Device:
    xp: Any

    @property
    def is_host(self) -> bool:
        return self.xp is np

    def to_host(self, array: DeviceArray) -> Array:
        """On a GPU this waits for all queued work, so a loop calls it rarely."""
        host: Array = array if self.is_host else self.xp.asnumpy(array)
        return host

    def require_room(self, size: int, what: str) -> None:
        if self.is_host:
            return
        self.xp.get_default_memory_pool().free_all_blocks()
        free, total = self.xp.cuda.runtime.memGetInfo()
        if size > free:
            raise BadInput(
                "too_large_for_gpu",
                f"{what} would take {size / 2**20:,.0f} MiB on the GPU, which has "
                f"{free / 2**20:,.0f} of {total / 2**20:,.0f} MiB free. "
                "Use a smaller problem, or backend cpu.",
            )


HOST = Device(np)

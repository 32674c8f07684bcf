"""Where arrays live. Code that is written against `xp` runs on NumPy and on CuPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fityard.data.arrays import Array
from fityard.errors import BadInput

DeviceArray = Any


@dataclass(frozen=True)
class Device:
    """The CPU or a GPU. `xp` is the module that makes its arrays: NumPy or CuPy."""

    xp: Any

    @property
    def is_host(self) -> bool:
        return self.xp is np

    def to_host(self, array: DeviceArray) -> Array:
        """Return a NumPy array. On a GPU this waits for all queued work, so call it rarely."""
        host: Array = array if self.is_host else self.xp.asnumpy(array)
        return host

    def require_memory(self, size: int, what: str) -> None:
        """Refuse to go on if a GPU has fewer than `size` bytes free for `what`."""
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

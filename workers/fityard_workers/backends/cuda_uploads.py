"""Sending slabs of rows to a GPU while it works on the slab before.

`cupy.asarray` copies an array into pinned memory on one thread, and queues the transfer behind the
kernels. Here the caller writes straight into pinned memory, and the transfer has its own stream.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fityard.data.arrays import Array
from fityard_workers.backends.device import DeviceArray

BUFFERS = 2  # one is filled while the other is sent and used


@dataclass
class _Buffer:
    pinned: Array
    on_device: DeviceArray
    arrived: Any  # the event after which `pinned` may be filled again
    used: Any  # the event after which `on_device` may be overwritten


class Uploads:
    """Reusable buffers for slabs of up to `rows` rows of `width` numbers. Use it in a `with`."""

    def __init__(self, xp: Any, rows: int, width: int, dtype: str) -> None:
        self._kernels = xp.cuda.get_current_stream()
        # An ordinary stream would take turns with the default one, in which the kernels run.
        self._transfers = xp.cuda.Stream(non_blocking=True)
        self._buffers = []
        for _ in range(BUFFERS):
            memory = xp.cuda.alloc_pinned_memory(rows * width * np.dtype(dtype).itemsize)
            pinned = np.frombuffer(memory, dtype, rows * width).reshape(rows, width)
            on_device = xp.empty((rows, width), dtype=dtype)
            # The pool may hand out memory that a queued kernel has yet to read.
            free = self._kernels.record()
            self._buffers.append(_Buffer(pinned, on_device, self._transfers.record(), free))

    def send(self, rows: int, fill: Callable[[Array], None]) -> DeviceArray:
        """Let `fill` write a slab, (rows, width), and return it on the device without waiting.

        All kernels that read the slab must be queued before the next call.
        """
        self._buffers[-1].used = self._kernels.record()
        buffer = self._buffers.pop(0)
        self._buffers.append(buffer)
        buffer.arrived.synchronize()
        fill(buffer.pinned[:rows])
        slab = buffer.on_device[:rows]
        self._transfers.wait_event(buffer.used)
        slab.set(buffer.pinned[:rows], stream=self._transfers)
        buffer.arrived = self._transfers.record()
        self._kernels.wait_event(buffer.arrived)
        return slab

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transfers.synchronize()  # no buffer may return to its pool during a transfer

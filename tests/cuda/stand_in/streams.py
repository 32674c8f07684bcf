"""Streams, events and pinned memory for the stand-in.

All work is done at once, but what a card would leave unordered is refused: a kernel that does not
wait for a transfer, a transfer that does not wait for the kernels that read its target, and pinned
memory that is written before the host has seen its transfer end.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np


class Race(AssertionError):
    """On a card, the result would depend on timing."""


@dataclass
class Transfer:
    source: np.ndarray
    sent: bytes
    target: np.ndarray
    awaited: bool = False  # by the kernels' stream
    ended: bool = False  # as far as the host knows
    last_use: int = 0  # the number of the last launch that touched the target


@dataclass
class Event:
    transfers: list[Transfer]
    launches: int

    def synchronize(self) -> None:
        for transfer in self.transfers:
            if not transfer.ended and transfer.source.tobytes() != transfer.sent:
                raise Race("pinned memory was written during its transfer")
            transfer.ended = True


class Stream:
    """The kernels' stream if `runs_kernels`, and otherwise one for transfers."""

    def __init__(self, device: Any, runs_kernels: bool) -> None:
        self._device, self._runs_kernels = device, runs_kernels
        self._transfers: list[Transfer] = []
        self._launches_awaited = 0

    def record(self) -> Event:
        return Event(list(self._transfers), self._device.launches if self._runs_kernels else 0)

    def wait_event(self, event: Event) -> None:
        self._launches_awaited = max(self._launches_awaited, event.launches)
        if self._runs_kernels:
            for transfer in event.transfers:
                transfer.awaited = True

    def synchronize(self) -> None:
        self.record().synchronize()
        self._device.streamed[:] = [one for one in self._device.streamed if not one.ended]

    def send(self, source: np.ndarray, target: np.ndarray) -> None:
        if not any(np.may_share_memory(source, memory) for memory in self._device.pinned):
            raise TypeError("only a transfer from pinned memory overlaps with kernels")
        for earlier in self._device.streamed:
            if np.may_share_memory(earlier.source, source) and not earlier.ended:
                raise Race("pinned memory was filled again before its transfer had ended")
            overwrites = np.may_share_memory(earlier.target, target)
            if overwrites and earlier.last_use > self._launches_awaited:
                raise Race("a transfer overwrites what a queued kernel reads")
        target[...] = source
        self._transfers.append(Transfer(source, source.tobytes(), target))
        self._device.streamed.append(self._transfers[-1])


def note_launch(device: Any, operands: Any) -> None:
    """Count a launch, and check that its operands have arrived."""
    device.launches += 1
    for transfer in device.streamed:
        arrays = (operand for operand in operands if isinstance(operand, np.ndarray))
        if any(np.may_share_memory(transfer.target, array) for array in arrays):
            if not (transfer.awaited or transfer.ended):
                raise Race("a kernel did not wait for its operand's transfer")
            transfer.last_use = device.launches

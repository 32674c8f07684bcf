"""What a probe says of a back end. The worker reads it too, so this module stays light."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    """A GPU, and its speed in a matrix product for each precision."""

    name: str
    gflops: dict[str, float]


@dataclass(frozen=True)
class Finding:
    """Whether a back end works on this machine, and for cuda how fast the card is."""

    obstacle: str | None = None  # why it does not work
    gpu: Card | None = None

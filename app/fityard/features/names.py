"""Users' strings as the names of features, classes and targets.

An export has no pickles, so its strings are fixed-width arrays, in which each takes the room of the
longest. One long name among many is therefore shortened. The encoding keeps it whole.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from fityard.data.arrays import Array

ALWAYS_WHOLE, LONGEST = 100, 1000  # characters of a name
SPARE_CHARACTERS = 1 << 18  # 1 MiB in an array


def length_limit(count: int, characters: int = 0) -> int:
    """Return how long each of `count` names may be, which have `characters` between them."""
    fair_share = max(SPARE_CHARACTERS, 2 * characters) // max(count, 1)
    return min(max(fair_share, ALWAYS_WHOLE), LONGEST)


def shortened(name: str, limit: int = LONGEST) -> str:
    """Cut a name to `limit` characters. A hash at its end keeps it apart from its like."""
    if len(name) <= limit:
        return name
    ending = "…" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
    return name[: limit - len(ending)] + ending


def all_shortened(names: Sequence[str]) -> list[str]:
    """Shorten the names that would make an array of them all far larger than they are."""
    limit = length_limit(len(names), sum(min(len(name), LONGEST) for name in names))
    return [shortened(name, limit) for name in names]


def name_array(names: Sequence[str]) -> Array:
    """Return the names as a fixed-width array of strings, shortened where need be."""
    return np.array(all_shortened(names), np.str_)

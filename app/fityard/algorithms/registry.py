"""The algorithms that the service offers."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.algorithms.ipm_pa import IpmPa
from fityard.errors import BadInput, quoted, suggestion

ALGORITHMS: dict[str, Algorithm[Any]] = {algorithm.name: algorithm for algorithm in [IpmPa()]}


def algorithm_named(name: str) -> Algorithm[Any]:
    if name not in ALGORITHMS:
        raise BadInput(
            "unknown_algorithm",
            f"algorithm: There is no {quoted(name)}. {suggestion(name, ALGORITHMS)}",
        )
    return ALGORITHMS[name]

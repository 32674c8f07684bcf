"""The algorithms that the service offers."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.algorithms.generalized_lasso import GeneralizedLasso
from fityard.algorithms.ipm_pa import IpmPa
from fityard.algorithms.lasso import Lasso
from fityard.algorithms.lda import Lda
from fityard.algorithms.mlp import Mlp
from fityard.algorithms.trend_filter import TrendFilter
from fityard.errors import BadInput, quoted, suggestion

_ALL: list[Algorithm[Any]] = [IpmPa(), Lasso(), GeneralizedLasso(), TrendFilter(), Lda(), Mlp()]
ALGORITHMS = {algorithm.name: algorithm for algorithm in _ALL}


def algorithm_named(name: str) -> Algorithm[Any]:
    if name not in ALGORITHMS:
        raise BadInput(
            "unknown_algorithm",
            f"algorithm: There is no {quoted(name)}. {suggestion(name, ALGORITHMS)}",
        )
    return ALGORITHMS[name]

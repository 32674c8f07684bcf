"""The algorithms that the service offers: its own, and those of installed plug-ins."""

from typing import Any

from fityard.algorithms.base import Algorithm
from fityard.algorithms.gam import Gam
from fityard.algorithms.generalized_lasso import GeneralizedLasso
from fityard.algorithms.ipm_pa import IpmPa
from fityard.algorithms.lasso import Lasso
from fityard.algorithms.lda import Lda
from fityard.algorithms.mlp import Mlp
from fityard.algorithms.trend_filter import TrendFilter
from fityard.errors import BadInput, CannotStart, quoted, suggestion
from fityard.plugins import load_plugins

_ALL: list[Algorithm[Any]] = [
    IpmPa(),
    Lasso(),
    GeneralizedLasso(),
    TrendFilter(),
    Lda(),
    Mlp(),
    Gam(),
]
ALGORITHMS = {algorithm.name: algorithm for algorithm in _ALL}
PLUG_INS: dict[str, Algorithm[Any]] = {}
for _name, _kind in load_plugins("fityard.algorithms", ALGORITHMS).items():
    if getattr(_kind, "name", None) != _name:
        raise CannotStart(f"The entry point {_name!r} must be an Algorithm class with that `name`.")
    ALGORITHMS[_name] = PLUG_INS[_name] = _kind()


def algorithm_named(name: str) -> Algorithm[Any]:
    """Return an algorithm, or refuse the name with those that there are."""
    if name == "auto":
        detail = 'algorithm: auto is a sweep. Post {"job": {"algorithm": "auto", …}} to /sweeps.'
        raise BadInput("unknown_algorithm", detail)
    if name not in ALGORITHMS:
        raise BadInput(
            "unknown_algorithm",
            f"algorithm: There is no {quoted(name)}. {suggestion(name, ALGORITHMS)}",
        )
    return ALGORITHMS[name]

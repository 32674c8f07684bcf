"""Which algorithms `auto` tries for a target, in what order, and which it prefers."""

from typing import Any

from fityard.algorithms.registry import PLUG_INS
from fityard.schemas.base import Task

# For each task: the algorithms, cheapest first, with the parameters that make them learn it.
BUILT_IN: dict[Task, dict[str, dict[str, Any]]] = {
    "classification": {"ipm_pa": {}, "gam": {}, "lasso": {}, "mlp": {"task": "classification"}},
    "regression": {
        "lasso": {"family": "gaussian"},
        "gam": {"family": "gaussian"},
        "mlp": {"task": "regression"},
    },
}
SIMPLEST_FIRST = ["lasso", "ipm_pa", "gam", "mlp"]
COSTS = {"ipm_pa": 1, "gam": 1, "lasso": 2}  # of a trial, roughly
OTHER_COST = 6


def candidates(task: Task, classes: int) -> dict[str, dict[str, Any]]:
    """Return the algorithms for a task with their fixed parameters. Plug-ins come last."""
    found = dict(BUILT_IN[task])
    if task == "classification":
        family = {"family": "binomial" if classes == 2 else "multinomial"}
        found |= {"gam": family, "lasso": family}
    return found | {name: {} for name, plugin in PLUG_INS.items() if plugin.task == task}


def simplicity_of(algorithm: str) -> int:
    """Rank an algorithm by how easily a person reads its models. A plug-in is unknown, so last."""
    return SIMPLEST_FIRST.index(algorithm) if algorithm in SIMPLEST_FIRST else len(SIMPLEST_FIRST)


def cost_of(algorithm: str) -> int:
    return COSTS.get(algorithm, OTHER_COST)

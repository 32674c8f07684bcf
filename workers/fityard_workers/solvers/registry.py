"""Each algorithm's solver, those of installed plug-ins included."""

from collections.abc import Callable
from typing import Any

from fityard.plugins import load_plugins
from fityard_workers.solvers.gam import solver as gam
from fityard_workers.solvers.gam import warm_up as gam_warm_up
from fityard_workers.solvers.generalized_lasso import solver as generalized_lasso
from fityard_workers.solvers.ipm_pa import cpu as ipm_pa
from fityard_workers.solvers.lasso import solver as lasso
from fityard_workers.solvers.lasso.family_solver import solver_for
from fityard_workers.solvers.lda import solver as lda
from fityard_workers.solvers.mlp import solver as mlp
from fityard_workers.solvers.trend_filter import solver as trend_filter
from fityard_workers.training.solver import Solver, Task

SOLVERS: dict[str, Callable[[Any, Task], Solver]] = {
    "lda": lda.LdaSolver,
    "ipm_pa": ipm_pa.IpmPaSolver,
    "lasso": solver_for,
    "generalized_lasso": generalized_lasso.solver_for,
    "trend_filter": trend_filter.TrendFilterSolver,
    "mlp": mlp.MlpSolver,
    "gam": gam.GamSolver,
}
SOLVERS |= load_plugins("fityard.solvers", SOLVERS)
# Each loads or compiles an algorithm's kernels, so that no job waits for that.
# They are in the order in which a newcomer is likely to need them.
WARM_UPS: dict[str, Callable[[], None]] = {
    "gam": gam_warm_up.warm_up,
    "lasso": lasso.warm_up,
    "ipm_pa": ipm_pa.warm_up,
    "mlp": mlp.warm_up,
    "lda": lda.warm_up,
    "trend_filter": trend_filter.warm_up,
}

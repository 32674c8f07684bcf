"""Released names that are defined elsewhere. Plug-ins import them from here."""

from fityard.features.rows import dense_rows
from fityard_workers.solvers.linear.regression import Regression, deal_folds
from fityard_workers.solvers.linear.scaling import Scaling

__all__ = ["Regression", "Scaling", "deal_folds", "dense_rows"]

"""Loading the API's kernels, or compiling them, before a request waits for that."""

import numpy as np

from fityard.algorithms.additive import ALONE, Axis, Terms
from fityard.algorithms.gam_model import AdditiveModel
from fityard.algorithms.mlp_model import Perceptron
from fityard.algorithms.scores import linear_scores
from fityard.data.kernel_loading import yield_to_parent
from fityard.data.pairs import expansion_of
from fityard.features.rows import dense_piece
from fityard.features.table_columns import Category, Number
from fityard.features.tables import TableEncoder
from fityard.formats import registry


def warm_up() -> None:
    """Run the kernels of the readers, and then those of predictions."""
    registry.warm_up()
    _warm_up_predictions()


def _warm_up_predictions() -> None:
    """Encode a table of one row, and read it in each way that the built-in models do."""
    encoder = TableEncoder([Number("x", 0.0), Category("c", ["a"], pooled=False)])
    X = encoder.blocks(encoder.dataset_of([[1.0, "a"]]))
    rows = np.arange(len(X))
    expansion_of(X, degree=1, normalize=False, intercept=True)  # this counts the entries
    dense_piece(X, rows)
    for precision in (np.float32, np.float64):
        weights = np.zeros((X.width + 1, 1), precision)
        for normalize in (False, True):
            linear_scores(X, rows, weights, normalize=normalize)
    Perceptron([(np.zeros((X.width, 1)), np.zeros(1))], np.empty(0), np.empty(0)).predict(X)
    curve = Terms([Axis(0, True, np.zeros(1), 2)], [(0, ALONE)])
    AdditiveModel("gaussian", curve, np.zeros((1, 2)), np.zeros(1), np.empty((1, 0))).predict(X)


if __name__ == "__main__":
    yield_to_parent()
    warm_up()

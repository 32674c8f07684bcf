"""An approximate Hessian of a fit: exact where it matters, and diagonal elsewhere.

Correlated columns make a fit slow, but only along the directions that the rows determine far better
than the penalty does. Those are few: the broad trends of each curve, and the common levels. They
get a true Gram matrix, from a sample of the rows.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from fityard.data.arrays import Array
from fityard_workers.solvers.gam.design import BY_LEVEL, Design
from fityard_workers.solvers.gam.kernels import directions_at
from fityard_workers.solvers.gam.passes import Curvature

TINY = 1e-100
INTERCEPT_DAMPING = 0.1  # or a class that has seemed absent would take an enormous step
ROUNDING = 1e-4  # of the diagonal. It keeps a Gram matrix of float32 positive definite


class Preconditioner:
    """Stands for the Hessian of each output by itself, at the penalties of `penalise`."""

    def __init__(self, design: Design, curvature: Curvature, penalties: Array, most: int) -> None:
        """Give a Gram matrix to up to `most` weights. `penalties` is (size,)."""
        self._diagonal = curvature.diagonal
        count = design.term_weights
        strength = self._diagonal[:, :count].max(axis=0) / penalties[:count]
        for first, levels in design.plan[design.plan[:, 0] == BY_LEVEL][:, [7, 4]].tolist():
            strength[first : first + levels] = 0
        chosen = np.flatnonzero(strength > 0.5)
        if len(chosen) > most:
            chosen = np.sort(chosen[np.argsort(-strength[chosen], kind="stable")[:most]])
        self._chosen = np.append(chosen, design.size - 1)
        table = design.terms.term_table
        directions = directions_at(curvature.positions, table, design.plan, design.matrices, chosen)
        self._grams = [
            _gram(directions, variance, diagonal[self._chosen])
            for variance, diagonal in zip(curvature.variance, self._diagonal, strict=True)
        ]
        self.penalise(penalties)

    def penalise(self, penalties: Array) -> None:
        """Factorise for other penalties."""
        self._penalties = penalties
        self._inverse = 1 / np.maximum(self._diagonal + penalties, TINY)
        ridge = np.diag(np.append(penalties[self._chosen[:-1]], INTERCEPT_DAMPING))
        # The inverse of each Cholesky factor L. The inverse of the Hessian is L⁻ᵀ · L⁻¹.
        lower = (dpotrf(gram + ridge, lower=1)[0] for gram in self._grams)
        self._factors = [dtrtri(factor, lower=1)[0] for factor in lower]

    def solve(self, gradient: Array) -> Array:
        """Multiply an (outputs, size) gradient by the inverse."""
        step: Array = gradient * self._inverse
        for output, factor in enumerate(self._factors):
            step[output, self._chosen] = (factor @ gradient[output, self._chosen]) @ factor
        return step

    def sizes(self, weights: Array) -> Array:
        """Return (outputs, size): about how much each weight lowers the loss."""
        return np.asarray(weights**2 * self._diagonal)

    def freedom(self) -> Array:
        """Return (outputs, size): how far the rows, and not the penalty, determine each weight."""
        variances = self._inverse.copy()
        for output, factor in enumerate(self._factors):
            variances[output, self._chosen] = np.einsum("ij,ij->j", factor, factor)
        return np.asarray(np.maximum(1 - variances * self._penalties, 0))


def _gram(directions: Array, variance: Array, diagonal: Array) -> Array:
    """Return the weighted Gram matrix of (weights, rows) `directions`.

    `diagonal` is of all rows, and makes up for a rare direction that the sample has missed.
    """
    unit = max(float(variance.max()), TINY)  # float32 cannot hold the largest counts
    scaled = directions * np.sqrt(variance / unit).astype(np.float32)
    gram = (scaled @ scaled.T).astype(np.float64) * unit
    own = gram.diagonal()
    np.fill_diagonal(gram, np.maximum(own * (1 + ROUNDING), diagonal / 4))
    return np.asarray(gram)

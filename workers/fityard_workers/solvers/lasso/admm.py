"""The Lasso by ADMM, on NumPy or CuPy. All alphas of all folds advance as one batch."""

import numpy as np
from scipy.sparse import eye_array

from fityard_workers.backends.device import Device
from fityard_workers.solvers.admm.batch import Batch, Splitting
from fityard_workers.solvers.admm.systems import Eigenbasis
from fityard_workers.solvers.lasso.certificate import Penalty, certify
from fityard_workers.solvers.lasso.path import Path, Request, Steps
from fityard_workers.solvers.linear.grams import fold_errors, reduce_rows, require_admm_memory
from fityard_workers.solvers.linear.regression import Regression


def solve(device: Device, data: Regression, request: Request) -> Steps:
    """Yield the path after each round of iterations, with the alpha that is furthest from done.

    An alpha leaves the batch once its duality gap is within the tolerance in every fold. Source:
    Boyd et al., "Distributed Optimization and Statistical Learning via the Alternating Direction
    Method of Multipliers" (2011), section 6.4.
    """
    xp = device.xp
    require_admm_memory(device, data, 1 if request.alpha else request.n_alphas)
    grams = reduce_rows(device, data)
    gram = grams.train[:, :-1, :-1]  # (problems, columns, columns): all rows, then each fold
    xty, yty = grams.train[:, -1:, :-1], grams.train[:, -1, -1:]
    diagonal, whole_xty = device.to_host(xp.stack([grams.train[0].diagonal(), grams.train[0, -1]]))
    path = Path.empty(request.alphas(whole_xty[:-1]), grams.scaling, len(data.folds))

    # One ρ suits all columns only at one scale, and float32 needs numbers near 1. So ADMM sees
    # columns and a y of unit length, and each column's weight in the penalty makes up for it.
    lengths = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    weight, y_length = 1 / lengths[:-1], lengths[-1]
    unit = xp.asarray(weight)
    system = Eigenbasis.for_identity(xp, gram * unit * unit[:, None])
    identity = eye_array(data.width, format="csr")
    typical = np.median(weight)
    splitting = Splitting(system, xty[:, 0] * unit / y_length, identity, weight / typical)
    l1, l2 = request.penalty(path.alphas)
    scaled = l1 * typical / y_length
    rho = np.clip(scaled**0.75, 1e-4, 1)
    batch = Batch(device, splitting, scaled, l2 * typical**2, rho, data.dtype)

    pending = np.arange(len(path.alphas))
    while True:
        batch.advance(request.max_iter)
        w = batch.state.z * (unit * y_length)
        penalty = Penalty(xp.asarray(l1[pending]), xp.asarray(l2[pending]))
        objectives, gaps = certify(xp, w, xty - w @ gram, xty, yty, penalty)
        excess = (gaps - request.tol * yty / 2).max(axis=0)
        errors = excess if path.cv_mse is None else fold_errors(grams, w[1:]).mean(axis=0)
        # The round's one read from the device.
        seen = device.to_host(
            xp.concatenate([xp.stack([objectives[0], gaps[0], excess, errors]).T, w[0]], axis=1)
        )
        objective, gap, excess, errors = seen[:, :4].T
        done = excess <= 0
        path.objectives[pending] = objective
        path.gaps[pending] = gap
        path.w[pending] = seen[:, 4:]
        path.converged[pending] = done
        if path.cv_mse is not None:
            path.cv_mse[pending] = np.maximum(errors, 0)
        yield path, int(pending[excess.argmax()])
        if done.all() or batch.iterations >= request.max_iter:
            return
        if done.any():
            batch.keep(np.flatnonzero(~done))
            pending = pending[~done]

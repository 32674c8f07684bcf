"""The Lasso by ADMM, on NumPy or CuPy. All alphas of all folds advance as one batch."""

import numpy as np
from scipy.sparse import eye_array

from fityard.data.admm_sizes import admm_keeps_rows
from fityard.data.arrays import Array
from fityard_workers.backends.device import Device
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.admm.batch import Batch, Splitting
from fityard_workers.solvers.lasso.admm_forms import Form, GramForm, RowForm
from fityard_workers.solvers.lasso.certificate import Penalty, certify
from fityard_workers.solvers.lasso.path import Method, Path, Request, State
from fityard_workers.solvers.linear.regression import Regression


class PathAdmm(Method):
    """A step is one round of iterations, and is about the alpha that is furthest from done.

    An alpha leaves the batch once its duality gap is within the tolerance in every fold. Source:
    Boyd et al., "Distributed Optimization and Statistical Learning via the Alternating Direction
    Method of Multipliers" (2011), section 6.4.
    """

    def __init__(
        self, device: Device, data: Regression, request: Request, threads: Threads | None = None
    ) -> None:
        """`threads` prepare the rows for a GPU."""
        self._device, self._request, xp = device, request, device.xp
        penalties = 1 if request.alpha else request.n_alphas
        if data.on_cluster is None and admm_keeps_rows(len(data.rows), data.width):
            form: Form = RowForm(device, data, penalties)
        else:
            form = GramForm(device, data, penalties, threads or Threads(1))
        self._form, self._xty, self._yty = form, form.xty, form.yty
        self.path = Path.empty(request.alphas(form.whole_xty), form.scaling, len(data.folds))
        self.finished, self._pending = False, np.arange(len(self.path.alphas))

        # One ρ suits all columns only at one scale, and float32 needs numbers near 1. So ADMM sees
        # columns and a y of unit length, and each column's weight in the penalty makes up for it.
        weight, y_length = 1 / form.lengths[:-1], form.lengths[-1]
        unit = xp.asarray(weight)
        self._w_per_z, self._y_square = unit * y_length, y_length**2
        identity = eye_array(data.width, format="csr")
        typical = np.median(weight)
        target = self._xty[:, 0] * unit / y_length
        splitting = Splitting(form.system, target, identity, weight / typical)
        l1, l2 = request.penalty(self.path.alphas)
        scaled = l1 * typical / y_length
        rho = np.clip(scaled**0.75, 1e-4, 1)
        self._batch = Batch(device, splitting, scaled, l2 * typical**2, rho, data.dtype)

    def _pending_penalty(self) -> Penalty:
        return Penalty(
            *map(self._device.xp.asarray, self._request.penalty(self.path.alphas[self._pending]))
        )

    def start_from(self, w: Array) -> None:
        xp, state = self._device.xp, self._batch.state
        start = xp.asarray(w[None, None])
        correlation = self._xty - self._form.times_gram(start)
        objective, _ = certify(
            xp, start, correlation, self._xty, self._yty, self._pending_penalty()
        )
        if self._device.to_host(objective < self._yty / 2).all():
            # At the optimum, the multipliers are the correlations.
            state.z[:] = start / self._w_per_z
            state.u[:] = correlation * (self._w_per_z / self._y_square) / state.rho[..., None]

    def step(self) -> int:
        xp, request, batch = self._device.xp, self._request, self._batch
        path, pending, xty, yty = self.path, self._pending, self._xty, self._yty
        batch.advance(request.max_iter)
        w = batch.state.z * self._w_per_z
        correlation = xty - self._form.times_gram(w)
        objectives, gaps = certify(xp, w, correlation, xty, yty, self._pending_penalty())
        excess = (gaps - request.tol * yty / 2).max(axis=0)
        figures = [objectives[0], gaps[0], excess]
        if path.cv_mse is not None:
            figures.extend(self._form.fold_errors(w[1:]))
        # The round's one read from the device.
        seen = self._device.to_host(xp.concatenate([xp.stack(figures).T, w[0]], axis=1))
        objective, gap, excess = seen[:, :3].T
        done = excess <= 0
        path.objectives[pending] = objective
        path.gaps[pending] = gap
        path.w[pending] = seen[:, len(figures) :]
        path.converged[pending] = done
        if path.cv_mse is not None:
            path.score(pending, np.maximum(seen[:, 3 : len(figures)].T, 0))
        self.finished = bool(done.all()) or batch.iterations >= request.max_iter
        if done.any() and not self.finished:
            batch.keep(np.flatnonzero(~done))
            self._pending = pending[~done]
        return int(pending[excess.argmax()])

    def state(self) -> State:
        batch = self._batch.snapshot()
        return {"pending": self._pending, "finished": self.finished, "batch": batch}

    def restore(self, path: Path, state: State) -> None:
        self.path, self._pending, self.finished = path, state["pending"], state["finished"]
        self._batch.restore(state["batch"])

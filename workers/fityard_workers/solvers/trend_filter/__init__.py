"""Trend filtering: a piecewise polynomial fit x to one signal y.

    minimise  ½ Σ (y − x)² + lam ‖Dx‖₁,  where Dx = np.diff(x, order + 1)

A knot is an entry of Dx that is not zero, and v is the dual variable, with |v| ≤ lam. For a signal
of n points, y and x are (n,), and Dx and v are (n − order − 1,).

`solver` wraps the values in a `fitting.Signal`, which removes their trend and scale. If no lam is
given, `selection` searches for one. Each fit is made by one of three methods, which all have the
interface in `method` and stop by the duality gap of `certificate`:

- `fused` solves order 0 directly.
- `interior_point` solves orders 1 to 3, with `kernels` and the linear solver in `smoother`.
- `admm` solves orders 0 and 1 on the CPU or a GPU.

The last two end with `polish`, which makes the knots exact.
"""

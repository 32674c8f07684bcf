"""Batched ADMM for a quadratic plus a weighted ‖Dw‖₁, on NumPy or CuPy.

The Lasso, the generalized Lasso and the trend filter each describe their problem as a
`batch.Splitting`, and advance a `batch.Batch` until their own stopping test is met. One step is

    rhs = target + ρ D'(z - u)                  steps: pull_back
    x   = (G + ρ D'D)⁻¹ rhs                     systems
    z   = soft_threshold(Dx + u);  u += Dx - z  steps: shrink, with over-relaxation

`steps` has the first and last lines in NumPy, and `kernels.cu` has them for the GPU.
"""

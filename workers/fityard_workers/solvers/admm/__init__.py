"""Batched ADMM for a quadratic plus a weighted ‖Dw‖₁, on NumPy or CuPy."""

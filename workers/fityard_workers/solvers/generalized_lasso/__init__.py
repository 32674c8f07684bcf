"""Regression with a penalty on ‖Dw‖₁, such as the fused Lasso.

`solver` builds D from the parameters. `admm` reduces the rows to a Gram matrix and iterates on the
CPU or a GPU. Once it has found which entries of Dw are zero, `polish` solves for that pattern
exactly, so that fused coefficients are equal to the last bit. Without an `alpha`, `path` repeats
that for falling alphas, in each fold.
"""

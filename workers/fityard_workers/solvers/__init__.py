"""The code that trains: one folder for each algorithm, and two that several of them share.

An algorithm's parameters and model are defined in `fityard.algorithms`, where the API can use them
too. Its folder here holds a `Solver`, which `registry` finds by the algorithm's name. The solver is
given a `Task` with encoded rows, does one step whenever the Trainer asks, and at the end hands over
a model. It knows nothing of jobs or of Redis.

    linear/   the rows, scaling, Gram matrices and penalties of the linear regressions
    admm/     batched ADMM, for lasso, generalized_lasso and trend_filter

Kernels are plain functions over arrays that numba compiles. They check no bounds. Many cast their
indices to unsigned (`U`), because numba tests each signed index for being negative. Sparse rows
reach a kernel as the three arrays of `fityard.data.matrix.SparseRows`.
"""

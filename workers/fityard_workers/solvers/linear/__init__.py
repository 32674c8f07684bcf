"""What the linear regressions share, whatever their penalty and their method.

A solver wraps its training rows in a `regression.Regression`, with their weights and folds.
`grams.reduce_rows` reads those rows once and gives a Gram matrix for each fold, with the
`scaling.Scaling` that centres and scales the columns. The solver finds the coefficients of the
scaled columns, and `Scaling.original` turns them into the user's units. `penalties` builds the
sparse matrices D for a penalty on Dw. `losses` has the families for classes and counts.

Nothing here imports the service, so it all runs on a GPU machine that has only NumPy, SciPy, numba
and CuPy.
"""

"""adelie's side of `benchmarks.families`. It is run as a script, in adelie's own environment.

Each line of input is a JSON request for one path. The line in reply has the seconds that it took,
and the path is then in the file that the request named.
"""

import json
import sys
import time

import adelie
import numpy as np


def solve(family: str, problem: str, result: str, tol: float) -> float:
    """Fit the path of the arrays in the file `problem`, and write it to `result`."""
    with np.load(problem) as arrays:
        X, y, alphas = arrays["X"], arrays["y"], arrays["alphas"]
    started = time.perf_counter()
    path = adelie.grpnet(
        X,
        getattr(adelie.glm, family)(y),
        lmda_path=alphas,
        tol=tol,
        irls_tol=tol,
        max_iters=10**8,
        early_exit=False,
        n_threads=1,
        progress_bar=False,
    )
    seconds = time.perf_counter() - started
    np.savez(result, coef=path.betas.toarray(), intercept=path.intercepts)
    return seconds


if __name__ == "__main__":
    for line in sys.stdin:
        print(solve(**json.loads(line)), flush=True)

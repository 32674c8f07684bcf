"""A peer's side of `benchmarks.paths`. It is run as a script, in an environment that has the peer.

Each line of input is a JSON request for one path. The line in reply has the seconds that it took,
and the path is then in the file that the request named. A path that takes too long ends the process
with SIGALRM.
"""

import json
import signal
import sys
import time
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix, issparse


def adelie(X: Any, y: Any, alphas: Any, family: str, tol: float) -> tuple[Any, Any]:
    """Return the coefficients, (alphas, features), and intercepts. Sparse X has no intercept."""
    import adelie

    path = adelie.grpnet(
        adelie.matrix.sparse(X, method="naive") if issparse(X) else X,
        getattr(adelie.glm, family)(y),
        lmda_path=alphas,
        intercept=not issparse(X),
        tol=tol,
        irls_tol=tol,
        max_iters=10**8,
        early_exit=False,
        n_threads=1,
        progress_bar=False,
    )
    return path.betas, path.intercepts


def celer(X: Any, y: Any, alphas: Any, family: str, tol: float) -> tuple[Any, Any]:
    from celer import celer_path

    coef = celer_path(X, y, "lasso", alphas=alphas, tol=tol, max_iter=1000)[1]
    return coef.T, np.zeros(len(alphas))


def skglm(X: Any, y: Any, alphas: Any, family: str, tol: float) -> tuple[Any, Any]:
    """Its tolerance has the unit of alpha, so it is taken as a share of the largest."""
    from skglm import Lasso

    model = Lasso(tol=tol * alphas[0], max_iter=1000, fit_intercept=False)
    return model.path(X, y, alphas)[1].T, np.zeros(len(alphas))


PEERS = {"adelie": adelie, "celer": celer, "skglm": skglm}


@cache
def warmed_up(peer: str, family: str, problem: str) -> tuple[Any, Any, Any]:
    """Read X, y and the alphas, and let the peer load and compile on a corner of them."""
    with np.load(problem) as arrays:
        y, alphas = arrays["y"], arrays["alphas"]
        if "X" in arrays:
            X = arrays["X"]
        else:
            X = csc_matrix(
                (arrays["data"], arrays["indices"], arrays["indptr"]), shape=arrays["shape"]
            )
    PEERS[peer](X[:, :50], y, alphas / 10, family, 1e-3)
    return X, y, alphas


def solve(peer: str, family: str, problem: str, result: str, tol: float, limit: float) -> float:
    """Fit the path of the arrays in the file `problem`, and write it to `result`."""
    arrays = warmed_up(peer, family, problem)
    signal.setitimer(signal.ITIMER_REAL, limit)
    started = time.perf_counter()
    coef, intercept = PEERS[peer](*arrays, family, tol)
    seconds = time.perf_counter() - started
    signal.setitimer(signal.ITIMER_REAL, 0)
    coef = csr_matrix(coef)
    np.savez(result, data=coef.data, indices=coef.indices, indptr=coef.indptr, intercept=intercept)
    return seconds


if __name__ == "__main__":
    for line in sys.stdin:
        print(solve(**json.loads(line)), flush=True)

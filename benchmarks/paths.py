"""A Lasso path beside that of a peer, solver against solver and on one thread each.

A peer runs in a process of its own, since adelie pins an old NumPy, and times itself. It gets
columns that are ready before its clock starts, while we scale and transpose ours within our time.
Its tolerance means something else than ours, so it gets the loosest power of ten with which its
objective is as low as ours, to within our own tolerance.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.special import xlogy
from sklearn.datasets import dump_svmlight_file

from benchmarks.harness import Row, duration, speedup, training, upload
from benchmarks.timing import Run, take_turns
from fityard.data.arrays import Array
from tests.support.processes import Serve
from tests.support.samples import arrays_of

HERE = Path(__file__).parent
ADELIE_PYTHON = HERE.parent / ".venv-adelie" / "bin" / "python"
TOL, ADELIE_DEFAULT = 1e-6, 1e-7
TOLS = [10.0**-k for k in range(2, 15)]


class Problem(NamedTuple):
    """Dense X is standardised and has an intercept. Sparse X is in CSC form, and has neither."""

    family: str
    X: Any
    y: Array
    n_alphas: int
    alpha_min_ratio: float

    def alphas(self) -> Array:
        residual = self.y if issparse(self.X) else self.y - self.y.mean()
        largest = float(np.abs(residual @ self.X).max()) / len(self.y)
        return largest * np.geomspace(1, self.alpha_min_ratio, self.n_alphas)


class CutOffError(Exception):
    """A peer was stopped at its time limit. The message says at which tolerance."""


class Comparison:
    """One problem, uploaded for us and written to `folder` for the peers.

    Each side is timed `repeats` times. A peer is cut off after `limit` seconds, or never if 0.
    """

    def __init__(
        self, serve: Serve, folder: Path, problem: Problem, repeats: int, limit: float = 0
    ) -> None:
        self._serve, self._problem, self._repeats, self._limit = serve, problem, repeats, limit
        self._file, self._result = folder / "problem.npz", folder / "result.npz"
        X, y, self._alphas = problem.X, problem.y, problem.alphas()
        if issparse(X):
            ours = folder / "problem.libsvm"
            dump_svmlight_file(X.tocsr(), y, str(ours), zero_based=False)
            columns = {"data": X.data, "indices": X.indices, "indptr": X.indptr, "shape": X.shape}
        else:
            ours, columns = self._file, {"X": np.asfortranarray(X)}
            np.savez(ours, X=X, y=y)
        self.dataset = upload(serve, ours)
        np.savez(self._file, y=y, alphas=self._alphas, **columns)

    def _ours(self) -> Run:
        family, X, _, n_alphas, ratio = self._problem
        params = {"family": family, "n_alphas": n_alphas, "alpha_min_ratio": ratio}
        params |= {"cv": 0, "tol": TOL}
        params |= dict.fromkeys(["standardize", "fit_intercept"], not issparse(X))
        return training(self._serve, "lasso", self.dataset, params=params, validation=0, threads=1)

    def _theirs(self, peer: str, process: subprocess.Popen[str], tol: float) -> Run:
        """The result is the objective at each alpha."""
        assert process.stdin is not None
        assert process.stdout is not None
        request = {"peer": peer, "family": self._problem.family, "tol": tol, "limit": self._limit}
        files = {"problem": str(self._file), "result": str(self._result)}
        print(json.dumps(request | files), file=process.stdin, flush=True)
        reply = process.stdout.readline()
        if not reply and process.wait() == -signal.SIGALRM:
            raise CutOffError(f"{peer}, `tol` {tol:.0e}:")
        with np.load(self._result) as path:
            shape = len(self._alphas), self._problem.X.shape[1]
            coef = csr_array((path["data"], path["indices"], path["indptr"]), shape=shape)
            return Run(float(reply), self._objectives(coef, path["intercept"]))

    def _objectives(self, coef: csr_array, intercept: Array) -> Array:
        """Return half the mean deviance and the penalty, for each row of (alphas, features)."""
        family, X, y = self._problem[:3]
        scores = (X @ coef.toarray().T).T + intercept[:, None]
        if family == "gaussian":
            losses = (y - scores) ** 2 / 2
        elif family == "binomial":
            losses = np.logaddexp(0, scores) - y * scores
        else:
            losses = np.exp(scores) - y * scores + xlogy(y, y) - y
        return losses.mean(axis=1) + self._alphas * abs(coef).sum(axis=1)

    def _our_objectives(self, job: dict[str, Any]) -> Array:
        """Return a job's objective at each alpha, having checked that it solved the same path."""
        assert job["stop_reason"] == "converged"
        export = arrays_of(self._serve.api.export(job))
        np.testing.assert_allclose(export["alphas"], self._alphas, rtol=1e-6)
        if self._problem.family == "gaussian":  # the columns are centred, so it never changes
            intercepts = np.full(len(self._alphas), export["intercept"])
        else:
            intercepts = export["intercept_path"]
        return self._objectives(csr_array(export["coef_path"]), intercepts)

    @cached_property
    def _goal(self) -> Array:
        """The objectives that a peer must reach. This run also warms us up."""
        return self._our_objectives(self._ours().result)

    def _timed(self, peer: str, process: subprocess.Popen[str], tol: float) -> tuple[Run, Run]:
        """Return our fastest run and the peer's, both with their objectives."""
        theirs = partial(self._theirs, peer, process, tol)
        ours, fastest = take_turns(self._repeats, self._ours, theirs)
        return Run(ours.seconds, self._our_objectives(ours.result)), fastest

    def at_equal_objective(self, what: str, peer: str, target: float | None) -> Row:
        """Compare the times to the same objective. A peer that is cut off gives a lower bound."""
        goal = self._goal
        try:
            with _peer_process(peer) as process:
                search = partial(self._theirs, peer, process)
                tol = next(tol for tol in TOLS if _excess(search(tol).result, goal) <= TOL)
                ours, theirs = self._timed(peer, process, tol)
        except CutOffError as error:
            seconds = take_turns(self._repeats, self._ours)[0].seconds
            quality = "no looser `tol` reached our objective"
            row = speedup(what, seconds, f"{error} cut off at", self._limit, target or 0, quality)
            row = row._replace(result=f"over {row.result}")
        else:
            assert _excess(ours.result, theirs.result) <= TOL
            name, quality = f"{peer}, `tol` {tol:.0e}:", _quality(ours, theirs)
            row = speedup(what, ours.seconds, name, theirs.seconds, target or 0, quality)
        return row._replace(target="", met=None) if target is None else row

    def beside_adelie_default(self, what: str, target: float | None) -> Row:
        """Compare with adelie at its own tolerance, however far above our objective that ends."""
        try:
            with _peer_process("adelie") as process:
                ours, theirs = self._timed("adelie", process, ADELIE_DEFAULT)
        except CutOffError:
            return Row(
                what, "", f"adelie's default: cut off at {duration(self._limit)}", "", "", None
            )
        times = ours.seconds, "adelie's default:", theirs.seconds
        row = speedup(what, *times, target or 0, _quality(ours, theirs))
        return row._replace(target="", met=None) if target is None else row


@contextmanager
def _peer_process(peer: str) -> Iterator[subprocess.Popen[str]]:
    """Start `peer_paths.py`, which ends when its input does."""
    python = ADELIE_PYTHON if peer == "adelie" else Path(sys.executable)
    if not python.exists():
        raise SystemExit(f"There is no {python}. Run this suite with `make bench`.")
    pools = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"]
    command = [str(python), "-P", str(HERE / "peer_paths.py")]
    pipe, environment = subprocess.PIPE, os.environ | dict.fromkeys(pools, "1")
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, text=True) as process:
        yield process


def _excess(objectives: Array, others: Array) -> float:
    """Return the most by which a path is above another, as a share of the objective at w = 0."""
    return max(float(np.max(objectives - others) / others[0]), 0.0)


def _quality(ours: Run, theirs: Run) -> str:
    above, below = _excess(ours.result, theirs.result), _excess(theirs.result, ours.result)
    return f"our objective from {below:.0e} below to {above:.0e} above"

"""The linear solve of a step, (G + ρ D'D) x = rhs, from one factorisation that serves every ρ."""

from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np

from fityard_workers.backends.device import DeviceArray

Solve = Callable[[DeviceArray], DeviceArray]
NULL = 1e-13  # an eigenvalue below this share of the largest counts as zero


class System(Protocol):
    def at(self, rho: DeviceArray) -> Solve:
        """Return the function from rhs to x, which are both (folds, penalties, columns).

        `rho` is (folds, penalties), and the solve has its precision.
        """


class Eigenbasis:
    """For each fold, a basis V in which both V'GV and V'D'DV are diagonal.

    Then x = V (V'rhs / (of_gram + ρ of_penalty)). `basis` is (folds, columns, columns), and the two
    diagonals are (folds, columns).
    """

    def __init__(self, basis: DeviceArray, of_gram: DeviceArray, of_penalty: DeviceArray) -> None:
        self._basis, self._of_gram, self._of_penalty = basis, of_gram[:, None], of_penalty[:, None]
        # CuPy's batched product would copy a transposed view every time. On the host, a copy would
        # only crowd the cache.
        back = basis.transpose(0, 2, 1)
        self._back = back if isinstance(basis, np.ndarray) else back.copy()
        self._rounded: dict[Any, tuple[DeviceArray, DeviceArray]] = {}

    @classmethod
    def for_identity(cls, xp: Any, grams: DeviceArray) -> Self:
        """Factorise for D = I. `grams` is (folds, columns, columns)."""
        basis, values = xp.empty_like(grams), xp.empty(grams.shape[:2])
        for fold in range(len(grams)):  # cuSOLVER's batched routine is for tiny matrices
            values[fold], basis[fold] = xp.linalg.eigh(grams[fold])
        return cls(basis, xp.maximum(values, 0), xp.ones_like(values))

    @classmethod
    def for_penalty(cls, xp: Any, gram: DeviceArray, normal: DeviceArray) -> Self:
        """Factorise for one fold and any D. `normal` is D'D, of the shape of `gram`.

        G + D'D may be singular, so it is whitened by its eigenvalues and not by Cholesky. In a
        direction that neither term sees, x is left at zero.
        """
        values, vectors = xp.linalg.eigh(gram + normal)
        seen = values > NULL * values[-1]
        whitening = vectors * (seen / xp.sqrt(xp.where(seen, values, 1.0)))
        share, rotation = xp.linalg.eigh(whitening.T @ normal @ whitening)
        share = xp.clip(share, 0.0, 1.0)
        return cls((whitening @ rotation)[None], (1 - share)[None], share[None])

    def _bases(self, dtype: Any) -> tuple[DeviceArray, DeviceArray]:
        """Return V and V' in `dtype`. They are rounded once, and not with every change of ρ."""
        if dtype not in self._rounded:
            basis, back = (part.astype(dtype, copy=False) for part in (self._basis, self._back))
            self._rounded = {dtype: (basis, back)}
        return self._rounded[dtype]

    def factors(self, rho: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        """Return V and 1 / (of_gram + ρ of_penalty), in the precision of `rho`."""
        scale = (1 / (self._of_gram + rho[..., None] * self._of_penalty)).astype(rho.dtype)
        return self._bases(rho.dtype)[0], scale

    def at(self, rho: DeviceArray) -> Solve:
        (basis, scale), back = self.factors(rho), self._bases(rho.dtype)[1]
        return lambda rhs: ((rhs @ basis) * scale) @ back


def times(batch: DeviceArray, matrix: DeviceArray) -> DeviceArray:
    """Return batch @ matrix as one product of two matrices, for which CuPy copies no transpose."""
    flat = batch.reshape(-1, batch.shape[-1]) @ matrix
    return flat.reshape(*batch.shape[:-1], matrix.shape[1])


class RowSpace:
    """D = I and G = A'A, where A has fewer rows than columns (Boyd et al. 2011, section 4.2.4).

    By the matrix inversion lemma, x = (rhs - A'(AA' + ρI)⁻¹ A rhs) / ρ. The folds share X, which is
    (rows, columns). A fold's A is C X: C subtracts the mean under its `shares`, (folds, rows), if
    `centred`, and multiplies each row by the root of its share. With AA' = Q Λ Q', only C'Q and Λ
    are kept. The subtraction cancels digits as ρ falls, so the solve is always in float64.
    """

    def __init__(self, xp: Any, X: DeviceArray, shares: DeviceArray, centred: bool) -> None:
        self._X, inner = X, X @ X.T
        self._basis = xp.empty((len(shares), len(X), len(X)))
        self._values = xp.empty((len(shares), 1, len(X)))
        for fold, share in enumerate(shares):
            root, own = xp.sqrt(share), inner
            if centred:
                own = inner - share @ inner
                own -= (own @ share)[:, None]
            values, vectors = xp.linalg.eigh(own * root * root[:, None])
            vectors = vectors * root[:, None]
            if centred:
                vectors -= share[:, None] * vectors.sum(axis=0)
            self._values[fold, 0], self._basis[fold] = xp.maximum(values, 0), vectors
        self._back = self._basis.transpose(0, 2, 1).copy()

    def at(self, rho: DeviceArray) -> Solve:
        exact = rho.astype("float64")[..., None]
        scale = 1 / (self._values + exact)

        def solve(rhs: DeviceArray) -> DeviceArray:
            rhs = rhs.astype("float64", copy=False)
            by_row = ((times(rhs, self._X.T) @ self._basis) * scale) @ self._back
            return ((rhs - times(by_row, self._X)) / exact).astype(rho.dtype, copy=False)

        return solve


class Cosines:
    """G = I, and D takes first or second differences of a signal.

    Mirrored at its end, the signal is periodic, and L = D₁'D₁ is diagonal in its Fourier basis.
    D₂'D₂ is L² less the squares of L's first and last rows, which Woodbury's identity puts right.
    """

    def __init__(self, xp: Any, length: int, order: int) -> None:
        self._xp, self._length, self._order = xp, length, order
        laplacian = 4 * np.sin(np.pi * np.arange(length + 1) / (2 * length)) ** 2
        self._spectrum = xp.asarray(laplacian ** (order + 1))

    def at(self, rho: DeviceArray) -> Solve:
        xp, length = self._xp, self._length

        def diagonal(rhs: DeviceArray, gain: DeviceArray) -> DeviceArray:
            mirrored = xp.concatenate([rhs, rhs[..., ::-1]], axis=-1)
            return xp.fft.irfft(xp.fft.rfft(mirrored) * gain)[..., :length]

        exact = rho.astype("float64")[..., None]
        gain = 1 / (1 + exact * self._spectrum)
        rounded = gain.astype(rho.dtype)
        if self._order == 0:
            return lambda rhs: diagonal(rhs, rounded)

        edge = xp.zeros((*rho.shape, length))
        edge[..., 0], edge[..., 1] = 1.0, -1.0
        first = diagonal(edge, gain)
        own = 1 / exact - (first[..., :1] - first[..., 1:2])
        other = first[..., -1:] - first[..., -2:-1]
        # The two ends mirror each other, so the 2 × 2 system has a closed form.
        left = ((own * first + other * first[..., ::-1]) / (own**2 - other**2)).astype(rho.dtype)

        def solve(rhs: DeviceArray) -> DeviceArray:
            x = diagonal(rhs, rounded)
            at_start, at_end = x[..., :1] - x[..., 1:2], x[..., -1:] - x[..., -2:-1]
            return x + at_start * left + at_end * left[..., ::-1]

        return solve

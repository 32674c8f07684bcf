"""Dense columns rounded to a byte a value, which clear most columns at an eighth of the reading.

On wide data, most of a path's time would go into checking that the columns outside the working set
may stay out. With q for a rounded column x, and s for the rounded residual r,

    |x'r| ≤ |q's| + ‖x - q‖ ‖r‖ + ‖q‖ ‖r - s‖,

and only a column for which that bound passes the penalty is read in full. So the check is exact.
"""

import numpy as np
from scipy.linalg.blas import dnrm2

from fityard.data.arrays import Array, scratch_array
from fityard.data.compiled import kernel, summing_kernel
from fityard_workers.solvers.lasso.dense_columns import dot_dense

U = np.uint64
LEAST_SCREENED = 1000  # with fewer columns, the working set soon has a good part of them
LARGEST = 127
LANES = 64  # rows are padded to a multiple of this, so that SIMD leaves no slow remainder


class Screen:
    """The rounded copy of `columns`, which is (columns, rows)."""

    def __init__(self, columns: Array) -> None:
        padded = -(-columns.shape[1] // LANES) * LANES
        self._columns, self._rounded = columns, scratch_array((len(columns), padded), np.int8)
        # A vector is rounded at this length, at which no product overflows 32 bits.
        self._length = min(2**15 - 1, 2**30 / (LARGEST * padded**0.5))
        vector_error = 0.5 * padded**0.5 / self._length
        self._units, self._errors = _round(columns, self._rounded, vector_error)

    def correlate(self, vector: Array, level: float) -> Array:
        """Return each column's product with the (rows,) `vector`.

        A product is exact if its size passes `level`. Else it is rough, and stays within `level`.
        """
        length = float(dnrm2(vector)) or 1.0
        rounded = np.zeros(self._rounded.shape[1], np.int16)
        rounded[: len(vector)] = np.rint(vector / length * self._length)
        products: Array = _rough_products(self._rounded, rounded) * self._units
        products *= length / self._length
        doubtful = np.flatnonzero(~(np.abs(products) + self._errors * length <= level))
        products[doubtful] = dot_dense(self._columns, doubtful, vector[None], 0)[0]
        return products


@summing_kernel
def _round(columns: Array, rounded: Array, vector_error: float) -> tuple[Array, Array]:
    """Fill `rounded`. Return each column's unit, and its most error with a vector of length 1."""
    units, errors = np.zeros((2, len(columns)))
    for j, column in enumerate(columns):
        # Sizes are ordered as their bits are, and the largest of integers is found in SIMD.
        bits, top = column.view(np.int64), 0
        for i in range(U(len(column))):
            top = max(top, bits[i] & 0x7FFF_FFFF_FFFF_FFFF)
        unit = np.int64(top).view(np.float64) / LARGEST
        if unit > 1e-300:
            per_unit, missed, squares = 1 / unit, 0.0, 0.0
            for i in range(U(len(column))):
                exact = column[i] * per_unit
                whole = np.rint(exact)
                rounded[j, i] = np.int32(whole)
                missed += (exact - whole) ** 2
                squares += whole**2
            units[j], errors[j] = unit, unit * (np.sqrt(missed) + vector_error * np.sqrt(squares))
        else:
            errors[j] = unit * LARGEST * len(column)
    return units, errors


@kernel
def _rough_products(rounded: Array, vector: Array) -> Array:
    products = np.empty(len(rounded))
    for j in range(len(rounded)):
        product = 0
        for i in range(U(len(vector))):
            product += rounded[j, i] * vector[i]
        products[j] = np.int32(product)  # this lets the compiler sum in 32 bits
    return products

"""How large the products of a regression's columns are, and so which form a solver takes.

The service uses the same rules as the solver, in order to refuse a job that would not fit.
`folds` counts the parts that the rows are cut into: for folds in time, one more than are tested.
"""

MAX_BYTES = 2 << 30
LEAST_LEVELS = 400  # with fewer, a full Gram matrix stays in the cache anyway
ALWAYS_TALL = 200  # so few columns are worth a Gram matrix, however few the rows


def grams_bytes(width: int, folds: int) -> int:
    """Estimate the peak memory of the Gram matrices of all folds."""
    return 8 * (width + 2) ** 2 * (2 * folds + 4)


def least_grams_bytes(width: int, folds: int) -> int:
    """Count only the Gram matrices that are surely held at once: two a fold, and their total."""
    return 8 * width**2 * (2 * folds + 1)


def columns_bytes(rows: int, dense_width: int, folds: int) -> int:
    """Count what wide data takes as columns. Sparse ones are mapped, and have `dense_width` 0.

    Each row also has its target, a residual, and a byte in each fold's mask. Weights are mapped.
    """
    return rows * (8 * dense_width + 16 + folds)


def counts_bytes(numbers: int, levels: int, folds: int, weighted: bool) -> int:
    """Estimate the memory of a table's products if those of its levels are held as counts."""
    problems = folds + 1 if folds > 1 else 1
    cell = 8 if weighted else 4
    return problems * (cell * levels**2 + 16 * (numbers + 2) * (numbers + levels))


def grams_fit(rows: int, width: int, folds: int) -> bool:
    """Tell whether data is tall and narrow enough for Gram matrices."""
    return width <= max(rows, ALWAYS_TALL) and grams_bytes(width, folds) <= MAX_BYTES


def counts_fit(rows: int, numbers: int, levels: int, folds: int, weighted: bool) -> bool:
    """Tell whether a table without text is best held as counts."""
    many_levels = levels >= max(LEAST_LEVELS, numbers)
    tall = numbers + levels <= rows < 2**31
    return many_levels and tall and counts_bytes(numbers, levels, folds, weighted) <= MAX_BYTES

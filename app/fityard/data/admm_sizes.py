"""Which matrix ADMM factorises, and how large it may be. The service and the solver share this."""

from fityard.data.gram_sizes import ALWAYS_TALL

MAX_ADMM_FEATURES = 8192  # the side of the factorised matrix, so for wide data the most rows
MAX_ADMM_CELLS = 2**30  # of wide rows, which ADMM holds as a dense array


def admm_keeps_rows(rows: int, width: int) -> bool:
    """Tell whether the Lasso's ADMM factorises a rows × rows matrix, and not the Gram matrix."""
    return width > MAX_ADMM_FEATURES or width > max(2 * rows, ALWAYS_TALL)

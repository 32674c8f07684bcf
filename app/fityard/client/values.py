"""Tables and arrays in memory, written in a format that the service reads."""

from typing import IO, Any

from fityard.distribution import may_need_numpy_and_arrow

USE_A_TABLE = "Put X and y into one DataFrame, and name y's column in `target`."


@may_need_numpy_and_arrow()
def write_values(data: Any, file: IO[bytes]) -> tuple[str, str]:
    """Write `data` to `file`, and return a name for the file and its format.

    A table or a single column becomes Parquet. X or (X, y) becomes npz, or LIBSVM if X is sparse.
    """
    X, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    if hasattr(X, "tocsr"):
        _write_sparse(X, y, file)
        return "arrays.svm", "libsvm"
    if (table := _as_table(X)) is None:
        _write_dense(X, y, file)
        return "arrays.npz", "npz"
    if y is not None:
        raise TypeError(f"X is a table or a single column. {USE_A_TABLE}")

    import pyarrow.parquet as pq

    pq.write_table(table, file)
    return "frame.parquet", "parquet"


def _as_table(data: Any) -> Any:
    """Return `data` as an Arrow table, or None if it is rows of numbers.

    A single column keeps its name, or is called `text` or `y`.
    """
    import numpy as np
    import pyarrow as pa

    if hasattr(data, "columns") and hasattr(data, "iloc"):
        return pa.Table.from_pandas(data, preserve_index=False)
    if hasattr(data, "columns") or isinstance(data, dict):
        return pa.table(data)
    is_list = isinstance(data, list) and len(data) > 0
    if is_list and isinstance(data[0], dict):
        return pa.Table.from_struct_array(pa.array(data, from_pandas=True))
    if not (np.ndim(data[0]) == 0 if is_list else getattr(data, "ndim", None) == 1):
        return None
    column = pa.array(data, from_pandas=True)
    name = getattr(data, "name", None)
    if not isinstance(name, str):
        is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        name = "text" if is_text else "y"
    return pa.table({name: column})


def _numbers(values: Any, name: str) -> Any:
    import numpy as np

    array = np.asarray(values)
    if array.dtype == object and all(isinstance(v, int | float | np.number) for v in array.flat):
        return array.astype(np.float64)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} holds something other than numbers. {USE_A_TABLE}")
    return array


def _write_dense(X: Any, y: Any, file: IO[bytes]) -> None:
    import numpy as np

    arrays = {"X": X} if y is None else {"X": X, "y": y}
    np.savez(file, allow_pickle=False, **{k: _numbers(v, k) for k, v in arrays.items()})


def _write_sparse(X: Any, y: Any, file: IO[bytes]) -> None:
    """Write LIBSVM in which a column's id is its position from 0, as it is for a dense X."""
    X = X.tocsr().astype(float)
    X.sum_duplicates()
    labels = [""] * X.shape[0] if y is None else _numbers(y, "y").ravel().astype(float).tolist()
    if len(labels) != X.shape[0]:
        raise ValueError(f"X has {X.shape[0]} rows and y has {len(labels)}. Give one label a row.")
    for label, start, stop in zip(labels, X.indptr[:-1], X.indptr[1:], strict=True):
        entries = map("{}:{!r}".format, X.indices[start:stop].tolist(), X.data[start:stop].tolist())
        line = f"{label} {' '.join(entries)}".strip()
        file.write(f"{line or '0:0'}\n".encode())  # a blank line would be no row

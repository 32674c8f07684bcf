import gzip
import tracemalloc

import numpy as np
import pytest

from fityard.errors import BadInput
from fityard.features.ids import IdEncoder
from fityard.formats.matrices import npz as reader
from tests.support.tables import npz, read

X = np.arange(35).reshape(7, 5)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("dtype", "kept"), [("f4", "f4"), (">f8", "f8"), ("i8", "f8"), ("u1", "f4")]
)
def test_every_layout_gives_the_same_matrix(monkeypatch, save, order, dtype, kept):
    monkeypatch.setattr(reader, "PIECE_VALUES", 11)
    matrix = read(npz(save, X=X.astype(dtype, order=order), y=X[:, :1]))
    np.testing.assert_array_equal(matrix.rows, X.astype(kept), strict=True)
    np.testing.assert_array_equal(matrix.labels, X[:, 0])
    assert matrix.rows.flags.c_contiguous
    assert IdEncoder(np.arange(5)).transform(matrix) is matrix.rows


@pytest.mark.parametrize("order", "CF")
def test_several_targets_and_weights_are_kept(monkeypatch, order):
    monkeypatch.setattr(reader, "PIECE_VALUES", 4)
    y = np.array(X[:, :3] / 2, order=order)
    matrix = read(npz(X=X, y=y, weight=X[:, :1]))
    np.testing.assert_array_equal(matrix.labels, y, strict=True)
    np.testing.assert_array_equal(matrix.weights, X[:, 0].astype(float), strict=True)


def test_labels_are_optional_and_the_file_may_be_packed():
    matrix = read(gzip.compress(npz(X=X)), name="a.npz.gz")
    np.testing.assert_array_equal(matrix.rows, X)
    assert matrix.labels is None


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        (npz(X=np.where(X == 17, np.nan, X)), r"X\[3, 2\] is nan"),
        (npz(X=X, y=np.where(X[:, 0] == 5, np.inf, 0)), r"y\[1\] is inf"),
        (npz(X=X.astype(object)), "type object"),
        (npz(X=X[0]), "rows × columns"),
        (npz(X=X[:0]), "no rows"),
        (npz(X=X, y=X[0]), "each of 7 rows"),
        (npz(X=X, y=X[:, :0]), "rows × targets"),
        (npz(X=X, y=X[:, :, None]), "rows × targets"),
        (npz(X=X, y=np.where(X == 17, np.nan, X)), r"y\[3, 2\] is nan"),
        (npz(X=X, weight=X), "weight has the shape"),
        (npz(X=X, weight=X[:, 0].astype(str)), "weight has the type"),
        (npz(X=X, weight=np.where(X[:, 0] == 5, np.nan, 1)), r"weight\[1\] is nan"),
        (npz(X=X, weight=np.where(X[:, 0] == 10, -1, 1)), r"weight\[2\] is -1"),
        (npz(X=X, weight=np.zeros(7)), "every weight is 0"),
        (npz(data=X), "no array X, only 'data'"),
        (npz(X=X)[:-30], "cut short"),
        (npz(X=X).replace(b"(7, 5)", b"(9, 5)"), "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(content, mention):
    with pytest.raises(BadInput, match=mention):
        read(content)


def test_the_matrix_is_never_held_in_memory():
    content = npz(np.savez_compressed, X=np.zeros((8000, 1000)))
    tracemalloc.start()
    matrix = read(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < matrix.rows.nbytes / 3

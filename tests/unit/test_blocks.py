"""A table in blocks stands for the matrix with a column for every level, in every use."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fityard.algorithms.registry import ALGORITHMS
from fityard.data import arrays, blocks, table
from fityard.data.matrix import as_sparse
from fityard.features.examples import Examples, TrainingSet
from fityard.features.ids import IdEncoder
from fityard.features.rows import dense_piece, slice_rows, take_rows
from fityard_workers.engine.fit import fit, resources_for
from tests.support.mixed_tables import blocks_of, matrix_of, mixed_frame, target_of

KINDS = st.lists(st.sampled_from(["n", "t", 3, 20]), min_size=1, max_size=5)


@settings(max_examples=25)
@given(KINDS, st.integers(0, 99))
def test_rows_in_any_form_are_those_of_the_whole_matrix(kinds, seed):
    columns = mixed_frame(kinds, 80, seed)
    X, expected = blocks_of(columns, kinds), matrix_of(columns, kinds)
    rows = np.random.default_rng(seed).integers(80, size=30)
    np.testing.assert_allclose(dense_piece(X, rows), expected[rows], rtol=1e-13)
    np.testing.assert_allclose(take_rows(X, rows).toarray(), expected[rows], rtol=1e-13)
    np.testing.assert_allclose(dense_piece(as_sparse(X), rows), expected[rows], rtol=1e-13)
    part = slice_rows(X, slice(10, 50))
    np.testing.assert_allclose(dense_piece(part, np.arange(40)), expected[10:50], rtol=1e-13)
    assert X.entries == np.count_nonzero(expected)
    assert X.longest == np.count_nonzero(expected, axis=1).max()


def test_a_table_in_many_pieces_on_the_disk_is_encoded_the_same(monkeypatch):
    for module, name in [(table, "PIECE_CELLS"), (blocks, "SLAB_ENTRIES"), (arrays, "SPOOL_BYTES")]:
        monkeypatch.setattr(module, name, 500)
    kinds = ["n", 5, "t", "n", 40, "t"]
    columns = mixed_frame(kinds, 5000)
    X = blocks_of(columns, kinds)
    assert X.numbers.shape == X.codes.shape == (5000, 2)
    whole = dense_piece(as_sparse(X), np.arange(5000))
    np.testing.assert_allclose(whole, matrix_of(columns, kinds), rtol=1e-13)


def trained(name, params, X, y, classes=()):
    algorithm, rows = ALGORITHMS[name], np.arange(len(y))
    encoder = IdEncoder(np.arange(X.shape[1] if isinstance(X, np.ndarray) else X.width))
    train, held_out = Examples(X, y, rows[rows % 5 > 0]), Examples(X, y, rows[::5].copy())
    with resources_for("cpu", threads=2) as resources:
        data = TrainingSet(encoder, train, held_out, np.array(classes))
        return fit(algorithm, params, data, resources)


@pytest.mark.parametrize("kinds", [["n", 12, "n", 30], [4, 9], ["n", "n"], [5, "t", "n"]])
@pytest.mark.parametrize(
    ("params", "classes"),
    [({}, 2), ({"shards": 3, "normalize": True}, 2), ({"degree": 2}, 2), ({"shards": 2}, 3)],
)
def test_ipm_pa_learns_from_blocks_what_it_learns_from_sparse_rows(
    kinds, params, classes, monkeypatch
):
    monkeypatch.setattr("fityard.algorithms.ipm_pa.RESIDENT_CELLS", 0)  # as if the table were large
    columns = mixed_frame(kinds, 600)
    matrix = matrix_of(columns, kinds)
    score = target_of(matrix)
    y = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes)).astype(np.int32)
    params = params | {"epochs": 3, "C": 0.01}
    ours = trained("ipm_pa", params, blocks_of(columns, kinds), y, range(classes))
    theirs = trained("ipm_pa", params, as_sparse(matrix), y, range(classes))
    # The weights are float32, and a row's sum is taken in another order.
    np.testing.assert_allclose(ours.model.weights, theirs.model.weights, atol=1e-5)
    assert ours.metrics["val_accuracy"] == theirs.metrics["val_accuracy"]


@pytest.mark.parametrize("kinds", [["n", 12, "n", 30], [5, "t", "n"]])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lasso", {"alpha": 0.01, "l1_ratio": 0.9, "solver": "admm", "tol": 1e-12}),
        ("generalized_lasso", {"alpha": 0.01, "penalty": {"order": 1}}),
    ],
)
def test_admm_fits_blocks_as_it_fits_the_matrix(kinds, name, params):
    columns = mixed_frame(kinds, 400)
    matrix = matrix_of(columns, kinds)
    y = target_of(matrix)
    ours, theirs = (trained(name, params, X, y) for X in (blocks_of(columns, kinds), matrix))
    np.testing.assert_allclose(ours.model.coef, theirs.model.coef, atol=1e-6)
    assert ours.metrics["val_r2"] == pytest.approx(theirs.metrics["val_r2"], abs=1e-8)

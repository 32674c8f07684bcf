"""Forcing the Lasso's coordinate descent to hold a small table in each of its forms."""

from fityard_workers.solvers.lasso import column_problems, problems
from fityard_workers.solvers.linear import grams
from tests.support.lasso_cases import sparse
from tests.support.mixed_tables import blocks_of, matrix_of

FORMS = [
    "dense grams",
    "sparse grams",
    "table grams",
    "table counts",
    "dense columns",
    "sparse columns",
    "sparse passes",
]


def held_as(form, monkeypatch):
    """Return the function that turns a table's columns and kinds into the design for `form`."""
    monkeypatch.setattr(problems, "prefers_grams", lambda data: "grams" in form)
    monkeypatch.setattr(problems, "counts_fit", lambda *sizes: "counts" in form)
    monkeypatch.setattr(grams, "SPARSE_SHARE", 1.0)
    if form == "sparse passes":
        monkeypatch.setattr(column_problems, "MAX_SPARSE_BLOCK", 0)
    if "table" in form:
        return blocks_of
    if "sparse" in form:
        return lambda columns, kinds: sparse(matrix_of(columns, kinds))
    return matrix_of

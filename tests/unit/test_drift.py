"""Drift is found where a column has shifted, and nowhere else."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fityard.algorithms.archive import Trained
from fityard.data.matrix import as_sparse
from fityard.data.table import Table
from fityard.errors import BadInput
from fityard.evaluation.drift import drift_of, drift_warnings
from fityard.evaluation.profiling import MOST_COLUMNS, profile_of
from fityard.evaluation.splits import split_rows
from fityard.explanations.inputs import inputs_of
from fityard.features.examples import examples
from fityard.features.selection import Selection
from fityard.schemas.encodings import ColumnEncoding
from tests.support.trained import customers, matrix_of, table_of


def profiled(dataset, task="regression", **roles):
    target = "y" if isinstance(dataset, Table) and task == "regression" else None
    selection = Selection(task, target, **roles)
    data = examples(dataset, selection, split_rows(dataset, selection, 0.0, 0), in_blocks=True)
    return json.loads(json.dumps(profile_of(dataset, data), allow_nan=False)), data.encoder


def customer_table(rows, seed, **changes):
    columns, score = customers(rows, seed)
    columns |= {name: change(columns[name]) for name, change in changes.items()}
    return table_of(columns | {"y": score}, types="note:text")


@pytest.fixture(scope="module")
def model():
    return profiled(customer_table(2000, 0))


def awkward_table(rows, random):
    """Columns whose bins are small, tied or chosen by luck."""
    columns = {
        "normal": random.normal(size=rows),
        "heavy": random.standard_cauchy(rows),
        "zeros": random.exponential(size=rows) * (random.random(rows) < 0.03),
        "counts": random.poisson(1.5, rows) * 1.0,
        "gaps": np.where(random.random(rows) < 0.9, None, random.random(rows)),
        "even": random.integers(60, size=rows).astype(str),
        "zipf": random.zipf(1.3, rows).astype(str),
        "y": random.random(rows),
    }
    types = {n: "category" if own.dtype.kind == "U" else "number" for n, own in columns.items()}
    return Table.of({name: own.tolist() for name, own in columns.items()}, types)


@pytest.mark.parametrize("trained_on", [40, 500, 6000])
def test_fresh_rows_of_the_same_source_draw_no_alarm(trained_on):
    for seed in range(25):
        random = np.random.default_rng([seed, trained_on])
        model = profiled(awkward_table(trained_on, random))
        for rows in (30, 100, 3000):
            assert drift_of(*model, awkward_table(rows, random)) == []


def test_nothing_is_said_of_a_few_rows_or_without_a_profile(model):
    assert drift_of(*model, customer_table(3, 1, age=lambda age: age + 50)) is None
    assert drift_of(None, model[1], customer_table(100, 1)) is None
    assert drift_warnings(None) == drift_warnings([]) == []


@pytest.mark.parametrize(
    ("column", "change", "said"),
    [
        ("age", lambda age: age + 10, "The mean went from 44."),
        ("age", lambda age: np.where(np.arange(500) % 2, age, np.nan), "Missing values went from"),
        ("noise", lambda noise: noise * 3, "Values above"),
        ("plan", lambda plan: np.where(plan == "basic", "gold", plan), "new levels went from 0%"),
        ("member", lambda member: np.where(member == "no", "YES", "no"), "The level "),
        ("note", lambda notes: [note * 3 for note in notes], "The mean length"),
        ("joined", lambda days: [str(days[0])] * 9 + [None] * 491, "from 0% to 98%"),
    ],
)
def test_a_shifted_column_is_named_with_what_changed(model, column, change, said):
    drift = drift_of(*model, customer_table(500, 1, **{column: change}))
    assert [one.column for one in drift] == [column]
    assert said in drift[0].detail
    [warning] = drift_warnings(drift)
    assert warning.code == "drift" and drift[0].detail in warning.detail


def test_the_index_is_the_psi_over_the_deciles_of_training(model):
    shifts = {"noise": lambda noise: noise + 0.5, "income": lambda income: income + 100}
    old, new = customer_table(2000, 0), customer_table(1000, 1, **shifts)
    drift = drift_of(*model, new)
    assert [one.column for one in drift] == ["income", "noise"]
    for one in drift:
        edges = [-np.inf, *np.quantile(old.numbers(one.column), np.arange(1, 10) / 10), np.inf]
        q = np.histogram(new.numbers(one.column), edges)[0] / 1000
        assert one.psi == pytest.approx((q - 0.1) @ np.log(q / 0.1), rel=0.01)


def test_later_dates_and_other_spellings_are_no_drift(model):
    changes = {"joined": lambda days: days + 900, "plan": np.char.upper}
    table = customer_table(500, 1, member=lambda member: member == "yes", **changes)
    names = [name.upper() for name in table.types]
    types = dict(zip(names, table.types.values(), strict=True))
    assert drift_of(*model, Table(table.cells.rename_columns(names), types)) == []


def test_rows_may_be_like_the_weighted_or_the_plain_training_rows():
    random = np.random.default_rng(0)
    x = random.random(3000)
    table = table_of({"x": x, "w": 1 + 9 * (x > 0.5), "y": x})
    model = profiled(table, weight="w", left_out=["w"])
    assert drift_of(*model, table_of({"x": random.random(999)})) == []
    stood_for = random.random(999) / 2 + 0.5 * (random.random(999) < 10 / 11)
    assert drift_of(*model, table_of({"x": stood_for})) == []
    assert drift_of(*model, table_of({"x": random.random(999) / 2}))


@pytest.mark.parametrize("form", [np.asarray, as_sparse])
def test_a_matrix_drifts_by_feature(form):
    random = np.random.default_rng(0)
    old, new = random.random((2, 800, 5)) * (random.random((2, 800, 5)) < [1, 1, 0.3, 0.3, 0.001])
    old[:, 0] = new[:, 0] = 0.1
    model = profiled(matrix_of(form(old.astype(np.float32)), old[:, 1]))
    assert drift_of(*model, matrix_of(form(new))) == []
    new[:, 0], new[:, 3] = 0.2, 0
    assert [one.column for one in drift_of(*model, matrix_of(form(new)))] == ["0", "3"]


def test_a_model_of_documents_watches_their_lengths():
    model = profiled(customer_table(300, 0), "documents")
    notes = customers(300, 1)[0]["note"]
    assert drift_of(*model, Table.of({"text": notes}, {"text": "text"})) == []
    assert drift_of(*model, Table.of({"text": [n[:9] for n in notes]}, {"text": "text"}))


def test_the_profile_of_a_wide_table_is_bounded():
    X = np.random.default_rng(0).normal(size=(50, 1500))
    profile, _ = profiled(table_of({f"x{k}": own for k, own in enumerate(X.T)} | {"y": X[:, 0]}))
    assert len(profile["columns"]) == MOST_COLUMNS
    assert len(json.dumps(profile)) < 100_000


@pytest.mark.parametrize("change", [{"counts": [1]}, {"column": "other"}, {"measure": "levels"}])
def test_a_damaged_profile_is_refused(model, change):
    profile, encoder = model
    damaged = profile | {"columns": [profile["columns"][0] | change]}
    with pytest.raises(BadInput, match="profile"):
        drift_of(damaged, encoder, customer_table(50, 1))


def test_inputs_describe_each_column_once():
    parts = {"joined": ColumnEncoding(parts=["month", "days"])}
    profile, encoder = profiled(customer_table(2000, 0), encode=parts)
    trained, frame = (
        Trained("", {}, encoder, None, profile=profile),
        pd.DataFrame(customers(2000)[0]),
    )
    inputs = {one.name: one for one in inputs_of(trained)}
    assert list(inputs) == list(frame)
    assert inputs["age"].range == [frame.age.min(), frame.age.max()]
    assert inputs["age"].typical == pytest.approx(frame.age.mean())
    assert (inputs["member"].levels, inputs["member"].typical) == (["no", "yes"], "no")
    assert (inputs["plan"].levels, inputs["plan"].typical) == (["basic", "plus", "pro"], "basic")
    assert inputs["joined"].range[0] == "2020-01-01" and inputs["note"].type == "text"
    assert len(encoder.dataset_of([{name: one.typical for name, one in inputs.items()}])) == 1
    assert inputs_of(replace(trained, profile=None))[2].levels == inputs["plan"].levels


def test_inputs_of_a_matrix_are_its_ids_unless_it_is_wide():
    X = np.random.default_rng(0).random((20, 1001))
    narrow, wide = (profiled(matrix_of(own, X[:, 0])) for own in (X[:, :2].copy(), X))
    inputs = inputs_of(Trained("", {}, narrow[1], None, profile=narrow[0]))
    assert {one.name: one.typical for one in inputs} == pytest.approx(
        dict(zip("01", X.mean(0), strict=False))
    )
    assert inputs_of(Trained("", {}, wide[1], None, profile=wide[0])) is None

"""The parts of an ONNX export that need no service: calendars, sizes and plug-ins' models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fityard.algorithms.archive import Trained
from fityard.algorithms.linear import LinearRegressor
from fityard.errors import BadInput
from fityard.features.ids import IdEncoder
from fityard.onnx_export import graph as graphs
from fityard.onnx_export import to_onnx
from fityard.onnx_export.dates import Calendar
from tests.support.onnx_graphs import run, session_of

LINEAR = {"coef": np.array([2.0, -1.0]), "intercept": 0.5, "names": None, "spread": None}


class Inheriting(LinearRegressor):
    def summary(self, data):
        raise NotImplementedError


def trained(model):
    return Trained("plug_in", {}, IdEncoder(np.arange(len(model.coef))), model)


def test_the_calendar_agrees_with_pandas_over_ten_thousand_years():
    random = np.random.default_rng(0)
    full_hours = 3600 * random.integers(-17_000_000, 70_000_000, 100_000)
    one_cycle = 86_400 * np.arange(-73_000, 74_000)
    seconds = np.concatenate([full_hours, full_hours - 1, one_cycle])
    dates = pd.DatetimeIndex(seconds.astype("datetime64[s]"))
    expected = {
        "month": dates.month - 1,
        "weekday": dates.day_of_week,
        "hour": dates.hour,
        "day_of_year": dates.day_of_year,
    }
    graph = graphs.Graph(["days"])
    calendar = Calendar(graph, graph.input("days", np.float64, 1, ""))
    for part in expected:
        graph.output(part, calendar.part(part), np.int64, [1])
    found = run(session_of(graph.to_bytes("dates", "", {})), {"days": seconds[:, None] / 86_400})
    for part, values in expected.items():
        np.testing.assert_array_equal(found[part][:, 0], values, err_msg=part)


def test_a_plug_in_has_its_parents_graph_unless_it_predicts_in_its_own_way():
    class Clipping(Inheriting):
        def _values(self, X, rows):
            return super()._values(X, rows).clip(0)

    session = session_of(to_onnx(trained(Inheriting(**LINEAR))))
    assert run(session, {"X": np.array([[1.0, 4.0]])})["prediction"].tolist() == [-1.5]
    with pytest.raises(BadInput, match="plug_in has its own `_values`"):
        to_onnx(trained(Clipping(**LINEAR)))


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [
        ("MOST_BYTES", 1 << 20, "holds at most 1.0 MiB"),
        ("usable_memory", lambda: 1 << 20, "memory"),
    ],
)
def test_a_graph_that_is_too_large_is_refused(monkeypatch, limit, value, reason):
    monkeypatch.setattr(graphs, limit, value)
    model = Inheriting(**LINEAR)
    assert to_onnx(trained(model))
    with pytest.raises(BadInput, match=reason):
        to_onnx(trained(replace(model, coef=np.ones(200_000))))

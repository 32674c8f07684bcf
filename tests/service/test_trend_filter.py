"""trend_filter through the API. The reference figures are Clarabel's, at a tolerance of 1e-12."""

import numpy as np
import pytest

from tests.support.samples import arrays_of, assert_problem

STEP = "day,level\n1,1\n2,1\n3,\n4,5\n5,5\n"


def test_the_nile(api, real):
    nile = api.upload(real / "signals" / "nile.csv")
    job = api.train("trend_filter", nile, target="volume", params={"lam": 1000})
    assert job["metrics"]["objective"] == pytest.approx(1021704.7877, abs=1e-4)
    fitted = arrays_of(api.export(job))["fitted"]
    np.testing.assert_allclose(fitted, np.repeat([1062.035714, 863.861111], [28, 72]), atol=1e-6)

    chosen = api.summary(api.train("trend_filter", nile, target="volume"))
    assert [1871 + knot["row"] for knot in chosen["knots"]] == [1899]


@pytest.mark.parametrize(
    ("skipped", "objective", "first"), [(0, 1.40161815, 7.175939), (1, 1.40143006, 7.176785)]
)
def test_the_s_and_p_500(api, real, skipped, objective, first):
    lines = (real / "signals" / "snp500.txt").read_text().splitlines(keepends=True)
    dataset = api.upload("".join(lines[skipped:]), name="snp500.txt")
    job = api.train("trend_filter", dataset, params={"order": 1, "lam": 50})
    assert job["stop_reason"] == "converged"
    assert job["metrics"]["objective"] == pytest.approx(objective, abs=1e-8)
    assert job["metrics"]["duality_gap"] <= 1e-6 * objective
    arrays = arrays_of(api.export(job))
    assert arrays["fitted"][[0, -1]] == pytest.approx([first, 7.277336], abs=1e-6)
    assert job["metrics"]["knots"] == len(arrays["knots"]) == 14


def test_a_gap_keeps_its_row(api):
    job = api.train("trend_filter", api.upload(STEP), target="level", params={"lam": 0.5})
    summary = api.summary(job)
    assert summary["signal"] == [1, 1, None, 5, 5]
    assert summary["fitted"] == [1.25, 1.25, 1.25, 4.75, 4.75]
    assert summary["knots"] == [{"row": 3, "fitted": 4.75, "change": 3.5}]


def test_the_labels_of_a_matrix_are_a_signal_and_its_model_does_not_predict(api):
    job = api.train("trend_filter", api.upload("1 1:1\n1 1:2\n5 1:3\n"), params={"lam": 0.5})
    assert api.summary(job)["fitted"] == pytest.approx([1.25, 1.25, 4.5])
    reply = api.post(f"/models/{job['model']}/predict", json={"dataset": job["dataset"]})
    assert_problem(reply, 422, "cannot_predict", "export")


def test_a_long_signal_has_a_short_summary_and_an_honest_end(api):
    y = np.random.default_rng(0).normal(size=5000).cumsum()
    dataset = api.upload("level\n" + "\n".join(map(str, y)), format="csv")
    job = api.train("trend_filter", dataset, params={"order": 1, "lam": 1})
    summary, history = api.summary(job), api.history(job)
    assert len(summary["rows"]) <= 1000 and len(summary["knots"]) == 200
    assert summary["signal"] == y[summary["rows"]].tolist()
    assert summary["knot_count"] == job["metrics"]["knots"] > 200
    assert history[-1]["duality_gap"] < 1e-6 * history[0]["duality_gap"]

    cut_short = api.train("trend_filter", dataset, params={"order": 1, "lam": 1, "max_iter": 2})
    assert (cut_short["stop_reason"], cut_short["progress"]["done"]) == ("iteration_limit", 2)


@pytest.mark.parametrize(
    ("fields", "code", "mention"),
    [
        ({"validation": 0.2}, "invalid_field", "validation"),
        ({"features": ["day"]}, "invalid_field", "features"),
        ({"params": {"order": 4}}, "invalid_field", "params.order"),
        ({"params": {"lam": -1}}, "invalid_field", "params.lam"),
        ({"params": {"order": 2}}, "too_few_rows", "has 2"),
    ],
)
def test_refusals(api, fields, code, mention):
    dataset = api.upload("day,level\n1,1\n2,\n3,4\n")
    reply = api.submit("trend_filter", dataset, target="level", **fields)
    assert_problem(reply, 422, code, mention)


def test_a_value_whose_square_overflows_is_named(api):
    dataset = api.upload("day,level\n1,1\n2,-1e200\n3,4\n")
    job = api.submit("trend_filter", dataset, wait=60, target="level").json()
    assert job["error"]["code"] == "value_too_large"
    assert "Row 2" in job["error"]["detail"]

"""`encode` through the service: what it gains, how models keep it, and what is refused."""

import numpy as np
import pandas as pd
import pytest

from tests.service.test_validation import codes
from tests.support.samples import arrays_of, assert_problem

ENCODE = {"when": {"parts": ["days", "weekday", "hour"]}, "note": {"ngrams": 2, "tfidf": True}}


@pytest.fixture(scope="module")
def hours():
    """Six weeks of demand, which peaks in the evening and falls at weekends."""
    when, random = pd.date_range("2025-03-03", periods=1008, freq="h"), np.random.default_rng(0)
    demand = 50 + 20 * np.isin(when.hour, range(17, 22)) - 15 * (when.day_of_week >= 5)
    note = random.choice(["good not bad", "bad not good"], len(when))
    columns = {"when": when.strftime("%Y-%m-%dT%H:%M:%S"), "note": note}
    mood = np.where(note == "good not bad", "glad", "sad")
    return pd.DataFrame(columns | {"mood": mood, "demand": demand + random.normal(0, 3, len(when))})


@pytest.fixture(scope="module")
def dataset(api, hours):
    return api.upload(hours.to_csv(index=False), format="csv", types="note:text")


def test_hourly_demand_is_learnt_from_hour_and_weekday(api, dataset):
    fields = {"target": "demand", "features": ["when"], "validation": {"time": "when"}}
    plain = api.train("lasso", dataset, **fields)
    (warning,) = (w["detail"] for w in plain["warnings"] if w["code"] == "date_as_days")
    assert plain["metrics"]["val_r2"] < 0.05 and "`encode`" in warning and "when" in warning

    job = api.train("lasso", dataset, encode={"When": ENCODE["when"]}, **fields)
    assert job["metrics"]["val_r2"] > 0.85
    assert (job["encode"], job["warnings"]) == ({"when": ENCODE["when"]}, [])
    assert "when:weekday=Sat" in arrays_of(api.export(job))["feature_names"]

    gate = {"val_mse": {"no_worse_than": job["model"]}}
    assert not api.train("lasso", dataset, gate=gate, **fields)["gate"]["passed"]


def test_rows_files_and_datasets_get_the_same_predictions(api, dataset, hours):
    fields = {"exclude": ["mood"], "validation": {"folds": 2}, "params": {"epochs": 3}}
    job = api.train("mlp", dataset, target="demand", encode=ENCODE, **fields)
    stored = api.predict(job, dataset=dataset["id"])["predictions"]
    rows = api.predict(job, rows=hours.to_dict("records"))["predictions"]
    file = {"file": ("new.csv", hours[["note", "when"]].to_csv(index=False))}
    sent = api.post(f"/models/{job['model']}/predict", files=file).json()["predictions"]
    np.testing.assert_allclose([rows, sent], [stored, stored], 1e-9)


def test_resume_and_init_keep_the_encoding(api, dataset):
    fields = {"target": "mood", "exclude": ["demand"], "params": {"epochs": 3}}
    first = api.train("ipm_pa", dataset, encode=ENCODE, **fields)
    assert first["metrics"]["val_accuracy"] > 0.95  # only the order of the words tells
    for field, name in (("resume", first["id"]), ("init", first["model"])):
        going_on = {field: name, "params": {"epochs": 4}}
        for given in ({}, {"encode": ENCODE}):
            job = api.train("ipm_pa", dataset, **going_on, **given)
            assert job["encode"] == ENCODE and "date_as_days" not in codes(job)
        reply = api.submit("ipm_pa", dataset, encode={"when": {"parts": ["month"]}}, **going_on)
        code = "cannot_resume" if field == "resume" else "cannot_warm_start"
        assert_problem(reply, 422, code, "encode", "when")


@pytest.mark.parametrize(
    ("encode", "code", "mentions"),
    [
        ({"wen": {"parts": ["hour"]}}, "unknown_column", ["wen", "when"]),
        ({"when": {"parts": ["minute"]}}, "invalid_field", ["when", "day_of_year"]),
        ({"when": {"parts": ["hour", "hour"]}}, "invalid_field", ["when", "twice"]),
        ({"when": {"parts": []}}, "invalid_field", ["when"]),
        ({"when": {"tfidf": True}}, "invalid_field", ["when", "`types`"]),
        ({"mood": {"ngrams": 2}}, "invalid_field", ["mood:text"]),
        ({"note": {"ngrams": 0}}, "invalid_field", ["note"]),
        ({"note": {"ngrams": 2}}, "invalid_field", ["note", "no feature"]),
    ],
)
def test_a_wrong_encode_is_refused(api, dataset, encode, code, mentions):
    reply = api.submit("lasso", dataset, target="demand", exclude=["note"], encode=encode)
    assert_problem(reply, 422, code, "encode", *mentions)


def test_topics_and_matrices_take_no_encode(api, dataset):
    encode = {"note": {"tfidf": True}}
    assert_problem(api.submit("lda", dataset, encode=encode), 422, "invalid_field", "note")
    matrix = api.upload("1 1:2\n2 1:3\n3 2:1\n", format="libsvm")
    assert_problem(api.submit("lasso", matrix, encode=encode), 422, "invalid_field", "matrix")

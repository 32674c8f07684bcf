"""Every table format serves every algorithm, on upload and on predict."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from fityard.algorithms.registry import ALGORITHMS
from tests.support.samples import THEMES, arrays_of, assert_problem

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": [f"r{n}" for n in range(60)],
        "size": RANDOM.normal(size=60).round(3),
        "kind": RANDOM.choice(["@big", "small", "-"], 60),
        "day": pd.date_range("2025-01-01", periods=60),
        "note": [" ".join(RANDOM.choice(THEMES[n % 3], 12)) for n in range(60)],
    }
).assign(price=lambda frame: (frame["size"] + np.arange(60) / 10).round(3))
FIELDS = {
    "ipm_pa": {"target": "KIND"},
    "lda": {"params": {"topics": 3, "sweeps": 5}},
    "trend_filter": {"target": "price"},
}


def workbook(frame):
    buffer = io.BytesIO()
    frame.to_excel(buffer, index=False)
    return buffer.getvalue()


FILES = {
    "a.csv": FRAME.to_csv(index=False),
    "a.TSV.gz": gzip.compress(FRAME.to_csv(sep="\t", date_format="%d/%m/%Y").encode()),
    "a.parquet": FRAME.to_parquet(),
    "a.jsonl": FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "a.xlsx": workbook(FRAME),
}


def predict_file(api, job, name, content, **headers):
    return api.post(
        f"/models/{job['model']}/predict", files={"file": (name, content)}, headers=headers
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_format_gives_one_model_and_one_prediction(api, algorithm):
    fields = FIELDS.get(algorithm, {"target": "price"})
    jobs = [api.train(algorithm, api.upload(c, name=name), **fields) for name, c in FILES.items()]
    assert len({api.export(job) for job in jobs}) == 1
    if algorithm != "trend_filter":
        answers = [
            predict_file(api, jobs[0], *file).raise_for_status().json() for file in FILES.items()
        ]
        assert len(answers[0]["predictions"]) == 60
        assert all(answer == answers[0] for answer in answers)


@pytest.fixture(scope="module")
def lasso(api):
    fields = {"target": "price", "params": {"alpha": 1e-6}, "features": ["size", "day"]}
    return api.train("lasso", api.upload(FILES["a.csv"]), **fields)


def test_dates_are_features_and_ids_are_not(api, lasso):
    np.testing.assert_allclose(arrays_of(api.export(lasso))["coef"], [1, 0.1], rtol=1e-3)
    rows = [{"size": 0, "day": day} for day in ("2025-04-11", "11 April 2025 12:00")]
    assert api.predict(lasso, rows=rows)["predictions"] == pytest.approx([10, 10.05], abs=1e-2)
    reply = api.post(f"/models/{lasso['model']}/predict", json={"rows": [[0, "03/04/2025"]]})
    assert_problem(reply, 422, "invalid_row", "rows.0.day")
    assert (
        api.get(f"/datasets/{lasso['dataset']}/preview").json()["rows"][0]["values"]["day"]
        == "2025-01-01"
    )

    dataset = {"id": lasso["dataset"]}
    plain = api.train("lasso", dataset, target="price")
    listed = api.train("lasso", dataset, target="price", features=["id"])
    assert "index_column" in [warning["code"] for warning in plain["warnings"]]
    assert not any(name.startswith("id=") for name in arrays_of(api.export(plain))["feature_names"])
    assert arrays_of(api.export(listed))["feature_names"][0].startswith("id=")


def test_predict_judges_only_the_models_columns_and_keeps_every_row(api, lasso):
    text = "label,DAY,junk,size\na,2025-01-01,1,1\nb,2025-01-01,2,\nTotal,2025-01-01,03/04/2025,1\n"
    first, _, last = predict_file(api, lasso, "new.csv", text).json()["predictions"]
    assert first == last == pytest.approx(1, abs=1e-2)


def test_predictions_as_csv_keep_labels_as_text(api, lasso):
    job = api.train("ipm_pa", {"id": lasso["dataset"]}, target="kind")
    reply = predict_file(api, job, "a.csv", FILES["a.csv"], accept="text/csv")
    assert reply.headers["content-type"].startswith("text/csv")
    header, *rows = csv.reader(io.StringIO(reply.text))
    answer = predict_file(
        api, job, "a.csv", FILES["a.csv"], accept="application/json, text/csv;q=0.5"
    ).json()
    assert header[:4] == ["prediction", "score_-", "score_@big", "score_small"]
    assert header[4:] == ["probability_-", "probability_@big", "probability_small"]
    assert {row[0] for row in rows} == {"'-", "'@big", "small"}
    assert [row[0].removeprefix("'") for row in rows] == answer["predictions"]
    assert [list(map(float, row[1:4])) for row in rows] == answer["scores"]
    assert [list(map(float, row[4:])) for row in rows] == answer["probabilities"]
    negative = api.post(
        f"/models/{lasso['model']}/predict",
        json={"rows": [[-5, "2025-01-01"]]},
        headers={"accept": "text/csv"},
    )
    assert float(negative.text.split()[1]) == pytest.approx(-5, abs=1e-2)


@pytest.mark.parametrize(
    ("file", "rows", "algorithm", "target"),
    [
        ("libsvm/a9a.gz", 32561, "ipm_pa", None),
        ("libsvm/a9a.t.gz", 16281, "ipm_pa", None),
        ("libsvm/heart_scale", 270, "ipm_pa", None),
        ("libsvm/agaricus.txt.train.gz", 6513, "ipm_pa", None),
        ("libsvm/agaricus.txt.test", 1611, "ipm_pa", None),
        ("libsvm/satimage.scale.gz", 4435, "ipm_pa", None),
        ("libsvm/satimage.scale.t.gz", 2000, "ipm_pa", None),
        ("libsvm/samples/svmlight_classification.txt", 4, "ipm_pa", None),
        ("tables/boston_house_prices.csv", 506, "lasso", "medv"),
        ("tables/housing.data", 506, "lasso", "c14"),
        ("tables/prostate.data", 97, "lasso", "lpsa"),
        ("tables/diabetes.tab.txt", 442, "lasso", "Y"),
        ("tables/winequality-red.csv", 1599, "lasso", "quality"),
        ("tables/ames.csv", 2930, "lasso", "SalePrice"),
        ("tables/cars93.csv", 93, "lasso", "Price"),
        ("tables/gasoline.csv", 60, "lasso", "octane"),
        ("signals/nile.csv", 100, "trend_filter", "volume"),
        ("signals/snp500.txt", 2000, "trend_filter", None),
        ("text/docword.kos.txt.gz", 3430, "lda", None),
        ("text/ap.dat.gz", 2246, "lda", None),
        ("text/sms.tsv", 5574, "ipm_pa", "c1"),
        ("text/jsquad.jsonl", 2304, "lda", None),
    ],
)
def test_public_data_uploads_without_options_and_trains(api, real, file, rows, algorithm, target):
    dataset = api.upload(real / file)
    assert dataset["rows"] == rows
    job = api.train(
        algorithm, dataset, target=target, params={"sweeps": 5} if algorithm == "lda" else {}
    )
    assert job["stop_reason"] in ("converged", "completed")
    if "val_mse" in job["metrics"]:
        assert job["metrics"]["val_mse"] < 0.8 * job["metrics"]["baseline_mse"]


def test_the_multilabel_sample_is_refused_with_the_reason(api, real):
    content = (real / "libsvm/samples/svmlight_multilabel.txt").read_bytes()
    reply = api.post("/datasets?name=svmlight_multilabel.txt", content=content)
    assert_problem(reply, 422, "malformed_file", "Line 2", "Multilabel")

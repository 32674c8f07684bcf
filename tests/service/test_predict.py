import numpy as np
import pytest

from tests.support.samples import arrays_of, assert_problem, classes, libsvm_text


def predict_file(api, job, text):
    reply = api.post(f"/models/{job['model']}/predict", files={"file": ("test", text)})
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_rows_lists_datasets_and_files_give_one_answer(api):
    X, y = classes()
    job = api.train("ipm_pa", api.upload(libsvm_text(X, y * 2 - 1)))
    text = libsvm_text(X[:9], y[:9])
    answers = [
        api.predict(job, rows=X[:9].tolist()),
        api.predict(job, dataset=api.upload(text)["id"]),
        predict_file(api, job, text),
        predict_file(api, job, "".join(line[2:] for line in text.splitlines(keepends=True))),
    ]
    for answer in answers:
        assert repr(answer["classes"]) == "[-1, 1]"
        assert answer["predictions"] == answers[0]["predictions"]
        np.testing.assert_allclose(answer["scores"], answers[0]["scores"], atol=1e-6)
    export = arrays_of(api.export(job))
    scores = X[:9, export["feature_ids"].astype(int) - 1] @ export["coef"][0] + export["intercept"]
    np.testing.assert_allclose(np.array(answers[0]["scores"])[:, 1], scores, atol=1e-6)
    assert api.predict(job, rows=[])["predictions"] == []


def test_an_id_is_the_same_feature_in_every_file(api):
    job = api.train("ipm_pa", api.upload("1 0:1 2:1\n-1 1:1"))
    assert [warning["code"] for warning in job["warnings"]] == ["no_validation"]
    assert predict_file(api, job, "1 2:1\n1 1:1\n1 0:1")["predictions"] == [1, -1, 1]


@pytest.mark.parametrize("params", [{}, {"normalize": True, "degree": 2}])
def test_a_wider_or_narrower_file_works(api, params):
    job = api.train("ipm_pa", api.upload("1 1:1 4:2\n-1 2:1"), params=params)
    narrow = predict_file(api, job, "1 2:3")
    assert narrow["predictions"] == [-1]
    assert predict_file(api, job, "1 0:7 2:3 3:1 9:1 18446744073709551615:1") == narrow


def test_hashed_pairs_follow_the_documented_formula(api):
    X, y = classes(rows=300, features=3200, density=0.02)
    job = api.train("ipm_pa", api.upload(libsvm_text(X, y)), params={"degree": 2, "epochs": 1})
    export = arrays_of(api.export(job))
    x = X[0, export["feature_ids"].astype(int) - 1]
    j, i = (np.flatnonzero(x).astype(np.uint64)[k] for k in np.tril_indices(np.count_nonzero(x)))
    slots = (j * (j + 1) // 2 + i) * np.uint64(0x9E3779B97F4A7C15) >> 42
    score = (
        x @ export["coef"][0] + export["pair_coef"][0, slots] @ (x[i] * x[j]) + export["intercept"]
    )
    assert api.predict(job, rows=[x.tolist()])["scores"][0][1] == pytest.approx(score[0])


@pytest.mark.parametrize(
    ("body", "code", "mention"),
    [
        ({}, "invalid_field", "`rows`"),
        ({"rows": [[1.0]]}, "invalid_row", "rows.0 is a list of 1"),
        ({"rows": [{}, {"age": 1}]}, "invalid_row", "rows.1 has the key 'age'"),
        ({"rows": [{"1": None}]}, "invalid_row", "rows.0.1"),
        ({"rows": [{"1": 10**400}]}, "invalid_row", "finite"),
        ({"rows": [{"1": 1, "01": 2}]}, "invalid_row", "twice"),
        ({"dataset": "ds_0"}, "dataset_not_found", "ds_0"),
    ],
)
def test_bad_rows_are_refused_with_their_place(api, body, code, mention):
    job = api.train("ipm_pa", api.upload("1 1:1 4:2\n-1 2:1"))
    assert_problem(api.post(f"/models/{job['model']}/predict", json=body), 422, code, mention)


def test_a_summary_names_the_strongest_features(api):
    job = api.train("ipm_pa", api.upload("1 5:1 77:1\n0 5:1 9:0.1\n" * 20), params={"degree": 2})
    (weights,) = api.summary(job)["weights"]
    assert weights["label"] == 1
    assert {w["feature"] for w in weights["strongest"] if w["weight"] > 0} == {
        "77",
        "5*77",
        "77*77",
    }


def test_a_deleted_model_is_gone_even_from_the_cache(api):
    job = api.train("ipm_pa", api.upload("1 1:1\n0 2:1"))
    api.predict(job, rows=[{}])
    path = f"/models/{job['model']}"
    assert api.get("/models").json()["items"][0]["id"] == job["model"]
    assert api.delete(path).status_code == 204
    for reply in (api.get(path), api.get(f"{path}/export"), api.post(f"{path}/predict", json={})):
        assert_problem(reply, 404, "model_not_found")

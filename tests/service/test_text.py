import re
import unicodedata

import numpy as np
import pytest

from tests.support.samples import assert_problem

COUNTS = "1 1:2 2:1\n-1 4:2\n" * 10
WORDS = "oak\nnew_york\nyew\nCod\n"


def upload(api, file, vocabulary, query=""):
    files = {"file": ("data", file), "vocabulary": ("words", vocabulary)}
    return api.post(f"/datasets{query}", files=files)


def test_a_vocabulary_names_features_and_lets_predict_read_words(api):
    dataset = upload(api, COUNTS, WORDS).json()
    assert (dataset["vocabulary"], dataset["features"], dataset["tokens"]) == (True, 4, 50)
    assert upload(api, COUNTS, WORDS).json()["id"] == dataset["id"]
    assert upload(api, COUNTS, WORDS.replace("yew", "fir")).json()["id"] != dataset["id"]
    path = f"/models/{api.train('ipm_pa', dataset)['model']}"
    assert "Cod" in [
        w["feature"] for w in api.get(path).json()["summary"]["weights"][0]["strongest"]
    ]
    requests = [
        {"json": {"rows": [{"2": 1, "4": 2}]}},
        {"json": {"rows": [{"new_york": 1, "cod": 2, "fir": 9}]}},
        {"json": {"rows": ["Cod, cod and New_York!"]}},
        {"files": {"file": ("new.txt", "Cod, cod and New_York!\n")}},
        {"json": {"dataset": upload(api, "2 1:1 0:2\n", "cod\nnew_york\n").json()["id"]}},
    ]
    scores = [api.post(f"{path}/predict", **request).json()["scores"] for request in requests]
    assert scores == [scores[0]] * len(requests)


@pytest.mark.parametrize(
    ("file", "vocabulary", "code", "mention"),
    [
        (COUNTS, "oak\nelm\n", "vocabulary_mismatch", "from 1 to 4"),
        ("1\n2\n1\n1 1 1\n", WORDS, "vocabulary_mismatch", "Give 2 words"),
        (COUNTS, "oak\n\nelm\n", "malformed_file", "Line 2"),
        (COUNTS, "oak\nelm\noak\n", "malformed_file", "Line 3"),
        ("x,y\n1,2\n", WORDS, "invalid_part", "table"),
    ],
)
def test_a_vocabulary_that_does_not_fit_is_refused(api, file, vocabulary, code, mention):
    assert_problem(upload(api, file, vocabulary), 422, code, mention)


def test_a_stray_last_word_is_left_out_with_a_warning(api):
    info = upload(api, "1\n100\n1\n1 1 1\n", "\n".join(f"w{k}" for k in range(101))).json()
    assert (info["features"], info["warnings"][0]["code"]) == (100, "vocabulary_longer")


def test_a_regression_uses_text_beside_other_columns(api):
    rows = (
        f"2020-01-{k % 28 + 1:02},tree number {k} of the long row is {['an elm', 'an oak'][k % 2]},"
        f"{k % 2 * 5}\n"
        for k in range(60)
    )
    job = api.train("lasso", api.upload("day,note,y\n" + "".join(rows)), target="y")
    assert job["metrics"]["val_r2"] > 0.99
    assert api.get(f"/models/{job['model']}/export?format=json").json()["feature_names"][0] == "day"


@pytest.mark.parametrize(
    ("file", "vocabulary", "expected"),
    [
        ("ap.dat.gz", "ap.vocab.txt", ["ldac", 2246, 10473, 435838]),
        ("docword.kos.txt.gz", "vocab.kos.txt", ["uci", 3430, 6906, 467714]),
    ],
)
def test_public_corpora_need_no_options(api, real, file, vocabulary, expected):
    info = upload(api, *((real / "text" / name).read_bytes() for name in (file, vocabulary))).json()
    assert [info[key] for key in ("format", "rows", "features", "tokens")] == expected


def test_sms_spam_is_learnt_from_raw_text_and_the_export_redoes_it(api, real):
    dataset = api.upload((real / "text" / "sms.tsv").read_bytes())
    assert (dataset["rows"], dataset["columns"][1]["type"]) == (5574, "text")
    job = api.train("ipm_pa", dataset, target="c1")
    assert job["metrics"]["val_accuracy"] > 0.975  # averaged PA in scikit-learn: 0.978 to 0.982
    path, message = f"/models/{job['model']}", "WIN a ＦＲＥＥ prize, txt 87121 now"
    reply = api.post(f"{path}/predict", json={"rows": [message, "see you at home"]}).json()
    assert reply["predictions"] == ["spam", "ham"]
    export = api.get(f"{path}/export?format=json").json()
    rules, words = export["encoding"]["tokens"], export["encoding"]["columns"][0]["words"]
    folded = unicodedata.normalize(rules["normalize"], message).casefold()
    tokens = [word for word, _ in re.findall(rules["pattern"], folded)]
    score = np.dot([tokens.count(word) for word in words], export["coef"][0])
    assert reply["scores"][0][1] == pytest.approx(score + export["intercept"][0], rel=1e-5)

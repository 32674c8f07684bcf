import numpy as np
import pytest

from tests.support.samples import THEMES, arrays_of, assert_problem, themed_text


def upload(api, real, name, vocabulary):
    files = {"file": (name, (real / "text" / name).read_bytes())}
    files["vocabulary"] = (vocabulary, (real / "text" / vocabulary).read_bytes())
    return api.post("/datasets", files=files).raise_for_status().json()


def top_words(api, job, count=15):
    return [
        {word["word"] for word in topic["words"][:count]} for topic in api.summary(job)["topics"]
    ]


CORPORA = {"kos": ("docword.kos.txt.gz", "vocab.kos.txt"), "ap": ("ap.dat.gz", "ap.vocab.txt")}


@pytest.mark.parametrize(
    ("corpus", "topics", "reference", "together"),
    [
        ("kos", 1, 2600.717, {"bush", "kerry"}),
        ("ap", 1, 4227.977, {"percent"}),
        ("kos", 15, 1430.4, {"iraq", "war", "military"}),
        ("ap", 20, 2094.9, {"court", "judge", "trial"}),
        ("ap", 100, 1347.0, {"soviet", "gorbachev", "moscow"}),
    ],
)
def test_public_corpora_meet_tomotopys_perplexity(api, real, corpus, topics, reference, together):
    dataset = upload(api, real, *CORPORA[corpus])
    job = api.train("lda", dataset, params={"topics": topics, "sweeps": 200})
    assert job["metrics"]["perplexity"] == pytest.approx(
        reference, rel=0.02 if topics > 1 else 1e-6
    )
    assert any(together <= words for words in top_words(api, job))


def test_raw_text_becomes_readable_topics(api):
    job = api.train(
        "lda", api.upload(themed_text(), format="text"), params={"topics": 3}, validation=0.1
    )
    assert sorted(map(sorted, top_words(api, job, 4))) == sorted(map(sorted, THEMES))
    export = arrays_of(api.export(job))
    assert "the" not in export["vocabulary"]
    for name in ("topic_word", "document_topic"):
        np.testing.assert_allclose(export[name].sum(axis=1), 1)
    main = export["document_topic"].argmax(axis=1)  # of the held-out documents too
    np.testing.assert_array_equal(main, np.tile(main[:3], 50))
    answer = api.predict(job, rows=["ELM, oak!", "Snow and fog"])["predictions"]
    np.testing.assert_array_equal(np.argmax(answer, axis=1), main[:2])
    perplexities = [entry["perplexity"] for entry in api.history(job) if "perplexity" in entry]
    assert perplexities[0] > 1.5 * perplexities[-1]


def test_empty_documents_and_unknown_words_keep_their_rows(api):
    dataset, scoring = (
        api.upload(text, format="text") for text in ("oak elm\n\nelm ash\n", "oak oak\n")
    )
    job = api.train("lda", dataset, params={"topics": 2}, validation=scoring["id"])
    assert None not in job["metrics"].values()
    shares = arrays_of(api.export(job))["document_topic"]
    assert (len(shares), shares[1].tolist()) == (3, [0.5, 0.5])
    assert api.predict(job, rows=["", "zebra"])["predictions"] == [[0.5, 0.5]] * 2


@pytest.mark.parametrize("count", [-1, 0.5])
def test_a_count_must_be_whole(api, count):
    job = api.train("lda", api.upload("0 1:2 7:1\n0 2:1\n", format="libsvm"), params={"topics": 2})
    reply = api.post(f"/models/{job['model']}/predict", json={"rows": [{"1": 1}, {"7": count}]})
    assert_problem(reply, 422, "invalid_count", "Row 2", "'7'")


def test_stop_words_need_words(api):
    dataset = api.upload("0 1:2 7:1\n0 2:1\n", format="libsvm")
    assert_problem(
        api.submit("lda", dataset, params={"stop_words": True}), 422, "invalid_field", "vocabulary"
    )


def test_stop_words_can_be_added_to_the_english_ones(api):
    dataset, params = api.upload(themed_text(), format="text"), {"topics": 3, "sweeps": 2}
    plain = api.train("lda", dataset, params=params)
    fewer = api.train("lda", dataset, params=params | {"extra_stop_words": ["OAK", "rain"]})
    before, after = (set(arrays_of(api.export(job))["vocabulary"]) for job in (plain, fewer))
    assert (before - after, after - before) == ({"oak", "rain"}, set())
    ids = api.upload("0 1:2 7:1\n0 2:1\n", format="libsvm")
    reply = api.submit("lda", ids, params={"extra_stop_words": ["oak"]})
    assert_problem(reply, 422, "invalid_field", "params.extra_stop_words", "vocabulary")


def test_typical_rows_have_the_largest_shares_and_some_words(api):
    dataset = api.upload("oak elm oak\n\nrain fog\noak fog fog rain\n", format="text")
    job = api.train("lda", dataset, params={"topics": 2})
    shares = arrays_of(api.export(job))["document_topic"]
    for topic in api.summary(job)["topics"]:
        own = shares[:, topic["topic"]]
        rows = sorted([0, 2, 3], key=lambda row: -own[row])
        assert topic["typical_rows"] == [{"row": row, "share": own[row]} for row in rows]


@pytest.mark.parametrize("learns", [False, True])
def test_the_export_and_predict_nearly_agree(api, real, learns):
    dataset = upload(api, real, *CORPORA["ap"])
    job = api.train("lda", dataset, params={"sweeps": 50, "optimize_priors": learns})
    exported = arrays_of(api.export(job))["document_topic"]
    predicted = np.array(api.predict(job, dataset=dataset["id"])["predictions"])
    assert np.mean(exported.argmax(axis=1) != predicted.argmax(axis=1)) < 0.03


def test_learnt_priors_are_shown_resumed_and_inherited(api):
    dataset = api.upload(themed_text(), format="text")
    params = {"topics": 4, "partitions": 2, "optimize_priors": True, "sweeps": 35}
    whole = api.train("lda", dataset, params=params, validation=0.2)
    export, summary = arrays_of(api.export(whole)), api.summary(whole)
    assert summary["eta"] == export["eta"] != 0.01
    assert {t["topic"]: t["alpha"] for t in summary["topics"]} == dict(enumerate(export["alpha"]))
    first = api.train("lda", dataset, params=params | {"sweeps": 15}, validation=0.2)
    resumed = api.train("lda", dataset, params={"sweeps": 35}, resume=first["id"])
    assert (api.export(resumed), resumed["metrics"]) == (api.export(whole), whole["metrics"])
    warm = api.train("lda", dataset, params={"sweeps": 2}, init=whole["model"])
    assert warm["params"]["optimize_priors"] is True

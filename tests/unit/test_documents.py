import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from fityard.data import arrays, sparse
from fityard.data.matrix import Matrix, as_sparse
from fityard.data.table import Table
from fityard.errors import BadInput
from fityard.features import counting
from fityard.features.documents import for_documents
from fityard.features.encoders import restore_encoder
from fityard.features.tables import TableEncoder
from fityard.features.tokens import tokens_of
from fityard.schemas.jobs import Job

RANDOM = np.random.default_rng(0)
WORDS = ["The", "the,", *(f"Word{k}" for k in range(60)), "oak-elm", "(ash)"]
TEXTS = [
    " ".join(WORDS[k % 64] for k in RANDOM.geometric(0.06, RANDOM.integers(12)) - 1)
    for _ in range(200)
]


def job(validation=None, **params):
    return Job.model_construct(
        target=None, validation=validation, seed=0, features=None, params=params
    )


def table(texts):
    return Table.of({"text": texts}, {"text": "text"})


def dense(X):
    rows = counting.scipy_rows(X, slice(0, len(X)))
    assert rows.has_canonical_format
    return rows.toarray()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't STOP_me, 42!", "don t stop me 42"),
        ("Stra\u00dfe cafe\u0301 \ufb01n \uff21\uff22", "strasse caf\u00e9 fin ab"),
        ("हिन्दी भाषा।", "हिन्दी भाषा"),
        ("梅雨は5月、GPU版。", "梅雨 雨は 5 月 gpu 版"),
        ("ที่นี่ดี", "ที่นี่ นี่ดี"),
        ("… 🙂 " + "x" * 41, ""),
    ],
)
def test_tokens(text, expected):
    assert tokens_of(text) == expected.split()


@pytest.mark.parametrize("as_matrix", [False, True])
def test_counts_match_scikit_learn_fitted_on_the_training_rows(monkeypatch, as_matrix):
    monkeypatch.setattr(counting, "PIECE_BYTES", 500)
    monkeypatch.setattr(sparse, "PIECE_ENTRIES", 100)
    monkeypatch.setattr(arrays, "SPOOL_BYTES", 64)
    dataset = table(TEXTS)
    if as_matrix:
        every = CountVectorizer()
        counts = as_sparse(every.fit_transform(TEXTS).toarray().astype(np.float32))
        ids = np.arange(counts.width, dtype=np.uint64)
        dataset = Matrix(counts, ids, None, list(every.get_feature_names_out()))
    filters = {"min_df": 3, "max_df": 0.2, "stop_words": ["word9"]}
    data = for_documents(job(0.3, **filters), dataset, None)
    oracle = CountVectorizer(**filters).fit([TEXTS[row] for row in data.train.rows])
    encoder = restore_encoder(data.encoder.describe(), data.encoder.arrays())
    assert [encoder.name(k) for k in range(encoder.width)] == list(oracle.get_feature_names_out())
    assert len(data.held_out.rows) == 60
    for X in (
        data.train.X,
        encoder.transform(dataset),
        encoder.transform(encoder.dataset_of(TEXTS)),
    ):
        np.testing.assert_array_equal(dense(X), oracle.transform(TEXTS).toarray())


def test_empty_documents_and_unknown_words_keep_their_rows():
    data = for_documents(job(stop_words=True), table(["the oak", None, "elm isn't oak"]), None)
    assert (data.encoder.words, data.held_out) == (["elm", "oak"], None)
    rows = data.encoder.dataset_of(["", {"text": "yew"}, ["OAK oak"], {"text": None}])
    assert dense(data.encoder.transform(rows)).tolist() == [[0, 0], [0, 0], [0, 2], [0, 0]]
    assert len(data.encoder.transform(data.encoder.dataset_of([]))) == 0


@pytest.mark.parametrize("params", [{"min_df": 3}, {"max_df": 0.1}, {"stop_words": True}])
def test_a_filter_that_leaves_no_word_is_named(params):
    with pytest.raises(BadInput, match=f"params.{next(iter(params))}"):
        for_documents(job(**params), table(["the and", "of the"]), None)


def test_a_matrix_passes_through_unless_it_holds_no_counts():
    ids, counts = np.array([4, 9], np.uint64), as_sparse(np.array([[1.0, 0], [0, 2]]))
    assert for_documents(job(), Matrix(counts, ids, None), None).train.X is counts
    with pytest.raises(BadInput, match=r"Row 2 has the value 0\.5 for the id 9"):
        for_documents(job(), Matrix(as_sparse(np.array([[1, 0], [0, 0.5]])), ids, None), None)


def test_text_lies_between_the_other_columns_of_a_table():
    types = {"x": "number", "note": "text", "kind": "category"}
    cells = {"x": [0.1, 0], "note": ["oak elm oak", None], "kind": ["a", "b"]}
    data = Table.of(cells, types)
    encoder = TableEncoder.fit(data, list(types), np.arange(2))
    encoder = restore_encoder(encoder.describe(), encoder.arrays())
    assert encoder.arrays()["feature_names"].tolist() == ["x", "note:elm", "note:oak", "kind=b"]
    assert dense(encoder.transform(data)).tolist() == [[0.1, 1, 2, 0], [0, 0, 0, 1]]

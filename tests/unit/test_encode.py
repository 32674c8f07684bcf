"""Date parts against pandas, and n-grams and TF-IDF against scikit-learn."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import typer
from sklearn.feature_extraction.text import TfidfVectorizer

from fityard.cli import phrases
from fityard.data.table import Table
from fityard.errors import BadInput
from fityard.features.description import describe
from fityard.features.grown_encoders import grown_for_targets
from fityard.features.origin import Origin
from fityard.features.passes import TablePass, pass_over_rows
from fityard.features.rows import dense_piece
from fityard.features.selection import select
from fityard.features.tables import TableEncoder
from fityard.features.tokens import tokens_of
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.encodings import ColumnEncoding
from fityard.schemas.jobs import JobRequest
from fityard.services.encodings import completed_encode
from tests.support.encoding import stored
from tests.support.tables import read

PARTS = ["hour", "days", "month", "day_of_year", "weekday"]


def table_of(**columns):
    types = {"types": "note:text"} if "note" in columns else {}
    return read(pd.DataFrame(columns).to_csv(index=False), format="csv", **types)


def fitted(table, encode, scaled=False, weight=None):
    encode = {name: ColumnEncoding(**how) for name, how in encode.items()}
    rows = np.arange(len(table))
    encoder = TableEncoder.fit(table, list(table.types), rows, scaled, weight, encode)
    restored = stored(encoder.describe())
    assert restored.encode == encode
    return restored


def dense(X):
    return dense_piece(X, np.arange(len(X)))


def moments(count):
    """Full hours of two centuries, the seconds before them, and gaps."""
    random = np.random.default_rng(0)
    seconds = random.integers(-600_000, 1_100_000, count) * 3600 - random.integers(0, 2, count)
    return pd.Series(pd.to_datetime(seconds, unit="s")).mask(random.random(count) < 0.1)


def texts(count, seed=0):
    random = np.random.default_rng(seed)
    words = ["Oak,", "elm", "not", "good!", "ash-tree", "--", "Übel", "東京都", f"word{seed}"]
    return [" ".join(random.choice(words, random.integers(0, 7))) for _ in range(count)]


@pytest.mark.parametrize("piece_rows", [64, 10_000])
def test_date_parts_are_those_of_pandas(monkeypatch, piece_rows):
    when = moments(2000)
    table = table_of(x=np.arange(2000) / 7, when=when)
    monkeypatch.setattr(Table, "piece_rows", piece_rows)
    encoder = fitted(table, {"when": {"parts": PARTS}})
    days, day = (when - pd.Timestamp(0)) / pd.Timedelta(days=1), when.dt.day_of_year
    expected = [
        np.arange(2000) / 7,
        when.dt.hour.to_numpy()[:, None] == np.arange(24),
        days.fillna(days.mean()),
        when.dt.month.to_numpy()[:, None] == np.arange(1, 13),
        day.fillna(day.mean()),
        when.dt.day_of_week.to_numpy()[:, None] == np.arange(7),
    ]
    np.testing.assert_allclose(dense(encoder.blocks(table)), np.column_stack(expected), 1e-12)
    names = [encoder.name(k) for k in (8, 25, 26, 38, 39)]
    assert names == [
        "when:hour=07",
        "when",
        "when:month=Jan",
        "when:day_of_year",
        "when:weekday=Mon",
    ]


@pytest.mark.parametrize("parts", [PARTS, ["hour"], ["day_of_year"]])
def test_json_rows_are_encoded_and_checked_as_a_table_is(parts):
    when, notes = moments(50), texts(50)
    table = table_of(when=when, x=np.arange(50.0), note=notes)
    encoder = fitted(table, {"when": {"parts": parts}, "note": {"ngrams": 2, "tfidf": True}})
    rows = [[None if t is pd.NaT else t.isoformat(), k, notes[k]] for k, t in enumerate(when)]
    expected = dense(encoder.blocks(table))
    for span in (slice(None), slice(3, 4), slice(0, 0)):
        (X,) = pass_over_rows(encoder, rows[span]).blocks()
        np.testing.assert_array_equal(dense(X), expected[span])

    empty = pass_over_rows(encoder, [[None, 1, "elm"]] * 9)
    list(empty.blocks())
    (warning,) = empty.warnings()
    assert (warning.code, warning.detail.count("when")) == ("empty_columns", 1)
    with pytest.raises(BadInput, match="is not a date"):
        TablePass(encoder, table_of(when=["soon"], x=[1], note=["elm"]))


@pytest.mark.parametrize(("ngrams", "tfidf"), [(1, True), (2, True), (3, None), (5, True)])
def test_ngrams_and_tfidf_are_those_of_scikit_learn(ngrams, tfidf):
    training = texts(80)
    encoder = fitted(
        table_of(x=range(80), note=training), {"note": {"ngrams": ngrams, "tfidf": tfidf}}
    )
    weighing = {} if tfidf else {"use_idf": False, "norm": None}
    oracle = TfidfVectorizer(
        tokenizer=tokens_of, token_pattern=None, ngram_range=(1, ngrams), **weighing
    ).fit(training)
    assert encoder.columns[1].words == oracle.get_feature_names_out().tolist()
    for new in (texts(40, seed=1), [""], ["elm"]):
        ours = dense(encoder.blocks(table_of(x=range(len(new)), note=new)))[:, 1:]
        np.testing.assert_allclose(ours, oracle.transform(new).toarray(), 1e-6)  # ours are float32


def test_a_row_of_weight_two_counts_twice():
    weight = np.random.default_rng(0).integers(1, 4, 60)
    frame = pd.DataFrame({"when": moments(60), "note": texts(60), "x": range(60)})
    encode = {"when": {"parts": ["day_of_year"]}, "note": {"ngrams": 2, "tfidf": True}}
    table, repeated = table_of(**frame), table_of(**frame.loc[frame.index.repeat(weight)])
    ours = dense(fitted(table, encode, True, weight.astype(float)).blocks(repeated))
    np.testing.assert_allclose(ours, dense(fitted(repeated, encode, True).blocks(repeated)), 1e-6)
    np.testing.assert_allclose([ours[:, 0].mean(), ours[:, 0].std()], [0, 1], atol=1e-12)


def test_a_warm_start_keeps_the_parts_and_the_old_words_factors():
    encode = {"when": {"parts": PARTS}, "note": {"ngrams": 2, "tfidf": True}}
    first = table_of(when=moments(60), note=texts(60))
    earlier, later = fitted(first, encode), table_of(when=moments(90), note=texts(90, seed=1))
    grown = grown_for_targets(Origin(earlier, np.empty(0)), later, np.arange(len(later)), False)
    assert "elm word1" in grown.encoder.columns[-1].words
    assert grown.encoder.columns[3] == earlier.columns[3]
    factors = dict(zip(grown.encoder.columns[-1].words, grown.encoder.columns[-1].idf, strict=True))
    assert [factors[word] for word in earlier.columns[-1].words] == earlier.columns[-1].idf


def test_an_algorithm_may_have_its_own_parts_and_the_width_counts_them():
    table = table_of(start=moments(30), end=moments(30), y=np.arange(30) / 7)
    info = DatasetInfo.model_construct(rows=30, **describe(table))
    given = {"end": ColumnEncoding(parts=["month", "day_of_year", "hour"])}
    request = JobRequest(algorithm="mine", target="y", encode=given)
    selection = select(request, info, None, "regression")
    assert selection.width == 1 + 12 + 1 + 24
    encode = completed_encode(SimpleNamespace(date_parts=("hour",)), request, info, selection)
    assert encode == given | {"start": ColumnEncoding(parts=["hour"])}


def test_the_flag_takes_words_or_json():
    given = ["a=b=days, hour", "note=ngrams:2,tfidf", '{"more": {"tfidf": true}}']
    assert phrases.encode(given) == {
        "a=b": {"parts": ["days", "hour"]},
        "note": {"ngrams": 2, "tfidf": True},
        "more": {"tfidf": True},
    }
    for wrong in (["when"], ["when="], ["when=hour", "when=days"]):
        with pytest.raises(typer.BadParameter):
            phrases.encode(wrong)

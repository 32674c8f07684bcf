"""Invisible characters do not cut a word, except for the models that were trained so."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fityard.features.documents import for_documents
from fityard.features.examples import for_regression
from fityard.features.tokens import Tokenizer, fitting_with, tokens_of
from fityard.schemas.jobs import Job
from tests.support.encoding import job, stored
from tests.support.tables import read

NOTES = "note,y\nco\u00adop coop,1\n"


def test_a_joiner_does_not_cut_a_word_but_a_space_without_width_does():
    assert tokens_of("क्\u200dया क्या") == ["क्या", "क्या"]
    assert tokens_of("oak\u200belm") == ["oak", "elm"]


@given(st.text(), st.text(), st.sampled_from("\u00ad\u200c\u200d\u200e\u2060\ufeff\ufe0f"))
def test_an_invisible_character_changes_no_token(before, after, invisible):
    assert tokens_of(before + invisible + after) == tokens_of(before + after)


def for_topics(table):
    request = Job.model_construct(target=None, validation=None, seed=0, features=None, params={})
    return for_documents(request, table, None)


@pytest.mark.parametrize("prepare", [for_topics, lambda table: for_regression(job(), table, None)])
def test_a_model_keeps_the_rules_that_it_was_fitted_with(prepare):
    table = read(NOTES, format="csv", types="note:text")
    with fitting_with(Tokenizer()):
        old = prepare(table).encoder.describe()
    new = prepare(table).encoder.describe()
    assert "ignore" not in old["tokens"]
    assert stored(old).describe() == old
    assert stored(old).transform(table).values.tolist() == [1, 1, 1]
    assert stored(new).transform(table).values.tolist() == [2]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from fityard.algorithms import classification
from fityard.evaluation.partitions import split
from fityard.evaluation.splits import held_out_count


@given(st.lists(st.integers(0, 5), min_size=1, max_size=200), st.floats(0, 0.99), st.integers(0, 9))
def test_a_split_is_a_stratified_partition_that_keeps_every_class(labels, share, seed):
    labels = np.array(labels)
    count = held_out_count(len(labels), share)
    training, held = split(labels, count, seed)
    assert sorted([*training, *held]) == list(range(len(labels)))
    assert set(labels[training]) == set(labels)
    assert len(held) <= count
    exact = np.bincount(labels, minlength=6) * count / len(labels)
    assert np.abs(np.bincount(labels[held], minlength=6) - exact).max() <= 1
    np.testing.assert_array_equal(held, split(labels, count, seed)[1])


def test_only_the_default_share_is_capped():
    assert [held_out_count(n, None) for n in (1000, 10**6)] == [200, 100_000]
    assert held_out_count(10**6, 0.2) == 200_000


@pytest.mark.parametrize("count", [2, 5])
def test_metrics_equal_scikit_learns(count):
    random = np.random.default_rng(0)
    actual = random.integers(count, size=500)
    scores = (random.normal(size=(500, count)) + np.eye(count)[actual]).round(1)  # with ties
    predicted, binary = scores.argmax(axis=1), count == 2
    auc = oracle.roc_auc_score(
        *((actual, scores[:, 1]) if binary else (np.eye(count)[actual], scores))
    )
    assert classification.metrics(scores, actual) == pytest.approx(
        {
            "accuracy": oracle.accuracy_score(actual, predicted),
            "f1": oracle.f1_score(actual, predicted, average="binary" if binary else "macro"),
            "auc": auc,
        }
    )


def test_an_undefined_metric_is_null():
    scores, actual = np.array([[1.0, -1.0]] * 3), np.zeros(3, int)
    assert classification.metrics(scores, actual) == {"accuracy": 1, "f1": None, "auc": None}

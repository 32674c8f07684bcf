"""Topics that go on from a model, whose counts stay as a prior."""

import itertools
from collections import Counter

import numpy as np
import pytest

from fityard.features.selection import Selection
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda import layout
from fityard_workers.solvers.lda.cpu import ThreadSampler
from fityard_workers.solvers.lda.sweep import SingleGroup
from tests.support.samples import THEMES, themed_text
from tests.support.tables import read
from tests.support.warm_starts import Runs, answers
from tests.unit.test_lda import ALPHA, ETA, kernel, log_joint, rows_of, tables  # noqa: F401

pytestmark = pytest.mark.usefixtures("kernel")
RUNS = Runs("lda", Selection("documents"), topics=3, sweeps=30, partitions=2, stop_words=True)


def text(lines):
    return read("".join(line + "\n" for line in lines), format="text")


def sampler_of(counts, earlier, parts=1):
    X, rows = rows_of(counts), np.arange(len(counts))
    plan = layout.Layout.plan(X, rows, earlier.shape[1], (ALPHA, ETA), parts, 0, earlier)
    return ThreadSampler(plan, X, rows, Threads(1))


def test_it_samples_the_posterior_given_the_earlier_counts():
    earlier = np.array([[3, 0, 1], [0, 2, 0], [1, 1, 4]])
    doc, word = [0, 0, 1], [0, 1, 1]
    exact = {}
    for z in itertools.product(range(3), repeat=3):
        n_dk, n_wk = np.zeros((2, 3)), earlier.copy()
        np.add.at(n_dk, (doc, z), 1)
        np.add.at(n_wk, (word, z), 1)
        exact[z] = np.exp(log_joint(n_dk, n_wk))
    sampler, seen, draws = sampler_of(np.array([[1, 1, 0], [0, 1, 0]]), earlier), Counter(), 8000
    for sweep in range(1, draws + 1):
        sampler.group.sweep(sweep, SingleGroup(), Threads(1))
        seen[tuple(sampler.group.shards[0].tokens.topic.tolist())] += 1
    distance = sum(abs(p / sum(exact.values()) - seen[z] / draws) for z, p in exact.items()) / 2
    assert distance < 0.04  # about twice what so many independent draws would leave


@pytest.mark.parametrize("parts", [1, 3])
def test_the_earlier_counts_stay_and_the_likelihood_is_that_of_the_new_tokens(parts):
    random = np.random.default_rng(0)
    counts, earlier = random.poisson(0.3, (20, 30)), random.poisson(0.7, (30, 20))
    counts[:, :4] = 0
    sampler = sampler_of(counts, earlier, parts)
    metrics = [sampler.sweep(5) for _ in range(5)][-1]
    n_dk, n_wk = tables(sampler)
    assert (n_wk >= earlier).all()
    np.testing.assert_array_equal((n_wk - earlier).sum(axis=1), counts.sum(axis=0))
    given = log_joint(n_dk, n_wk) - log_joint(0 * n_dk, earlier)
    assert metrics["log_likelihood"] == pytest.approx(given)


def test_earlier_counts_shrink_so_that_no_total_overflows():
    earlier = np.array([[2**30, 0], [2**30, 2**30]])
    _, n_wk = tables(sampler_of(np.array([[5, 5]]), earlier))
    assert layout.MAX_COUNT - 5 < n_wk.sum() <= layout.MAX_COUNT
    np.testing.assert_allclose(n_wk / n_wk.sum(), earlier / earlier.sum(), atol=1e-7)


def test_topics_keep_their_numbers_and_gain_words():
    init = RUNS.train(text(themed_text(30).splitlines()))
    probe = text([" ".join(theme) for theme in THEMES])
    before = np.array(answers(init.encoder, init.model, probe).predictions)
    tonight = text(["the oak elm birch birch", "rain hail wind hail"] * 300)
    data = RUNS.data(tonight, init)
    assert "2, such as 'birch', 'hail'" in data.warnings[0].detail
    start = init.model.grown(data.growth)
    np.testing.assert_array_equal(start.counts().sum(axis=1), start.word_counts)
    np.testing.assert_allclose(answers(data.encoder, start, probe).predictions, before, atol=1e-4)

    model = RUNS.train(tonight, init)
    assert RUNS.train(tonight, init, threads=2).to_npz() == model.to_npz()
    assert (model.model.counts() >= start.counts()).all()
    after = answers(model.encoder, model.model, text(["birch", "hail", "salt rice"])).predictions
    assert np.argmax(after, axis=1).tolist() == before.argmax(axis=1).tolist()


def test_counts_with_a_vocabulary_and_text_go_on_from_each_other():
    def counted(words):
        matrix = read("2 0:3 1:1\n2 1:2 2:2\n", format="ldac")
        return type(matrix)(matrix.rows, matrix.feature_ids, None, words)

    first = RUNS.train(counted(["oak", "elm", "rain"]))
    second = RUNS.train(counted(["fog", "rain", "Oak"]), first)
    third = RUNS.train(text(["fog salt the"]), second)
    totals = dict(zip(third.model.vocabulary, third.model.word_counts, strict=True))
    assert totals == {"oak": 5, "elm": 3, "rain": 5, "fog": 4, "salt": 1}
    back = RUNS.train(counted(["Salt", "egg", "oak"]), RUNS.train(text(["oak salt"])))
    assert (back.encoder.words, back.model.word_counts.tolist()) == (
        ["egg", "oak", "salt"],
        [3, 3, 4],
    )

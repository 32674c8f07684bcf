"""Priors that are learnt from the counts."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import gammaln

from fityard.features.selection import Selection
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda import layout, priors
from fityard_workers.solvers.lda.cpu import ThreadSampler
from fityard_workers.solvers.lda.sweep import SingleGroup
from tests.support.samples import themed_text
from tests.support.warm_starts import Runs
from tests.unit.test_lda import kernel, rows_of, sweeps, tables  # noqa: F401
from tests.unit.test_lda_warm_starts import text

ALPHA = np.array([1.0, 0.4, 0.15, 0.05])


@pytest.fixture(scope="module")
def counts():
    """Documents drawn from the model itself, with uneven alphas and an eta of 0.05."""
    random = np.random.default_rng(0)
    words = random.dirichlet(ALPHA, 400) @ random.dirichlet(np.full(300, 0.05), len(ALPHA))
    return random.multinomial(random.integers(0, 300, 400), words)


def sampler_of(counts, parts=1, threads=1, topics=4, start=(0.1, 0.01), learns=True):
    X, rows = rows_of(counts), np.arange(len(counts))
    plan = layout.Layout.plan(X, rows, topics, start, parts, 0, learns_priors=learns)
    return ThreadSampler(plan, X, rows, Threads(threads))


def log_evidence(table, prior):
    """The log probability of each row's counts under a Dirichlet prior, summed."""
    prior = np.broadcast_to(prior, table.shape[1])
    rows = gammaln(prior.sum()) - gammaln(table.sum(axis=1) + prior.sum())
    return np.sum(gammaln(table + prior) - gammaln(prior)) + rows.sum()


def likeliest(table, size):
    return np.exp(minimize(lambda x: -log_evidence(table, np.exp(x)), np.full(size, -1.0)).x)


def test_the_fixed_point_is_scipys_maximum_and_the_scores_use_it(kernel, counts):  # noqa: F811
    sampler = sampler_of(counts, parts=3)
    metrics = sweeps(sampler, 100)[-1]
    (n_dk, n_wk), prior = tables(sampler), sampler.prior()
    alpha, settled, group = prior.alpha[:4], prior, sampler.group
    for _ in range(10):  # the sampler does only some iterations before the counts move on
        settled = priors.learnt(settled, group.histograms(Threads(1)), group.totals)
    # Counts above 127 are tallied to within 1%, which moves the maximum by far less.
    np.testing.assert_allclose(settled.alpha[:4], likeliest(n_dk, 4), rtol=1e-3)
    np.testing.assert_allclose(settled.eta, likeliest(n_wk.T, 1), rtol=1e-3)
    np.testing.assert_allclose(np.sort(alpha), np.sort(ALPHA), rtol=0.3)

    joint = log_evidence(n_dk, alpha) + log_evidence(n_wk.T, prior.eta)
    theta = (n_dk + alpha) / (n_dk + alpha).sum(axis=1, keepdims=True)
    phi = (n_wk + prior.eta) / (n_wk + prior.eta).sum(axis=0)
    perplexity = np.exp(-np.sum(counts * np.log(theta @ phi.T)) / counts.sum())
    assert metrics["log_likelihood"] == pytest.approx(joint)
    assert metrics["perplexity"] == pytest.approx(perplexity, rel=1e-5)


def test_a_lone_token_takes_each_topic_as_often_as_its_alpha_says(kernel):  # noqa: F811
    alpha, draws, threads = np.arange(1.0, 19), 4000, Threads(1)
    group = sampler_of(np.array([[1, 0]]), topics=18, start=(alpha, 0.1), learns=False).group
    seen = np.zeros(18)
    for sweep in range(1, draws + 1):
        group.sweep(sweep, SingleGroup(), threads)
        seen[group.shards[0].tokens.topic[0]] += 1
    # Sampling noise is about 0.025, and equal alphas would give 0.24.
    assert np.abs(seen / draws - alpha / alpha.sum()).sum() / 2 < 0.05


def test_threads_and_a_snapshot_change_no_bit(kernel, counts):  # noqa: F811
    whole, first, second = (sampler_of(counts, 3, threads) for threads in (1, 2, 3))
    expected = sweeps(whole, 31)[-1]
    sweeps(first, 13)
    second.restore(first.state())
    assert [second.sweep(31) for _ in range(18)][-1] == expected
    np.testing.assert_array_equal(priors.packed(second.prior()), priors.packed(whole.prior()))
    np.testing.assert_array_equal(second.word_counts(), whole.word_counts())


@pytest.mark.parametrize("topics", [1, 2, 40])
@pytest.mark.parametrize("table", [[[1]], [[0, 0], [3, 0]], [[5000, 1], [1, 0]]])
def test_the_priors_of_a_tiny_corpus_stay_in_range(table, topics):
    sampler = sampler_of(np.array(table), parts=2, topics=topics)
    assert np.isfinite(list(sweeps(sampler, 60)[-1].values())).all()
    values = priors.packed(sampler.prior())
    assert priors.LEAST <= values.min() <= values.max() <= priors.MOST


def test_a_warm_start_goes_on_from_the_learnt_priors():
    runs = Runs("lda", Selection("documents"), topics=3, sweeps=30, optimize_priors=True)
    documents = text(themed_text(30).splitlines())
    init = runs.train(documents)
    np.testing.assert_array_equal(init.model.counts().sum(axis=1), init.model.word_counts)
    brief = runs.train(documents, init, sweeps=2).model  # too brief to learn anew
    np.testing.assert_array_equal(brief.alpha, init.model.alpha)
    assert brief.eta == init.model.eta != 0.01
    assert runs.train(documents, init, optimize_priors=False).model.alpha == 0.1

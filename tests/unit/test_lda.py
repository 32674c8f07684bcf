import itertools
import socket
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.special import gammaln
from scipy.stats import chisquare

from benchmarks.generators.corpus import make_corpus
from fityard.algorithms.lda import default_partitions
from fityard.algorithms.topic_inference import complete_documents, refine
from fityard.data.matrix import SparseRows, as_sparse
from fityard_workers.backends.spark.ring import admit
from fityard_workers.backends.threads import Threads
from fityard_workers.solvers.lda import kernels, layout, word_topics
from fityard_workers.solvers.lda.coherence import coherence
from fityard_workers.solvers.lda.cpu import ThreadSampler
from fityard_workers.solvers.lda.sweep import SingleGroup

ALPHA, ETA = 0.3, 0.2


@pytest.fixture(params=["dense", "lists"])
def kernel(request, monkeypatch):
    monkeypatch.setattr(layout, "MOST_DENSE_TOPICS", 10**4 if request.param == "dense" else 0)


def rows_of(counts):
    matrix = csr_array(counts)
    return SparseRows(matrix.indptr, matrix.indices, matrix.data.astype("f4"), matrix.shape[1])


def sampler_of(counts, topics, parts=1, threads=1, priors=(ALPHA, ETA), seed=0):
    X = rows_of(counts)
    plan = layout.Layout.plan(X, np.arange(len(X)), topics, priors, parts, seed)
    return ThreadSampler(plan, X, np.arange(len(X)), Threads(threads))


def sweeps(sampler, count):
    return [sampler.sweep(count) for _ in range(count)]


def tables(sampler):
    topics = sampler.group.layout.prior.topics
    return np.vstack(list(sampler.document_counts()))[:, :topics], sampler.word_counts()


def log_joint(n_dk, n_wk):
    """log p(w, z), as in Griffiths and Steyvers, equations 2 and 3."""

    def part(table, prior):
        mass = prior * table.shape[1]
        rows = gammaln(mass) - gammaln(table.sum(axis=1) + mass)
        return np.sum(gammaln(table + prior) - gammaln(prior)) + rows.sum()

    return part(n_dk, ALPHA) + part(n_wk.T, ETA)


@pytest.mark.parametrize(("topics", "counts"), [(3, [[2, 1], [1, 1]]), (18, [[1, 1], [1, 0]])])
def test_one_partition_samples_the_exact_posterior(kernel, topics, counts):
    counts = np.array(counts)
    doc, word = (np.repeat(ids, counts[counts > 0]) for ids in np.nonzero(counts))

    def pattern(z):
        return tuple(z.index(topic) for topic in z)  # which tokens share a topic

    exact = Counter()
    for z in itertools.product(range(topics), repeat=len(doc)):
        n_dk, n_wk = np.zeros((2, 2, topics))
        np.add.at(n_dk, (doc, z), 1)
        np.add.at(n_wk, (word, z), 1)
        exact[pattern(z)] += np.exp(log_joint(n_dk, n_wk))

    group, sweeps, threads = sampler_of(counts, topics).group, 30_000, Threads(1)
    seen, used = Counter(), Counter()
    for sweep in range(1, sweeps + 1):
        group.sweep(sweep, SingleGroup(), threads)
        z = group.shards[0].tokens.topic.tolist()
        seen[pattern(z)] += 1
        used.update(z)
    # Sampling noise is about 0.012; leaving the token in its own counts would give over 0.1.
    assert sum(abs(seen[p] / sweeps - exact[p] / exact.total()) for p in exact) / 2 < 0.025
    np.testing.assert_allclose(
        [used[k] / used.total() for k in range(topics)], 1 / topics, rtol=0.12
    )


@pytest.mark.parametrize(("topics", "length"), [(150, 1), (150, 16), (144, 144), (1100, 53)])
def test_a_draw_from_a_long_list_follows_the_conditional(topics, length):
    width, words, draws = topics + -topics % 16, 30, 20_000
    random = np.random.default_rng(length)
    listed = random.permutation(topics)[:length]
    old, (n_dk, n_wk, n_k) = listed[length // 2], np.zeros((3, width), np.int32)
    n_dk[:topics], n_wk[listed] = random.integers(1, 4, topics), random.integers(1, 4, length)
    n_k[:topics] = random.integers(10, 30, topics)
    entries = np.zeros(1 + 2 * topics, np.int32)
    entries[: 1 + 2 * length] = length, *np.column_stack([listed, n_wk[listed]]).ravel()
    prior = kernels.Prior(topics, width, words, np.full(width, ALPHA), ETA, True)

    seen = np.zeros(topics)
    for key in random.integers(2**63, size=draws, dtype=np.uint64):
        token = kernels.Tokens(np.zeros(1, "u4"), np.zeros(1, "u4"), np.full(1, old, "u2"))
        kernels.sample_lists(prior, token, n_dk.copy(), entries.copy(), n_k.copy(), key)
        seen[token.topic[0]] += 1

    own = np.arange(width) == old
    weights = ((n_dk - own + ALPHA) * (n_wk - own + ETA) / (n_k - own + words * ETA))[:topics]
    assert chisquare(seen, draws * weights / weights.sum()).pvalue > 1e-3


@pytest.mark.parametrize("words", [4, 60])
def test_the_sparse_counts_give_what_the_whole_table_gives(words):
    random = np.random.default_rng(words)
    table = random.poisson(np.geomspace(0.01, 3, 12), (words, 12)).astype(np.int32)
    counts, masses = word_topics.word_topics(table), table.sum(axis=0) + words * ETA
    phi = np.empty(table.shape)
    word_topics.fill_probabilities(counts, ETA, masses, phi, 0, words)
    np.testing.assert_array_equal(phi, (table + ETA) / masses)
    ranked = np.argsort(-table.T, kind="stable")[:, :10]
    np.testing.assert_array_equal(word_topics.top_words(counts, 12, 10), ranked)

    X, rows, alpha = rows_of(random.poisson(0.5, (9, words))), np.arange(9), random.random(12)
    dense = random.dirichlet(np.ones(12), 9)
    sparse = dense.copy()
    refine(*X.arrays, rows, phi, alpha, dense, 3)
    word_topics.refine_sparsely(*X.arrays, rows, counts, ETA, masses, alpha, sparse, 3)
    np.testing.assert_allclose(sparse, dense, rtol=1e-12)


@settings(max_examples=60)
@given(st.integers(0, 999), st.sampled_from([1, 2, 16, 17, 40]), st.integers(1, 7))
def test_counts_always_add_up_and_scores_follow_their_definitions(kernel, seed, topics, parts):
    random = np.random.default_rng(seed)
    counts = random.poisson(2, random.integers(1, 12, 2))
    counts = counts * (random.random(counts.shape) < 0.5)
    counts[0, 0] += 300 * (seed % 2) + 1
    sampler = sampler_of(counts, topics, parts, seed=seed)
    *_, metrics = sweeps(sampler, 4)
    n_dk, n_wk = tables(sampler)
    np.testing.assert_array_equal(n_dk.sum(axis=1), counts.sum(axis=1))
    np.testing.assert_array_equal(n_wk.sum(axis=1), counts.sum(axis=0))
    assigned = np.concatenate([shard.tokens.topic for shard in sampler.group.shards])
    for totals in (n_dk.sum(axis=0), n_wk.sum(axis=0), sampler.group.totals[:topics]):
        np.testing.assert_array_equal(totals, np.bincount(assigned, minlength=topics))
    assert min(n_dk.min(), n_wk.min()) >= 0

    theta = (n_dk + ALPHA) / (n_dk + ALPHA).sum(axis=1, keepdims=True)
    phi = (n_wk + ETA) / (n_wk + ETA).sum(axis=0)
    perplexity = np.exp(-np.sum(counts * np.log(theta @ phi.T)) / counts.sum())
    assert metrics["perplexity"] == pytest.approx(perplexity, rel=1e-5)
    assert metrics["log_likelihood"] == pytest.approx(log_joint(n_dk, n_wk), abs=1e-7)


@pytest.fixture(scope="module")
def planted():
    corpus = make_corpus(documents=1500, vocabulary=1000, topics=10, length=100)
    return csr_array(
        (corpus.occurrences, (corpus.doc, corpus.word)), (1500, 1000)
    ), corpus.topic_word


def test_partitions_cost_no_quality_and_planted_topics_are_found(kernel, planted):
    counts, truth = planted
    perplexities = []
    for parts in (1, 8):
        sampler = sampler_of(counts, 20, parts, priors=(0.1, 0.01))
        perplexities.append(sweeps(sampler, 200)[-1]["perplexity"])
        found = sampler.word_counts().T
        cosines = (
            (truth / np.linalg.norm(truth, axis=1)[:, None])
            @ found.T
            / np.linalg.norm(found, axis=1)
        )
        assert cosines[linear_sum_assignment(-cosines)].min() > 0.9
    assert perplexities[1] == pytest.approx(perplexities[0], rel=0.02)


def test_blocks_are_balanced_and_threads_change_nothing(kernel, planted):
    samplers = [sampler_of(planted[0], 20, 4, threads) for threads in (1, 3)]
    assert sweeps(samplers[0], 5) == sweeps(samplers[1], 5)
    np.testing.assert_array_equal(samplers[0].word_counts(), samplers[1].word_counts())
    sizes = np.array([np.diff(shard.starts) for shard in samplers[0].group.shards])
    assert sizes.max() < 1.1 * sizes.mean()


def test_coherence_is_the_mean_npmi():
    X = as_sparse(np.array([[1.0, 2, 0, 1], [1, 1, 0, 1], [1, 0, 0, 1], [0, 0, 3, 1]]))
    scores = coherence(np.array([[0, 1], [1, 2], [3, 0]]), X, np.arange(4))
    np.testing.assert_allclose(scores, [np.log(0.5 / (0.75 * 0.5)) / -np.log(0.5), -1, 0])


def test_completion_hides_every_other_token():
    X, phi = as_sparse(np.array([[3.0, 1, 1], [0, 1, 0]])), np.array([[0.5], [0.3], [0.2]])
    total, tokens = complete_documents(*X.arrays, np.arange(2), phi, 0.1)
    assert (total, tokens) == (pytest.approx(np.log(0.5 * 0.3)), 2)


@pytest.mark.parametrize(
    ("entries", "documents", "parts"), [(900, 9, 1), (435_838, 2246, 2), (17 * 10**6, 10**5, 8)]
)
def test_default_partitions(entries, documents, parts):
    assert default_partitions(entries, documents) == parts


def test_the_ring_admits_only_who_knows_the_secret():
    with socket.create_server(("127.0.0.1", 0)) as server:
        stranger, neighbour = (socket.create_connection(server.getsockname()) for _ in range(2))
        with stranger, neighbour:
            stranger.sendall(b"wrong!")
            neighbour.sendall(b"secret")
            with admit(server, b"secret") as link:
                assert link.getpeername() == neighbour.getsockname()
            assert stranger.recv(1) == b""

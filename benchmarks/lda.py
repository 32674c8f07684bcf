"""lda on two threads, beside tomotopy with the same priors and sweeps."""

import gzip
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tomotopy
from scipy.optimize import linear_sum_assignment

from benchmarks.generators.corpus import Corpus, make_corpus, write_corpus
from benchmarks.harness import Row, cached, peak_growth, service, training, upload
from benchmarks.timing import Run, take_turns, timed
from fityard.algorithms.topic_inference import complete_documents
from fityard.data.arrays import Array
from fityard.data.matrix import as_sparse
from tests.support.processes import Serve
from tests.support.samples import arrays_of

THREADS, SWEEPS, ALPHA, ETA = 2, 200, 0.1, 0.01
TOKENS_A_DOCUMENT, PLANTED_TOPICS, PLANTED_TOKENS = 200, 50, 500_000
Documents = list[list[str]]


def corpus_file(tokens: int) -> Path:
    """Return a generated corpus of about that many tokens, in UCI's bag-of-words format."""

    def write(path: Path) -> None:
        write_corpus(make_corpus(tokens // TOKENS_A_DOCUMENT), path)

    return cached(f"corpus-{tokens}.uci", write)


def _documents(corpus: Corpus) -> Documents:
    doc, word = corpus.tokens()
    return [part.tolist() for part in np.split(word.astype(str), np.flatnonzero(np.diff(doc)) + 1)]


def _newswire() -> tuple[Path, Documents] | None:
    """Return the Associated Press corpus, as a file and as words, if it is at hand."""
    path = Path(os.environ.get("FITYARD_TEST_DATA", "")) / "text" / "ap.dat.gz"
    if not path.exists():
        return None
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    pairs = ([pair.split(":") for pair in line.split()[1:]] for line in lines)
    return path, [[word for word, count in row for _ in range(int(count))] for row in pairs]


def _ours(serve: Serve, file: Path, topics: int, seed: int = 0, learns: bool = False) -> Run:
    params = {"topics": topics, "sweeps": SWEEPS, "alpha": ALPHA, "eta": ETA}
    params["optimize_priors"] = learns
    return training(serve, "lda", upload(serve, file), params=params, threads=THREADS, seed=seed)


def _tomotopy(documents: Documents, topics: int, seed: int = 1, learns: bool = False) -> Run:
    """Time the peer's sweeps. The result is its model."""
    model = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=ETA, seed=seed)
    model.optim_interval = 10 if learns else 0  # its default, or fixed priors
    for words in documents:
        model.add_doc(words)
    with warnings.catch_warnings(action="ignore"):  # that threads make it unrepeatable
        return Run(timed(model.train, SWEEPS, workers=THREADS).seconds, model)


def _topic_word(model: Any) -> Array:
    """Return a tomotopy model's topics, (topics, words), with the words in its own order."""
    return np.array([model.get_topic_word_dist(k) for k in range(model.k)])


def _perplexity(model: Any) -> float:
    """Return a tomotopy model's perplexity on its corpus, by our definition."""
    phi = _topic_word(model).T.copy()
    logs = [np.log(phi[np.array(d.words)] @ d.get_topic_dist()) for d in model.docs]
    return float(np.exp(-np.concatenate(logs).mean()))


def _recovery(truth: Array, found: Array) -> float:
    """Return the mean cosine between each planted topic and the one matched to it."""
    cosines = truth @ found.T / np.outer(*(np.linalg.norm(m, axis=1) for m in (truth, found)))
    return float(cosines[linear_sum_assignment(-cosines)].mean())


def _speed(serve: Serve, planted: Corpus, quick: bool) -> Iterator[Row]:
    if newswire := _newswire():
        name, (path, documents) = "AP", newswire
    else:
        name, path, documents = "generated", corpus_file(PLANTED_TOKENS), _documents(planted)
    millions = sum(map(len, documents)) * SWEEPS / 1e6
    targets = {20: 1.3, 100: 1.7}
    if not quick:
        targets[1000] = 8
    for topics, target in targets.items():
        sides = partial(_ours, serve, path, topics), partial(_tomotopy, documents, topics)
        ours, theirs = take_turns(1 if quick else 3, *sides)
        what = f"{name}, {topics} topics"
        perplexity, peer = ours.result["metrics"]["perplexity"], _perplexity(theirs.result)
        gap = perplexity / peer - 1

        rates = f"{millions / ours.seconds:.1f}M/s", f"tomotopy {millions / theirs.seconds:.1f}M/s"
        ratio = theirs.seconds / ours.seconds
        verdict = f"{ratio:.2f}×", f"{target}×", ratio >= target
        yield Row(f"{what}, tokens", *rates, *verdict, f"perplexity {gap:+.1%}")
        values = f"{perplexity:.0f}", f"tomotopy {peer:.0f}"
        yield Row(f"{what}, perplexity", *values, f"{1 + gap:.3f}×", "1.02×", gap < 0.02)


def _completion_perplexity(
    documents: Documents, words: list[str], phi: Array, alpha: Array
) -> float:
    """Score topics `phi`, (topics, words), on new documents, as `val_perplexity` does."""
    places = {word: place for place, word in enumerate(words)}
    counts = np.zeros((len(documents), len(words)))
    for row, document in zip(counts, documents, strict=True):
        np.add.at(row, [places[word] for word in document], 1)
    X, rows = as_sparse(counts), np.arange(len(counts))
    total, tokens = complete_documents(*X.arrays, rows, phi.T.astype(float, order="C"), alpha)
    return float(np.exp(-total / tokens))


def _learnt_priors(serve: Serve, planted: Corpus, topics: int) -> Row:
    """Both sides learn their priors on nine tenths of a corpus, and one rule scores the rest."""
    newswire = _newswire()
    name, documents = ("AP", newswire[1]) if newswire else ("generated", _documents(planted))
    train = [document for number, document in enumerate(documents) if number % 10]
    known = {word for document in train for word in document}
    held = [[word for word in document if word in known] for document in documents[::10]]

    def write(path: Path) -> None:
        bags = (sorted(Counter(map(int, document)).items()) for document in train)
        path.write_text("".join(f"0 {' '.join(f'{w}:{n}' for w, n in bag)}\n" for bag in bags))

    file = cached(f"{name}-nine-tenths.libsvm", write)
    ours, theirs = take_turns(
        3,
        partial(_ours, serve, file, topics, learns=True),
        partial(_tomotopy, train, topics, learns=True),
    )
    export, model = arrays_of(serve.api.export(ours.result)), theirs.result
    words = export["vocabulary"].tolist()
    columns = {word: column for column, word in enumerate(model.used_vocabs)}
    phi = _topic_word(model)[:, [columns[word] for word in words]]
    mine = _completion_perplexity(held, words, export["topic_word"], export["alpha"])
    peer = _completion_perplexity(held, words, phi, model.alpha.astype(float))
    what = f"{name}, {topics} topics, learnt priors, held-out perplexity"
    values = f"{mine:.0f}", f"tomotopy {peer:.0f}"
    ratio = theirs.seconds / ours.seconds
    verdict = f"{mine / peer:.3f}×", "1×, and faster", mine <= peer and ratio > 1
    return Row(what, *values, *verdict, f"{ratio:.2f}× as fast")


def _planted_topics(serve: Serve, planted: Corpus, seeds: range) -> Row:
    scores = []
    for seed in seeds:
        job = _ours(serve, corpus_file(PLANTED_TOKENS), PLANTED_TOPICS, seed).result
        found = arrays_of(serve.api.export(job))["topic_word"]
        model = _tomotopy(_documents(planted), PLANTED_TOPICS, seed).result
        peers = np.zeros_like(found)
        peers[:, list(map(int, model.used_vocabs))] = _topic_word(model)
        scores.append([_recovery(planted.topic_word, matrix) for matrix in (found, peers)])
    mine, peer = np.mean(scores, axis=0)
    what = f"planted topics, mean cosine, seeds: {len(seeds)}"
    values = f"{mine:.3f}", f"tomotopy {peer:.3f}"
    return Row(what, *values, f"{mine - peer:+.3f}", "-0.02", mine > peer - 0.02)


def _memory(tokens: int) -> Row:
    with service() as serve:  # a fresh engine
        dataset = upload(serve, corpus_file(tokens))
        train = partial(serve.api.train, "lda", dataset, params={"topics": 16, "sweeps": 10})
        peak, _ = peak_growth(serve.engines()[0], train, mapped=False)
    count_tables = 4 * 16 * (dataset["rows"] + dataset["features"])
    each = (peak - count_tables) / tokens
    what = f"memory a token beside the count tables, {tokens:,} tokens"
    result = f"{each / 16:.2f}× the target"
    return Row(what, f"{each:.1f} bytes", "", result, "16 bytes", each <= 16)


def run(quick: bool) -> Iterator[Row]:
    planted = make_corpus(PLANTED_TOKENS // TOKENS_A_DOCUMENT)
    with service() as serve:
        yield from _speed(serve, planted, quick)
        yield _learnt_priors(serve, planted, 50)
        yield _planted_topics(serve, planted, range(1, 2 if quick else 4))
    yield _memory(2_000_000)
    if not quick:
        yield _memory(20_000_000)

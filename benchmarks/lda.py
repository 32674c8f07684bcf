"""lda on two threads, beside tomotopy with the same priors and sweeps."""

import gzip
import os
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tomotopy
from scipy.optimize import linear_sum_assignment

from benchmarks.generators.corpus import Corpus, make_corpus, write_corpus
from benchmarks.harness import Row, cached, peak_growth, service, upload
from fityard.data.arrays import Array
from tests.support.samples import arrays_of

THREADS, SWEEPS, ALPHA, ETA = 2, 200, 0.1, 0.01


def corpus_file(tokens: int) -> Path:
    return cached(
        f"corpus-{tokens}.uci", lambda path: write_corpus(make_corpus(tokens // 200), path)
    )


def _documents(corpus: Corpus) -> list[list[str]]:
    doc, word = corpus.tokens()
    return [part.tolist() for part in np.split(word.astype(str), np.flatnonzero(np.diff(doc)) + 1)]


def _newswire() -> tuple[Path, list[list[str]]] | None:
    path = Path(os.environ.get("FITYARD_TEST_DATA", "")) / "text" / "ap.dat.gz"
    if not path.exists():
        return None
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    pairs = ([pair.split(":") for pair in line.split()[1:]] for line in lines)
    return path, [[word for word, count in row for _ in range(int(count))] for row in pairs]


def _tomotopy(documents: list[list[str]], topics: int, seed: int = 1) -> tuple[float, float, Any]:
    """Return its seconds, its perplexity by our definition, and the model."""
    model = tomotopy.LDAModel(k=topics, alpha=ALPHA, eta=ETA, seed=seed)
    model.optim_interval = 0
    for words in documents:
        model.add_doc(words)
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # that threads make it unrepeatable
        model.train(SWEEPS, workers=THREADS)
    seconds = time.perf_counter() - started
    phi = np.array([model.get_topic_word_dist(k) for k in range(topics)]).T.copy()
    logs = [np.log(phi[np.array(d.words)] @ d.get_topic_dist()) for d in model.docs]
    return seconds, float(np.exp(-np.concatenate(logs).mean())), model


def _recovery(truth: Array, found: Array) -> float:
    """The mean cosine between each planted topic and the one matched to it."""
    cosines = truth @ found.T / np.outer(*(np.linalg.norm(m, axis=1) for m in (truth, found)))
    return float(cosines[linear_sum_assignment(-cosines)].mean())


def run(quick: bool) -> Iterator[Row]:
    planted, newswire = make_corpus(2500), _newswire()
    generated = corpus_file(500_000), _documents(planted)
    name, (path, documents) = ("AP", newswire) if newswire else ("generated", generated)
    with service() as serve:

        def ours(file: Path, topics: int, seed: int = 0) -> dict[str, Any]:
            params = {"topics": topics, "sweeps": SWEEPS}
            return serve.api.train(
                "lda", upload(serve, file), params=params, threads=THREADS, seed=seed
            )

        for topics, target in ((20, 1.3), (100, 1.7), (1000, 7))[: 2 if quick else 3]:
            turns = [
                (ours(path, topics), _tomotopy(documents, topics)) for _ in range(1 if quick else 3)
            ]
            seconds = min(job["timings"]["train"] for job, _ in turns)
            theirs, work = (
                min(peer[0] for _, peer in turns),
                sum(map(len, documents)) * SWEEPS / 1e6,
            )
            rates = f"{work / seconds:.1f}M/s", f"tomotopy {work / theirs:.1f}M/s"
            ratio = theirs / seconds
            value, peer = turns[0][0]["metrics"]["perplexity"], turns[0][1][1]
            values, gap = (f"{value:.0f}", f"tomotopy {peer:.0f}"), value / peer - 1
            what, goal = f"{name}, {topics} topics", (f"{target}×", ratio >= target)
            yield Row(f"{what}, tokens", *rates, f"{ratio:.2f}×", *goal, f"perplexity {gap:+.1%}")
            yield Row(f"{what}, perplexity", *values, f"{value / peer:.3f}×", "1.02×", gap < 0.02)

        scores = []
        for seed in range(1, 2 if quick else 4):
            found = arrays_of(serve.api.export(ours(generated[0], 50, seed)))["topic_word"]
            model = _tomotopy(generated[1], 50, seed)[2]
            peers = np.zeros_like(found)
            peers[:, list(map(int, model.used_vocabs))] = [
                model.get_topic_word_dist(k) for k in range(50)
            ]
            scores.append([_recovery(planted.topic_word, matrix) for matrix in (found, peers)])
        mine, peer = np.mean(scores, axis=0)
        what = f"planted topics, mean cosine, seeds: {len(scores)}"
        yield Row(
            what,
            f"{mine:.3f}",
            f"tomotopy {peer:.3f}",
            f"{mine - peer:+.3f}",
            "-0.02",
            mine > peer - 0.02,
        )

    for tokens in (2_000_000, 20_000_000)[: 1 if quick else 2]:
        with service() as serve:
            dataset = upload(serve, corpus_file(tokens))
            train = partial(serve.api.train, "lda", dataset, params={"topics": 16, "sweeps": 10})
            peak = peak_growth(serve.engines()[0], train, mapped=False)
        each = (peak - 4 * 16 * (dataset["rows"] + dataset["features"])) / tokens
        what = f"memory a token beside the count tables, {tokens:,} tokens"
        yield Row(
            what, f"{each:.1f} bytes", "", f"{each / 16:.2f}× the target", "16 bytes", each <= 16
        )

"""Collapsed Gibbs sampling of one block of tokens.

    p(topic k) ∝ (n_dk + alpha)(n_wk + eta) / (n_k + V eta), with the token itself left out.

Source: Griffiths and Steyvers, "Finding scientific topics", PNAS (2004).

The kernels change the tokens' topics and three flat int32 arrays of counts in place. `width` is the
number of topics, padded to a multiple of 16.

    docs     n_dk: (documents × width,)
    totals   n_k:  (width,)
    words    n_wk: with few topics, `width` counts for each word. With many, a list for each word:
             its length, then pairs of a topic and its count, in no particular order.

A random number depends only on the block's key and the token's position, so the result is the same
whichever thread or executor samples the block.
"""

from typing import NamedTuple

import numpy as np

from fityard.data.arrays import Array
from fityard.data.compiled import inline, kernel
from fityard_workers.backends.intrinsics import prefetch, random_bits
from fityard_workers.solvers.lda.simd import (
    LANES,
    STRETCH,
    count_within,
    find_entry,
    lane_sum,
    move,
    pick_lane,
    search_group,
    weigh_list,
)

U = np.uint64
F32 = np.float32
ONE, TWO, AHEAD = U(1), U(2), U(8)


class Prior(NamedTuple):
    """The model's sizes and its two Dirichlet priors."""

    topics: int
    width: int  # the topics, padded to a multiple of 16
    words: int  # V
    alpha: Array  # (width,): one for each topic
    eta: float
    lists: bool  # whether the words' counts are kept as lists


class Tokens(NamedTuple):
    """The tokens of a block, in the order of their documents. Each array is (tokens,)."""

    doc: Array  # the document's number within its shard
    word: Array  # where the word's counts start in `words`
    topic: Array


@kernel
def block_key(seed: int, sweep: int, shard: int, column: int) -> U:
    """Return the key of the random numbers for one block in one sweep."""
    key = random_bits(random_bits(U(0), U(seed)), U(sweep))
    return random_bits(random_bits(key, U(shard)), U(column))


@inline
def _uniform(key: U, token: int) -> F32:
    """Return the token's random number, in [0, 1)."""
    return F32(np.int32(random_bits(key, U(token)) >> U(40))) * F32(2.0**-24)


@inline
def prior_masses(prior: Prior) -> Array:
    """Return V eta for each topic. It is infinite for the padding, whose weight is then 0."""
    masses = np.full(prior.width, np.inf, F32)
    masses[: prior.topics] = prior.words * prior.eta
    return masses


@inline
def _add_to_list(words: Array, word: U, topic: U) -> None:
    """Add 1 to a topic's count in the list that starts at `words[word]`."""
    at, end = word + ONE, word + ONE + TWO * U(words[word])
    while at < end and U(words[at]) != topic:
        at += TWO
    if at == end:
        words[word] += 1
        words[at], words[at + ONE] = topic, 0
    words[at + ONE] += 1


@inline
def _assign(
    prior: Prior, tokens: Tokens, docs: Array, words: Array, totals: Array, token: int, topic: U
) -> None:
    """Give a token its first topic, and count it."""
    tokens.topic[token] = topic
    docs[U(tokens.doc[token]) * U(prior.width) + topic] += 1
    totals[topic] += 1
    if prior.lists:
        _add_to_list(words, U(tokens.word[token]), topic)
    else:
        words[U(tokens.word[token]) + topic] += 1


@kernel
def assign_at_random(
    prior: Prior, tokens: Tokens, docs: Array, words: Array, totals: Array, key: U
) -> None:
    """Give each token a random topic, and count it."""
    for i in range(U(len(tokens.topic))):
        topic = ((random_bits(key, U(i)) >> U(32)) * U(prior.topics)) >> U(32)
        _assign(prior, tokens, docs, words, totals, i, topic)


@kernel
def assign_by_counts(
    prior: Prior, tokens: Tokens, docs: Array, words: Array, totals: Array, key: U
) -> None:
    """Draw each token's first topic given the counts so far, and count it.

    Random topics would bury those of a warm start under the noise of a larger corpus.
    """
    topics, mass = U(prior.topics), prior.words * prior.eta
    weights = np.empty(prior.topics)
    for i in range(U(len(tokens.topic))):
        doc, word = U(tokens.doc[i]) * U(prior.width), U(tokens.word[i])
        for k in range(topics):
            weights[k] = prior.eta if prior.lists else prior.eta + words[word + k]
        if prior.lists:
            for at in range(word + ONE, word + ONE + TWO * U(words[word]), TWO):
                weights[U(words[at])] += words[at + ONE]
        total = 0.0
        for k in range(topics):
            weights[k] *= (docs[doc + k] + prior.alpha[k]) / (totals[k] + mass)
            total += weights[k]
        topic = _scan(weights, float(_uniform(key, i)) * total, topics - ONE)
        _assign(prior, tokens, docs, words, totals, i, topic)


@kernel
def sample_dense(
    prior: Prior, tokens: Tokens, docs: Array, words: Array, totals: Array, key: U
) -> None:
    """Draw a new topic for each token by weighing every topic, sixteen at a time."""
    width, groups, last = U(prior.width), U(prior.width // LANES), U(len(tokens.topic)) - ONE
    alpha, eta, masses = prior.alpha.astype(F32), F32(prior.eta), prior_masses(prior)
    sums, highest = np.empty(prior.width, F32), U(prior.topics - 1)
    for i in range(U(len(tokens.topic))):
        coming = min(i + AHEAD, last)
        for line in range(U(0), width, U(LANES)):
            prefetch(words, U(tokens.word[coming]) + line)
        doc, word, old = U(tokens.doc[i]) * width, U(tokens.word[i]), U(tokens.topic[i])
        scalars = (doc, word, old, groups, eta, _uniform(key, i))
        new, rest = pick_lane(docs, words, totals, masses, sums, alpha, scalars)
        passed = U(0)
        for line in range(U(0), width - U(LANES), U(LANES)):
            passed += U(sums[line + new] <= rest)
        new = min(new + passed * U(LANES), highest)  # rounding can step into the padding
        # Most tokens keep their topic, so branch prediction lets the next one start early.
        if new != old:
            tokens.topic[i] = new
            move(totals, U(0), old, new)
            move(docs, doc, old, new)
            move(words, word, old, new)


@kernel
def sample_lists(
    prior: Prior, tokens: Tokens, docs: Array, words: Array, totals: Array, key: U
) -> None:
    """Draw a new topic for each token by weighing only the topics in its word's list.

    With factor = (n_dk + alpha) / (n_k + V eta), a topic weighs n_wk × factor + eta × factor. The
    second terms are small. Their sum is kept up to date, in all and by stretches of topics, and
    they are searched only when the draw falls among them. The split follows Yao, Mimno and
    McCallum, "Efficient Methods for Topic Model Inference on Streaming Document Collections", KDD
    (2009).

    A draw falls first on the token's own topic, then on the rest of the list, then on those terms.
    """
    width, last, highest = U(prior.width), U(len(tokens.topic)) - ONE, U(prior.topics - 1)
    alpha, eta, masses = prior.alpha.astype(F32), F32(prior.eta), prior_masses(prior)
    factor, sums = np.zeros(prior.width + STRETCH, F32), np.zeros(prior.width + LANES, F32)
    stretches = np.zeros(prior.width // STRETCH + LANES, F32)
    factor_sum, current, fetched = 0.0, U(len(docs)), U(0)
    for i in range(U(len(tokens.topic))):
        coming = U(tokens.word[min(i + AHEAD, last)])
        for line in range(4):
            prefetch(words, coming + U(LANES * line))
        if fetched < width:  # each token fetches one more line of the next document's counts
            prefetch(docs, current + width + fetched)
            fetched += U(LANES)
        doc, word, old = U(tokens.doc[i]) * width, U(tokens.word[i]), U(tokens.topic[i])
        if doc != current:
            current, fetched = doc, U(0)
            for k in range(width):
                factor[k] = (F32(docs[doc + k]) + alpha[k]) / (F32(totals[k]) + masses[k])
            factor_sum = 0.0
            for k in range(U(0), width, U(STRETCH)):
                stretches[k // U(STRETCH)] = lane_sum(factor, k, STRETCH)
                factor_sum += stretches[k // U(STRETCH)]

        # Weigh the token's own topic without the token, and the others in the list.
        first, length = word + ONE, U(words[word])
        listed, entry = weigh_list(words, factor, sums, (first, length, old))
        own, end = first + TWO * entry, first + TWO * length
        without = (F32(docs[doc + old] - 1) + alpha[old]) / (F32(totals[old] - 1) + masses[old])
        staying = (F32(words[own + ONE] - 1) + eta) * without
        others = factor_sum - factor[old]
        rest = _uniform(key, i) * (listed + (staying + eta * F32(others))) - staying
        if rest < 0:  # most tokens keep their topic, and then nothing is written
            continue

        # Draw the new topic, and leave `at` on its entry in the list, which may have to be made.
        if rest < listed:
            entry, rest = search_group(sums, (length - ONE) & ~U(LANES - 1), rest)
            while entry + U(LANES) < length and sums[entry] <= rest:
                entry += U(LANES)
            at = first + TWO * min(entry, length - ONE)
            new = U(words[at])
        else:
            stretches[old // U(STRETCH)] -= factor[old]
            factor[old] = 0
            new = _search_stretches(factor, stretches, (rest - listed) / eta, highest)
            at = first + TWO * find_entry(words, first, length, new)
            if at == end and words[own + ONE] == 1:
                at = own
                words[own] = new
            elif at == end:
                words[at], words[at + ONE] = new, 0
                words[word] += 1
                end += TWO

        # Move the count. The last entry takes the place of one that is emptied.
        words[own + ONE] -= 1
        words[at + ONE] += 1
        if words[own + ONE] == 0:
            words[own], words[own + ONE] = words[end - TWO], words[end - ONE]
            words[word] -= 1

        tokens.topic[i] = new
        docs[doc + old] -= 1
        totals[old] -= 1
        stretches[old // U(STRETCH)] += without - factor[old]
        factor[old] = without
        docs[doc + new] += 1
        totals[new] += 1
        changed = (F32(docs[doc + new]) + alpha[new]) / (F32(totals[new]) + masses[new])
        factor_sum = others + without + (np.float64(changed) - factor[new])
        stretches[new // U(STRETCH)] += changed - factor[new]
        factor[new] = changed


@inline
def _search_stretches(factor: Array, stretches: Array, rest: F32, highest: U) -> U:
    """Return the topic at which the running sum of `factor` passes `rest`, up to `highest`.

    `stretches` holds the sum of each STRETCH factors. Both arrays are padded with zeros.
    """
    stretch, last, lane = U(0), highest // U(STRETCH), U(LANES)
    while lane == U(LANES) and stretch <= last:
        lane, rest = search_group(stretches, stretch, rest)
        stretch += lane
    start = min(stretch, last) * U(STRETCH)
    return min(start + count_within(factor, start, rest), highest)


@inline
def _scan(factor: Array, rest: float, highest: U) -> U:
    """Return the topic at which the running sum of `factor` passes `rest`."""
    topic = U(0)
    while topic + U(4) <= highest:
        four = (factor[topic] + factor[topic + ONE]) + (factor[topic + TWO] + factor[topic + U(3)])
        if rest < four:
            break
        rest -= four
        topic += U(4)
    while topic < highest and rest >= factor[topic]:
        rest -= factor[topic]
        topic += ONE
    return topic

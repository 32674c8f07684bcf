"""lda: the topics of a corpus, by latent Dirichlet allocation.

Each topic k has a distribution φ_k over the words, and each document d a distribution θ_d over the
topics, so that a token of d is the word w with probability Σ_k θ_dk φ_kw. Their Dirichlet priors
are `eta` and `alpha`. Perplexity is exp(−mean log probability of a token).

Sources: Blei, Ng and Jordan, "Latent Dirichlet Allocation" (2003); Griffiths and Steyvers, "Finding
scientific topics" (2004).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BaseModel, Field

from fityard.algorithms.base import Algorithm, Model, Submission
from fityard.algorithms.coefficients import largest
from fityard.algorithms.linear import feature_names
from fityard.algorithms.sizes import power_of_two_at_most
from fityard.algorithms.topic_inference import complete_documents, fold_in
from fityard.data.arrays import Array
from fityard.data.dataset import Dataset
from fityard.data.matrix import Encoded, as_sparse
from fityard.errors import BadInput, BadRow, quoted
from fityard.features.documents import WordFilter
from fityard.features.encoders import Encoder
from fityard.features.examples import Examples, Split, TrainingSet, examples
from fityard.features.origin import Growth
from fityard.features.selection import Selection
from fityard.schemas.base import Input, Metrics, one_message
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.models import Predictions
from fityard.schemas.spaces import Space

SHOWN_WORDS, SHOWN_ROWS, MOST_TOPICS_SHOWN = 15, 5, 1000
MAX_CELLS = 2**32  # of the two tables that the model holds: 32 GiB
ENTRIES_A_BLOCK, MAX_DEFAULT_PARTITIONS = 200_000, 32
GUESSED_WORDS_A_TEXT = 40
FILTERS = frozenset({"min_df", "max_df", "stop_words", "extra_stop_words"})
Prior = Annotated[float, Field(ge=1e-6, le=1e4)]
StopWords = Annotated[
    bool | Annotated[list[str], Field(max_length=100_000)] | None,
    one_message("Give true for English, false for none, or a list of words"),
]


class Params(Input):
    """The parameters of lda."""

    topics: int = Field(20, ge=1, le=10_000)
    sweeps: int = Field(500, ge=1, le=1_000_000, description="Passes of the sampler.")
    alpha: Prior = Field(0.1, description="The prior of each topic in a document.")
    eta: Prior = Field(0.01, description="The prior of each word in a topic.")
    optimize_priors: bool = Field(
        False, description="Learn an alpha for each topic, and eta, starting from those above."
    )
    partitions: int | None = Field(
        None, ge=1, le=1024, description="The most threads or tasks that can work at once."
    )
    min_df: int | None = Field(None, ge=1, description="Drop words in fewer documents than this.")
    max_df: float | None = Field(
        None, gt=0, le=1, description="Drop words in more than this share of the documents."
    )
    stop_words: StopWords = Field(
        None, description="Words to drop. True is an English list, the default for raw text."
    )
    extra_stop_words: list[str] | None = Field(
        None, max_length=100_000, description="Words to drop beside `stop_words`."
    )


class Word(BaseModel):
    """A word, and its probability within a topic."""

    word: str
    probability: float


class TypicalRow(BaseModel):
    """A document that is largely about a topic."""

    row: int = Field(description="Its position in the dataset and in `document_topic`, from 0.")
    share: float = Field(description="The topic's share of the document.")


class Topic(BaseModel):
    """A topic, its most probable words and its most typical documents."""

    topic: int = Field(description="Its position in predictions and in the export.")
    share: float = Field(description="Of the training tokens.")
    coherence: float
    words: list[Word]
    typical_rows: list[TypicalRow] = Field([], description="Largest share first; at most 5.")
    alpha: float | None = Field(None, description="The topic's prior, if it was learnt.")


class LdaSummary(BaseModel):
    """A topic model: the size of its corpus, and its topics."""

    kind: Literal["lda"] = "lda"
    documents: int
    words: int
    tokens: int
    topics: list[Topic] = Field(description="Largest first; at most 1,000.")
    eta: float | None = Field(None, description="The words' prior, if it was learnt.")


@dataclass(frozen=True)
class TopicModel(Model):
    """The topics of a corpus. It predicts a document's shares of them."""

    grows_with_rows: ClassVar[bool] = True
    export_only: ClassVar[frozenset[str]] = frozenset({"document_topic"})

    word_topic: Array  # (words, topics): φ, with each column summing to 1
    document_topic: Array | None  # (documents, topics): θ, or None if restored only to predict
    vocabulary: Array  # (words,) strings
    word_counts: Array  # (words,), over the training documents
    topic_share: Array  # (topics,), of the training tokens
    coherence: Array  # (topics,)
    alpha: float | Array  # (topics,) if it was learnt
    eta: float

    # These fields are exported as they are, under their own names.
    PLAIN: ClassVar = ("vocabulary", "word_counts", "topic_share", "coherence")

    @property
    def has_learnt_priors(self) -> bool:
        """Whether `alpha` and `eta` come from the data, and not from the job's parameters."""
        return isinstance(self.alpha, np.ndarray)

    def arrays(self) -> dict[str, Array]:
        arrays = {"topic_word": self.word_topic.T}
        if self.document_topic is not None:
            arrays["document_topic"] = self.document_topic
        if self.has_learnt_priors:
            arrays |= {"alpha": np.array(self.alpha), "eta": np.array(self.eta)}
        return arrays | {name: getattr(self, name) for name in self.PLAIN}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], params: dict[str, Any]) -> Self:
        return cls(
            word_topic=np.ascontiguousarray(arrays["topic_word"].T),
            document_topic=arrays.get("document_topic"),
            alpha=np.array(arrays["alpha"]) if "alpha" in arrays else params["alpha"],
            eta=float(arrays.get("eta", params["eta"])),
            **{name: arrays[name] for name in cls.PLAIN},
        )

    def counts(self) -> Array:
        """Return n_wk, (words, topics), which φ_kw = (n_wk + eta) / (n_k + V eta) still holds."""
        sizes = np.rint(self.topic_share * self.word_counts.sum())
        counts = self.word_topic * (sizes + len(self.word_topic) * self.eta)
        counts -= self.eta
        return np.asarray(np.rint(counts, out=counts), np.int32)

    def grown(self, growth: Growth) -> Self:
        """A new word has no counts, and so the probability that `eta` gives it."""
        word_topic = growth.by_feature(self.counts()) + self.eta
        word_topic /= word_topic.sum(axis=0)
        return replace(
            self,
            word_topic=word_topic,
            vocabulary=feature_names(growth.encoder),
            word_counts=growth.by_feature(self.word_counts),
        )

    def outputs(self) -> int:
        return len(self.topic_share)

    def predict(self, X: Encoded) -> Predictions:
        X = as_sparse(X)
        counts = np.ones(0) if X.values is None else X.values
        invalid = (counts < 0) | (counts % 1 != 0) | (counts >= 2**31)
        if invalid.any():
            entry = invalid.argmax()
            raise BadRow(
                "invalid_count",
                "Row",
                int(np.searchsorted(X.indptr, entry, "right")) - 1,
                f" has the count {counts[entry]:g} "
                f"for {quoted(str(self.vocabulary[X.indices[entry]]))}. Give whole counts from 0.",
            )
        shares = fold_in(*X.arrays, np.arange(len(X)), self.word_topic, self.alpha)
        return Predictions.model_construct(predictions=shares.tolist())

    @staticmethod
    def _perplexity(examples: Examples, word_topic: Array, alpha: float | Array) -> Metrics:
        """Score (words, topics) probabilities on the half of each document that is not fitted."""
        X = as_sparse(examples.X)
        total, tokens = complete_documents(*X.arrays, examples.rows, word_topic, alpha)
        return {"perplexity": math.exp(-total / tokens) if tokens else None}

    def evaluate(self, examples: Examples) -> Metrics:
        return self._perplexity(examples, self.word_topic, self.alpha)

    def over(self, words: list[str]) -> tuple[Self, Array]:
        """Return the model over another vocabulary, and (len(words),) flags for the words it knows.

        An unknown word is as likely as a topic's rarest, which is what the prior gives it.
        """
        known = {word: place for place, word in enumerate(self.vocabulary.tolist())}
        places = np.array([known.get(word, -1) for word in words])
        if np.array_equal(places, np.arange(len(self.vocabulary))):
            return self, places >= 0
        word_topic = np.vstack([self.word_topic, self.word_topic.min(axis=0)])[places]
        return replace(self, word_topic=word_topic / word_topic.sum(axis=0)), places >= 0

    def baseline(self, data: TrainingSet) -> Metrics:
        """Score a single topic, made of the training counts of the words plus one each."""
        assert data.held_out is not None
        smoothed = self.word_counts + 1.0
        word_topic = (smoothed / smoothed.sum())[:, None].copy()
        return self._perplexity(data.held_out, word_topic, float(np.sum(self.alpha)))

    def summary(self, data: TrainingSet) -> LdaSummary:
        shares = self.document_topic
        assert shares is not None  # only a model fresh from training is summarised
        # A document without words has only the prior's shares, and is typical of nothing.
        with_words = np.flatnonzero(np.diff(as_sparse(data.train.X).indptr))

        def topic(k: int) -> Topic:
            phi = self.word_topic[:, k]
            words = [
                Word(word=self.vocabulary[w], probability=phi[w]) for w in largest(phi, SHOWN_WORDS)
            ]
            typical = with_words[largest(shares[with_words, k], SHOWN_ROWS)].tolist()
            return Topic(
                topic=k,
                share=self.topic_share[k],
                coherence=self.coherence[k],
                words=words,
                typical_rows=[TypicalRow(row=row, share=shares[row, k]) for row in typical],
                alpha=self.alpha[k] if isinstance(self.alpha, np.ndarray) else None,
            )

        order = np.argsort(-self.topic_share, kind="stable")[:MOST_TOPICS_SHOWN]
        return LdaSummary(
            documents=len(shares),
            words=len(self.vocabulary),
            tokens=int(self.word_counts.sum()),
            topics=[topic(k) for k in order.tolist()],
            eta=self.eta if self.has_learnt_priors else None,
        )


def default_partitions(entries: int, documents: int) -> int:
    """Return into how many parts, a power of two, to cut the documents and the words.

    P parts give P × P blocks. Each block should have ENTRIES_A_BLOCK of the corpus's `entries`, and
    each document a few words in each of its blocks.
    """
    if entries < ENTRIES_A_BLOCK // 4:
        return 1
    most = min(math.isqrt(entries // ENTRIES_A_BLOCK), entries // (8 * documents))
    return power_of_two_at_most(min(max(most, 2), MAX_DEFAULT_PARTITIONS))


def _text_defaults(documents: int) -> dict[str, Any]:
    """Return the filters for raw text. In a few documents, a word's frequency says nothing."""
    if documents < 100:
        return {"min_df": 1, "max_df": 1.0, "stop_words": True}
    return {"min_df": 2 if documents < 10_000 else 5, "max_df": 0.5, "stop_words": True}


class Lda(Algorithm[Params]):
    """Checks an lda job, and chooses its partitions and which words it keeps."""

    name = "lda"
    description = "The topics of a corpus: latent Dirichlet allocation by collapsed Gibbs sampling."
    task = "documents"
    backends = ("cpu", "spark")
    model = TopicModel
    summary = LdaSummary
    params = Params
    space: ClassVar[Space] = {"topics": [2, 3, 5, 10, 15, 20, 30, 50, 100]}
    prunes_own_space = False  # the metrics are wanted for every number of topics
    trial_metrics = ("val_perplexity", "coherence")
    example_params = frozenset(FILTERS)
    warm_starts = True
    shape_params = frozenset({"topics"})
    inherited_params = FILTERS | {"alpha", "eta", "optimize_priors"}
    length = "sweeps"
    adjustable = frozenset({"alpha", "eta"})
    own_metrics = ("perplexity", "log_likelihood", "coherence")

    def complete(self, params: Params, submission: Submission) -> dict[str, Any]:
        dataset, words = submission.dataset, submission.selection.width
        is_text = dataset.kind == "table"
        for field in ("stop_words", "extra_stop_words"):
            if getattr(params, field) and not is_text and not dataset.vocabulary:
                raise BadInput(
                    "invalid_field",
                    f"params.{field}: The dataset's words have only ids. Upload it with a part "
                    "`vocabulary`, or leave this out.",
                )
        cells = params.topics * (dataset.rows + (0 if is_text else words))
        if cells > MAX_CELLS:
            raise BadInput(
                "too_large_to_train",
                f"{params.topics} topics for {dataset.rows} documents would take "
                f"{cells * 8 / 2**30:.0f} GiB. Use fewer topics, or fewer documents.",
            )
        entries = dataset.rows * (GUESSED_WORDS_A_TEXT if is_text else words)
        defaults = {"partitions": default_partitions(dataset.tokens or entries, dataset.rows)}
        if is_text:
            defaults |= _text_defaults(dataset.rows)
        return defaults | params.model_dump(exclude_none=True)

    def least_bytes(self, job: Job, dataset: DatasetInfo, width: int) -> int:
        filtered = FILTERS & set(job.params)
        return int(2 * 8 * job.params["topics"] * (dataset.rows + (0 if filtered else width)))

    def data_bytes(self, job: Job, submission: Submission) -> int:
        """A warm start also holds the earlier model, as stored and as laid out anew."""
        origin = submission.selection.origin
        return 0 if origin is None else int(2 * 8 * job.params["topics"] * origin.encoder.width)

    def examples(
        self,
        params: dict[str, Any],
        dataset: Dataset,
        selection: Selection,
        split: Split,
        encoder: Encoder | None = None,
    ) -> TrainingSet:
        return examples(dataset, selection, split, encoder, words=WordFilter.of(params, dataset))

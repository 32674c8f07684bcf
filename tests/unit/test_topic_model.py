import numpy as np
import pytest

from fityard.algorithms.lda import Lda, TopicModel
from fityard.errors import BadInput
from fityard.schemas.jobs import Job
from fityard.services.resume import SAME_DATA, require_same_shape


def test_a_model_restored_without_its_documents_predicts_the_same():
    rng = np.random.default_rng(0)
    stored = {
        "topic_word": rng.dirichlet(np.ones(6), size=3),
        "document_topic": rng.dirichlet(np.ones(3), size=40),
        "vocabulary": np.array(list("abcdef")),
        "word_counts": np.arange(6),
        "topic_share": np.full(3, 1 / 3),
        "coherence": np.zeros(3),
    }
    needed = {name: array for name, array in stored.items() if name not in TopicModel.export_only}
    assert set(stored) - set(needed) == {"document_topic"}

    whole, lean = (
        TopicModel.restore(arrays, {"alpha": 0.1, "eta": 0.01}) for arrays in (stored, needed)
    )

    counts = rng.poisson(2, size=(5, 6)).astype(float)
    assert lean.predict(counts).predictions == whole.predict(counts).predictions
    assert list(whole.arrays()) == list(stored)


def test_a_job_that_is_older_than_a_parameter_resumes_with_its_default():
    def job(**params):
        return Job.model_construct(id="job_1", params=params, **dict.fromkeys(SAME_DATA))

    require_same_shape(Lda(), job(optimize_priors=False), job())
    with pytest.raises(BadInput, match="optimize_priors"):
        require_same_shape(Lda(), job(optimize_priors=True), job())

"""Made-up data, and ways to read and write it."""

import io
import json
import tempfile

import numpy as np

from fityard.formats.source import Source
from fityard.schemas.datasets import ReadOptions


def classes(rows=400, features=20, count=2, seed=0, density=0.4):
    """Return a dense X with few digits, and labels 0..count-1 that a linear model can learn."""
    truth = np.random.default_rng(features).normal(size=(features, count))
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features)).round(3) * (random.random((rows, features)) < density)
    return X, (X @ truth + 0.3 * random.normal(size=(rows, count))).argmax(axis=1)


def libsvm_text(X, y, first_id=1):
    rows = ([f"{j + first_id}:{row[j].item()!r}" for j in np.flatnonzero(row)] for row in X)
    return "".join(" ".join([str(label), *row]) + "\n" for label, row in zip(y, rows, strict=True))


def source(content, **options):
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the source keeps it)
    file.write(content.encode() if isinstance(content, str) else content)
    return Source(file, ReadOptions(**options))


def arrays_of(export):
    """Open an npz export as a user would."""
    with np.load(io.BytesIO(export), allow_pickle=False) as file:
        arrays = dict(file)
    return arrays | {"header": json.loads(arrays["header"].item())}


def assert_problem(reply, status, code, *mentions):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    problem = reply.json()
    assert (problem["status"], problem["code"]) == (status, code), problem
    for text in mentions:
        assert text in problem["detail"], problem["detail"]


def regression(rows=120, features=8, seed=0, noise=0.5):
    """Return correlated columns of unequal scales, and a y that half of them explain."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    X[:, 1:] += 0.6 * X[:, :-1]
    y = 3 + X[:, : features // 2].sum(axis=1) + noise * random.normal(size=rows)
    return (X + 1) * random.uniform(0.5, 3, features), y


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def csv_text(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header, *np.asarray(rows).tolist()])


THEMES = [
    ["oak", "elm", "ash", "fir"],
    ["rain", "wind", "snow", "fog"],
    ["salt", "rice", "oil", "egg"],
]


def themed_text(documents=150):
    """Document d is about theme d mod 3, whose first words are the commonest."""
    random, odds = np.random.default_rng(0), [0.5, 0.3, 0.15, 0.05]
    return "".join(
        " ".join(["The", *random.choice(THEMES[d % 3], 8, p=odds)]) + "\n" for d in range(documents)
    )

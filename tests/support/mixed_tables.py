"""Small tables of numbers, categories and text, and their encoding by pandas and scikit-learn."""

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from fityard.data.table import Table
from fityard.features.tables import TableEncoder

WORDS = ["red", "green", "blue", "heavy", "light", "round"]


def mixed_frame(kinds, rows=300, seed=0, gaps=0.05):
    """A column for each of `kinds`: "n" for numbers, "t" for text, or a count of levels."""
    random = np.random.default_rng(seed)
    columns = {}
    for position, kind in enumerate(kinds):
        if kind == "n":
            values = (random.normal(3, 2, rows) * (random.random(rows) < 0.8)).tolist()
        elif kind == "t":
            values = [" ".join(random.choice(WORDS, random.integers(1, 5))) for _ in range(rows)]
        else:
            values = [f"l{level:03}" for level in random.permutation(rows) % kind]
        missing = random.random(rows) < gaps
        columns[f"c{position}"] = [
            None if gap else v for gap, v in zip(missing, values, strict=True)
        ]
    return columns


def types_of(kinds):
    names = {"n": "number", "t": "text"}
    return {f"c{position}": names.get(kind, "category") for position, kind in enumerate(kinds)}


def blocks_of(columns, kinds):
    table = Table.of(columns, types_of(kinds))
    return TableEncoder.fit(table, list(columns), np.arange(len(table))).blocks(table)


def matrix_of(columns, kinds):
    """The matrix with a column for every level and word, for categories of three or more levels."""
    parts = []
    for values, kind in zip(columns.values(), kinds, strict=True):
        if kind == "n":
            numbers = pd.Series(values, dtype=float)
            parts.append(numbers.fillna(numbers.mean()).to_numpy())
        elif kind == "t":
            parts.append(CountVectorizer().fit_transform([v or "" for v in values]).toarray())
        else:
            parts.append(pd.get_dummies(pd.Series(values)).to_numpy())
    return np.column_stack(parts).astype(np.float64)


def target_of(X, seed=0):
    random = np.random.default_rng([seed, 7])
    return X @ random.normal(size=X.shape[1]) + 5 + 0.5 * random.normal(size=len(X))

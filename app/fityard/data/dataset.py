"""The two kinds of dataset: a matrix has numbered features, and a table has named columns."""

from fityard.data.matrix import Matrix
from fityard.data.table import Table

Dataset = Matrix | Table

"""The two kinds of dataset."""

from fityard.data.matrix import Matrix
from fityard.data.table import Table

Dataset = Matrix | Table

"""Datasets in memory and on disk. Needs only NumPy and numba."""

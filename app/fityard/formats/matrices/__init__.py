"""Readers of matrices."""

"""Bytes to datasets, one module a format, the same for upload and predict."""

"""The RQ worker and its lease."""

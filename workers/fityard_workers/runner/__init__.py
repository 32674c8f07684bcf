"""The RQ worker, its lease, and the engine process that it hands jobs to."""

"""Each algorithm's parameters and model. Its solver lives with the workers."""

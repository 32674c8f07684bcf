"""Redis and the data folder. Nothing else knows a key or a path."""

"""`fityard serve`: finds Redis, then starts and supervises the processes."""

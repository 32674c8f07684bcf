"""How a model is judged, whatever its algorithm.

`splits` decides which rows are held out. `classification` and `regression` score predictions on
them, and score the trivial predictor that serves as a baseline. `metrics` declares each metric's
name and direction, and `gates` turns metrics into a verdict.
"""

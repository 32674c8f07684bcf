"""Measuring how good a model is, whatever its algorithm.

`splits` decides which rows are held out, with `partitions` and `keys`.
`classification` and `regression` score predictions on them, and score the trivial predictor that
serves as a baseline. `metrics` declares each metric's name and direction, and `gates` checks the
metrics against a job's bounds:

    dataset -> split_rows -> held-out rows -> a model's predictions -> metrics -> check_gate

A classifier's probabilities come from `calibration`, on the training rows that `side_splits` picks.
`ranking` has the metrics of its order of rows, and `curves` their charts.
`leaks` and `weak_models` warn where those metrics would mislead.
`promotion` warns of moving an alias to a worse model, and `noise` says what counts as worse.
"""

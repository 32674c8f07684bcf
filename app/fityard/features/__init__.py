"""Turning a dataset into the arrays that a solver trains on and a model predicts for.

For training, a `selection.Selection` names the columns that are features and targets, and
`evaluation.splits.split_rows` decides which rows are held out. `examples` then fits an encoder on
the training rows, and gives the arrays:

    dataset, selection, split -> examples -> encoder, (rows, features) X, targets
    new rows -> encoder.transform -> X with the same columns

The encoder is stored with the model, so that rows to predict are encoded exactly as the training
rows were. `encoders` lists the three kinds and what they have in common. `json_rows` reads the rows
of a request, `mismatches` warns of rows that are unlike those of training, and `passes` encodes and
checks rows to predict in one pass. `description` summarises a dataset for its user.

A warm start fits no encoder. `grown_encoders` adds to that of its `origin` what is new in the rows.
"""

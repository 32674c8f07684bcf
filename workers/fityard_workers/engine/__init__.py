"""The engine: a worker's long-lived child process, which does all the computing.

`process` receives an `Assignment` over the `channel`, and hands it to the module for the job's
kind. `train` opens the datasets, splits and encodes them, calls `fit`, has `comparison` judge the
gate, and answers with the model's bytes. `fit` knows no job, so anything may call it, any number
of times. `trial` is the lighter `train` of a sweep, and `predict` writes a predict job's rows. The
engine never touches Redis.
"""

"""The worker: the light process between Redis and the engine, which does the training.

`worker` takes a job's id from RQ, and claims the job. An `attempt` then fetches the `baselines` of
its gate, and sends all that through `engine_handle` to the engine. While the engine trains, the
attempt renews the lease and writes the progress to Redis. At the end it stores the model, or the
error.
"""

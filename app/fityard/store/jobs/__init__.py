"""Jobs: their records, their queues, and the feed of their changes.

`lifecycle` holds every change of a job's state. `job_store` offers those changes to the API and the
reaper, and `attempts` offers them to workers. Each runs as one transaction of `records`, which also
updates the indexes, the `queue` with its owners' `lines`, and the order of `changes`.

`feed` reads all that back for clients, with the `positions` of queued jobs. The `catalog` answers
the questions that no index can, and `idempotency` recognises a request that is sent twice.
"""

"""Jobs: their records, their queues, and the feed of their changes.

`lifecycle` holds every change of a job's state. `job_store` offers those changes to the API and the
reaper, and `attempts` offers them to workers. Each runs as one transaction of `records`, which also
updates the indexes, RQ's `queue` and the order of `changes`. `feed` reads all that back for
clients, and `idempotency` recognises a request that is sent twice.
"""

"""How we talk to Redis, whatever the kind of record.

`connection` opens clients and says what their errors mean, `clients` gives their types, and `keys`
names every key. The stores above build their transactions from these, and use `when_full` for those
that must work without free memory. `requirements` and `redis_memory` check the server, and
`wakeups` turns the changes that it publishes into answers for long polls.
"""

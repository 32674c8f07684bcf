"""Running the service on one machine.

`serve` locks the data folder (`locks`), binds the port (`listener`), starts a Redis of its own
unless it is given one (`redis_server`), and then starts and supervises the API and the workers
(`processes`). They get their settings through the environment, and from then on meet only in Redis
and the data folder.

`private` runs all that for the length of one command, `stores` opens the store for a backup, `demo`
submits sample jobs, and `tools` installs programs that the machine lacks.
"""

"""The probes of a worker, which has no port: `worker_probe.py startup` or `liveness`.

A worker lists itself in Redis once its engine has started, and drops off that list when it
falls silent. Its id is its host's name, which is the pod's, and a random suffix.
"""

import socket
import sys

import redis

from fityard.settings import load_settings
from fityard.store.redis.connection import connect
from fityard.store.workers import WorkerStore


def main(probe: str) -> None:
    settings = load_settings(needs_redis=True)
    try:
        workers = WorkerStore(connect(settings.redis_url), settings.lease_seconds).alive()
    except redis.RedisError as error:
        if probe == "liveness":  # the job trains on through an outage, and a restart would end it
            return
        sys.exit(f"Redis cannot be asked: {error}")
    if socket.gethostname() not in {worker.id.rpartition("-")[0] for worker in workers}:
        sys.exit("This pod's worker is not listed in Redis.")


if __name__ == "__main__":
    main(sys.argv[1])

"""A failover of `serve`'s Redis, as a hosted one has it.

The address comes to name the new primary, and the old one stays up as its replica, with all the
connections that it had.
"""

import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import redis

from fityard.local.redis_server import find_server
from tests.support.processes import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(connection):
    try:
        return connection.ping()
    except redis.ConnectionError:
        return False


@contextmanager
def redis_server(folder, *options):
    """Run a Redis on a Unix socket in `folder`, and yield a connection and the socket's path."""
    address = Path(folder) / "own.sock"
    fixed = ["--port", 0, "--bind", "127.0.0.1", "--unixsocket", address, "--dir", folder]
    command = [find_server()[0], *map(str, [*fixed, "--save", "", *options])]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        with redis.Redis(unix_socket_path=str(address)) as connection:
            until(lambda: answers(connection), what="Redis to start")
            yield connection, address
    finally:
        process.terminate()
        process.wait()


def _hand_over(primary, replica, replica_port):
    until(lambda: replica.info("replication").get("master_link_status") == "up", 60, "a replica")
    until(lambda: primary.info("replication").get("slave0", {}).get("state") == "online")
    primary.execute_command("FAILOVER", "TO", "127.0.0.1", replica_port)
    until(lambda: primary.info("replication")["role"] == "slave", what="the failover")
    until(lambda: primary.info("replication")["master_failover_state"] == "no-failover")


@contextmanager
def failed_over(serve):
    """Within this, a standby is the primary. Afterwards the service's own Redis is again."""
    address = (serve.data_dir / "redis" / "redis.sock").resolve()
    own_port, standby_port = free_port(), free_port()
    with redis.Redis(unix_socket_path=str(address)) as own:
        until(lambda: answers(own), 60)
        own.config_set("bind", "127.0.0.1")
        own.config_set("port", own_port)
        own.config_set("repl-diskless-sync-delay", 0)
    options = ["--port", standby_port, "--replicaof", "127.0.0.1", own_port]
    with (
        tempfile.TemporaryDirectory() as folder,
        redis_server(folder, *options) as (standby, standby_address),
        redis.Redis("127.0.0.1", own_port) as own,
    ):
        _hand_over(own, standby, standby_port)
        aside = address.rename(address.with_name("old.sock"))
        address.symlink_to(standby_address)
        yield
        _hand_over(standby, own, own_port)
        aside.replace(address)

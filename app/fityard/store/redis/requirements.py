"""What the service needs of a Redis, checked before it takes work."""

import redis
from redis.exceptions import NoPermissionError

from fityard.store.redis import keys
from fityard.store.redis.clients import Redis

OLDEST = (6, 2)
ACL_RULE = "~fityard:* ~rq:* &fityard:* +@all -@dangerous +info"
# A command of each category that the service uses, on each pattern of keys and channels.
SAMPLE_COMMANDS = [
    ("HGET", keys.PROBE, "field"),
    ("HSET", keys.PROBE, "field", 1),
    ("SET", keys.PROBE, 1),
    ("SADD", keys.PROBE, 1),
    ("ZADD", keys.PROBE, 1, 1),
    ("XADD", keys.PROBE, "*", "field", 1),
    ("UNLINK", keys.PROBE),
    ("DUMP", keys.PROBE),
    ("BLPOP", "rq:probe", 1),
    ("EVAL", "return 1", 0),
    ("SCRIPT", "LOAD", "return 1"),
    ("TIME",),
    ("PUBLISH", keys.JOB_CHANGES, ""),
    ("SUBSCRIBE", keys.JOB_CHANGES),
]


def why_unsuitable(connection: Redis) -> str | None:
    """Say in one line why this Redis cannot serve, or return None. An outage raises."""
    try:
        info = connection.info()
        if info.get("cluster_enabled"):
            return (
                "Redis runs in cluster mode, which has no transactions across keys. "
                "Point FITYARD_REDIS_URL at a single primary."
            )
        version = str(info.get("redis_version", "6.2"))
        if tuple(map(int, version.split(".")[:2])) < OLDEST:
            return f"Redis {version} is too old. Use version 6.2 or newer."
        _try_permissions(connection)
    except redis.AuthenticationError:
        return "Redis refuses the password. Correct FITYARD_REDIS_URL."
    except NoPermissionError as error:
        return f"Redis's ACL refuses: {str(error).rstrip('.')}. Give that user: {ACL_RULE}"
    except redis.ConnectionError as error:
        if "CERTIFICATE_VERIFY_FAILED" not in str(error):
            raise
        return (
            "Redis's TLS certificate is not trusted for this host name. Check the name, or add "
            "?ssl_ca_certs=PATH to FITYARD_REDIS_URL."
        )
    return None


def _try_permissions(connection: Redis) -> None:
    """Redis checks a command against the ACL when a transaction queues it, so none has to run."""
    with connection.client() as single:
        single.execute_command("MULTI")
        assert single.connection is not None
        try:
            for command in SAMPLE_COMMANDS:
                single.connection.send_command(*command)
                try:
                    single.connection.read_response()
                except NoPermissionError:
                    raise
                except redis.ResponseError:
                    pass  # it is full, or a replica, and either passes
        finally:
            single.connection.disconnect()  # which discards the transaction


def durability_warnings(connection: Redis) -> list[str]:
    """Say how this Redis could lose records. Hosted ones allow INFO, though seldom CONFIG."""
    info = connection.info()
    found = []
    if info.get("aof_enabled") == 0:
        found.append("Redis loses recent jobs and models if it stops. Set `appendonly yes`.")
    if info.get("maxmemory") and info.get("maxmemory_policy", "noeviction") != "noeviction":
        found.append("Redis drops records when it is full. Set `maxmemory-policy noeviction`.")
    return found

"""Every Redis key. A record is a hash of `format`, `doc` (its ready-made JSON) and more."""

from datetime import datetime
from secrets import token_hex
from typing import Literal

Kind = Literal["dataset", "job", "model", "alias", "sweep", "key"]
PREFIX = "fityard"
ID = "(?:ds|job|mdl|swp)_[0-9a-f]{16}"

STORE_ID = f"{PREFIX}:store"  # the data folder has the same
SEQUENCE = f"{PREFIX}:sequence"  # numbers the records, for lists and their cursors
FINGERPRINTS = f"{PREFIX}:fingerprints"  # hash: a file's bytes and options -> dataset id
LEASES = f"{PREFIX}:leases"  # running jobs, by when their lease ends
DEADLINES = f"{PREFIX}:deadlines"  # queued jobs, by their queue_timeout
MOVABLE = f"{PREFIX}:movable"  # the set of waiting jobs that may go to cpu instead
UPGRADED = f"{PREFIX}:upgraded"  # it exists once no record is as an earlier release left it
KEY_DIGESTS = f"{PREFIX}:key-digests"  # hash: the SHA-256 of a token or a cookie -> its caller
MAX_RUNNING = f"{PREFIX}:max-running"  # hash: a key's name -> its cap
RECEIVERS = f"{PREFIX}:receivers"  # those that have an outbox, by when it next wants a look
UNDELIVERED = f"{PREFIX}:undelivered"  # the set of the jobs and sweeps that have a message
PROBE = f"{PREFIX}:probe"  # it never exists; deleting it shows whether Redis takes writes
WORKERS = f"{PREFIX}:workers"  # a set of ids; each one's own key expires
REAPER_TURN = f"{PREFIX}:reaper:turn"
REAPED_RECENTLY = f"{PREFIX}:reaper:recent"
DUE_SWEEPS = f"{PREFIX}:due-sweeps"  # sweeps, by when they next want a look
SWEEP_WAKE_UPS = f"{PREFIX}:sweep-wake-ups"  # a channel that tells of one that is due now
ABSENT = f"{PREFIX}:absent"  # hash: a back end -> since when no worker has had it
JOB_CHANGES = f"{PREFIX}:job-changes"  # a channel of a job's or a sweep's id and its state
FEED = f"{PREFIX}:feed"  # hash: the latest change's number, the oldest usable one, the era
CHANGES = f"{PREFIX}:changes"  # jobs, by the number of their latest change
DELETIONS = f"{PREFIX}:deletions"  # those of them that are deleted
OUTPUT_TOTALS = f"{PREFIX}:outputs"  # hash: the `bytes` that are stored, and all `rows` so far
JOB_METADATA = "custody"  # the field of a job's record that holds its `JobMetadata`
JOB_PLACE = "place"  # the field that holds its member of `lines`, while it is queued


def new_id(kind: Kind) -> str:
    """Return a random id, which begins with its kind."""
    return (
        {"dataset": "ds", "job": "job", "model": "mdl", "sweep": "swp"}[kind] + "_" + token_hex(8)
    )


def record(kind: Kind, name: str) -> str:
    """Name the hash that holds a record."""
    return f"{PREFIX}:{kind}:{name}"


def index(kind: Kind, facet: str = "all", value: str = "") -> str:
    """Name the sorted set of the ids whose `facet` is `value`, by sequence number."""
    return f"{PREFIX}:index:{kind}:{facet}:{value}"


def all_jobs(kind: str) -> str:
    """Name the index of all the jobs of one kind.

    That of the training jobs is the one in which earlier releases have all theirs.
    """
    return index("job") if kind == "train" else index("job", "kind", kind)


def feed(kind: str) -> tuple[str, str, str]:
    """Name the FEED, CHANGES and DELETIONS of the jobs of one kind."""
    if kind == "train":
        return FEED, CHANGES, DELETIONS
    return f"{FEED}:{kind}", f"{CHANGES}:{kind}", f"{DELETIONS}:{kind}"


def place(time: datetime) -> int:
    """Return a score for an index without a visit to Redis. It exceeds every sequence number."""
    return int(time.timestamp() * 1e6)


def waiting(backend: str) -> str:
    """Name the sorted set of the jobs that wait for a back end, by when they were submitted.

    A job with a `queue_timeout` of its own stands at infinity, since no default applies to it.
    """
    return f"{PREFIX}:waiting:{backend}"


def lines(backend: str) -> str:
    """Name the sorted set of a back end's queued jobs. `store.jobs.lines` describes its members."""
    return f"{PREFIX}:lines:{backend}"


def turns(backend: str) -> str:
    """Name the hash of when each owner last had a job started on a back end."""
    return f"{PREFIX}:turns:{backend}"


def running(owner: str) -> str:
    """Name the set of an owner's running jobs."""
    return f"{PREFIX}:running:{owner}"


def outbox(receiver: str) -> str:
    """Name the sorted set of the jobs and sweeps that an address is to hear of, by when."""
    return f"{PREFIX}:outbox:{receiver}"


def message(name: str) -> str:
    """Name the key that holds the undelivered message about a job or a sweep."""
    return f"{PREFIX}:message:{name}"


def history(job: str) -> str:
    """Name the stream of a job's metrics, which has one entry for each step."""
    return f"{PREFIX}:history:{job}"


def model_chunks(model: str) -> str:
    """Name the list that holds a model's archive in pieces."""
    return f"{PREFIX}:chunks:{model}"


def users_of(name: str) -> str:
    """Name the set of the unfinished jobs and sweeps that need a dataset or a model."""
    return f"{PREFIX}:users:{name}"


def latest_end(sweep: str) -> str:
    """Name the key that changes whenever a job of a sweep ends, for the sweep to watch."""
    return f"{PREFIX}:latest-end:{sweep}"


def aliases_of(model: str) -> str:
    """Name the sorted set of a model's aliases."""
    return index("alias", "model", model)


def retention_hold(name: str) -> str:
    """Name the key that keeps a file's datasets, or a model, for one retention period.

    `name` is the file's SHA-256 or the model's id. The key is set when a client sends that file
    again, or looks it up.
    """
    return f"{PREFIX}:offered:{name}"


def idempotency(digest: str) -> str:
    """Name the key that remembers which job an Idempotency-Key made."""
    return f"{PREFIX}:receipt:{digest}"  # stores of earlier releases hold this name


def histogram(name: str) -> str:
    """Name the hash of a histogram for /metrics."""
    return f"{PREFIX}:histogram:{name}"


def worker(name: str) -> str:
    """Name the hash that describes a worker, and that expires when it falls silent."""
    return f"{PREFIX}:worker:{name}"


def queue(backend: str) -> str:
    """Name a back end's RQ queue."""
    return f"{PREFIX}-{backend}"

"""A backup of a running service, as one zip file: each kind's records as JSON lines, and the files.

No moment is frozen. Each record is read whole, and the kinds are read in the order of their
references, so what a record names is there unless a user deleted it meanwhile.
"""

import json
import shutil
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from fityard import __version__
from fityard.errors import BadInput, Conflict, NotFound
from fityard.schemas.base import now
from fityard.schemas.jobs import FINAL_STATES, Job
from fityard.schemas.versions import FORMATS
from fityard.store.files.artifacts import SNAPSHOTS
from fityard.store.files.dataset_files import dataset_key
from fityard.store.files.local import sync
from fityard.store.files.outputs import output_key
from fityard.store.redis import keys
from fityard.store.redis.records import every, fields_of
from fityard.store.store import Store
from fityard.store.store_identity import paired, wrong_redis_message

MANIFEST = "backup.json"


class BackupReport(NamedTuple):
    """What a backup or a restore has copied."""

    counts: Counter[str]  # of each kind
    lost: list[str]  # what had to be left out, and why


def back_up(store: Store, target: Path | IO[bytes]) -> BackupReport:
    """Write a backup to a stream, or to a path, which appears only once it is whole."""
    if not paired(store):  # an empty backup would replace a good one
        raise Conflict("wrong_redis", wrong_redis_message(store))
    with (
        _replacing(target) if isinstance(target, Path) else nullcontext(target) as file,
        zipfile.ZipFile(file, "w", strict_timestamps=False) as archive,
    ):
        return _Writer(store, archive).write()


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    if path.is_dir() or not path.parent.is_dir():
        raise BadInput("invalid_field", f"{path}: Name a file, in a folder that exists.")
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.touch(0o600)
        with partial.open("wb") as file:
            yield file
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


class _Writer:
    def __init__(self, store: Store, archive: zipfile.ZipFile) -> None:
        self._store, self._archive = store, archive
        self._artifacts = store.folder.artifacts
        self._counts: Counter[str] = Counter()
        self._lost: list[str] = []
        self._jobs: set[str] = set()
        self._unfinished: set[str] = set()
        self._members: dict[str, set[str]] = {}  # by sweep: the jobs that it had when it was saved
        self._delivered: list[Job] = []  # the predict jobs that have an output

    def write(self) -> BackupReport:
        manifest = {"formats": FORMATS, "version": __version__, "created_at": now().isoformat()}
        self._archive.writestr(MANIFEST, json.dumps(manifest))
        self._records("key", every(self._store.redis, "key"))
        self._records("sweep", self._sweeps())
        self._records("job", self._jobs_with_history())
        for snapshot in self._artifacts.list(SNAPSHOTS):
            job = snapshot.name.partition(".")[0]
            if job in self._jobs and snapshot.name.endswith(".npz"):
                self._copy(snapshot.key)
        for delivered in self._delivered:
            with self._unless_gone():
                self._output(delivered)
        aliases = list(every(self._store.redis, "alias"))
        self._records("alias", aliases)
        self._records("model", list(self._models({_doc(fields)["model"] for fields in aliases})))
        self._records("dataset", list(self._datasets()))
        return BackupReport(self._counts, self._lost)

    def _copy(self, key: str) -> None:
        """Add an object under its key, unless it was deleted just now."""
        with (
            suppress(FileNotFoundError, IsADirectoryError),  # a group in a dataset is none of ours
            self._artifacts.reader(key) as file,
            self._archive.open(key, "w", force_zip64=True) as member,
        ):
            shutil.copyfileobj(file, member, 1 << 20)

    def _output(self, job: Job) -> None:
        for file in self._artifacts.list(output_key(job.id, job.attempt)):
            self._copy(file.key)
        if self._store.jobs.find(job.id):  # then no deletion took its files meanwhile
            self._store.jobs.outputs.require(job)

    def _records(self, kind: keys.Kind, records: Iterable[dict[str, Any]]) -> None:
        member = zipfile.ZipInfo(f"{kind}.jsonl")
        member.compress_type = zipfile.ZIP_DEFLATED
        with self._archive.open(member, "w", force_zip64=True) as file:
            for fields in records:
                file.write(json.dumps(fields).encode() + b"\n")
                self._counts[kind] += 1

    def _sweeps(self) -> Iterator[dict[str, str]]:
        for fields in every(self._store.redis, "sweep"):
            sweep, trials = _doc(fields), json.loads(fields["plan"])["trials"]
            self._members[sweep["id"]] = {sweep["final_job"], *(trial["job"] for trial in trials)}
            yield fields

    def _follows_its_sweep(self, job: dict[str, Any]) -> bool:
        """Tell whether a job came after its sweep was saved, which would make it a second time."""
        if (sweep := job.get("sweep")) in self._members:
            return job["id"] not in self._members[sweep]
        return sweep is not None and bool(self._store.redis.exists(keys.record("sweep", sweep)))

    def _jobs_with_history(self) -> Iterator[dict[str, Any]]:
        for listed in every(self._store.redis, "job"):
            name = (job := _doc(listed))["id"]
            if self._follows_its_sweep(job):
                self._unfinished.add(name)
                continue
            with self._store.redis.pipeline() as pipe:  # of one moment, even while it runs
                pipe.hgetall(keys.record("job", name))
                pipe.xrange(keys.history(name))
                record, history = pipe.execute()
            if record:
                fields = fields_of("job", record)
                self._jobs.add(name)
                if fields["state"] not in FINAL_STATES:
                    self._unfinished.add(name)
                elif _doc(fields).get("output"):
                    self._delivered.append(Job.model_validate_json(fields["doc"]))
                yield fields | {"history": [json.loads(entry[b"doc"]) for _, entry in history]}

    @contextmanager
    def _unless_gone(self) -> Iterator[None]:
        """Skip a record that was deleted or whose files are lost, and go on with the others."""
        try:
            yield
        except NotFound:
            pass
        except Conflict as error:
            self._lost.append(error.detail)

    def _models(self, aliased: set[str]) -> Iterator[dict[str, str]]:
        for fields in every(self._store.redis, "model"):
            info = _doc(fields)
            # A job that was saved unfinished runs again, and makes its model then.
            if info["job"] not in self._unfinished or info["id"] in aliased:
                with self._unless_gone():
                    content = self._store.models.content(info["id"])
                    self._archive.writestr(f"models/{info['id']}.npz", content)
                    yield fields

    def _datasets(self) -> Iterator[dict[str, str]]:
        for fields in every(self._store.redis, "dataset"):
            name = _doc(fields)["id"]
            for file in self._artifacts.list(dataset_key(name)):
                self._copy(file.key)
            # A deletion takes the record first, so if that is still there, no file went missing.
            with self._unless_gone():
                self._store.datasets.require_files(name)
                yield fields


def _doc(fields: dict[str, str]) -> Any:
    return json.loads(fields["doc"])

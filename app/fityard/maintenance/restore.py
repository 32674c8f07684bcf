"""Putting a backup into an empty store. Ids stay, and unfinished jobs are queued again."""

import json
import re
import shutil
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, get_args

from fityard.errors import BadInput, Conflict
from fityard.maintenance.backup import MANIFEST, BackupReport
from fityard.maintenance.upgrade import upgrade
from fityard.schemas.access import KeyInfo
from fityard.schemas.aliases import Alias
from fityard.schemas.datasets import DatasetInfo
from fityard.schemas.jobs import Job
from fityard.schemas.models import ModelInfo
from fityard.schemas.sweeps import Sweep
from fityard.schemas.versions import FORMATS, require_readable
from fityard.store.files.artifacts import SNAPSHOTS
from fityard.store.files.dataset_files import dataset_key
from fityard.store.files.outputs import output_key
from fityard.store.files.owners import owned_artifacts
from fityard.store.jobs.records import JobMetadata
from fityard.store.redis import keys
from fityard.store.redis.records import indexes_of
from fityard.store.store import Store
from fityard.tuning.plan import Plan

MEMBER = re.compile(
    rf"\w+\.jsonl?|models/{keys.ID}\.npz|snapshots/{keys.ID}\.\d+\.npz"
    rf"|datasets/{keys.ID}/\w[\w.-]*|outputs/{keys.ID}-\d+/\w+\.\w+"
)


def restore(store: Store, path: Path) -> BackupReport:
    """Copy a backup into an empty store. A damaged one is refused before anything is stored."""
    records = store.redis.exists(*(key for kind in get_args(keys.Kind) for key in indexes_of(kind)))
    if records or owned_artifacts(store.folder.artifacts):
        raise Conflict(
            "store_not_empty",
            "This install holds records or files. Restore into a new data folder and Redis.",
        )
    with _checked(path) as archive:
        return _Reader(store, archive).read()


def _checked(path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
        formats = json.loads(archive.read(MANIFEST))["formats"]
        for kind in FORMATS:
            require_readable(formats.get(kind, 0), kind)
        strange = (name for name in archive.namelist() if not MEMBER.fullmatch(name))
        if name := next(strange, None) or archive.testzip():
            raise zipfile.BadZipFile(f"its member {name!r} is not as it was written")
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
        raise BadInput(
            "backup_damaged", f"{path} is no whole backup of fityard: {error}. Use another copy."
        ) from None
    return archive


class _Reader:
    def __init__(self, store: Store, archive: zipfile.ZipFile) -> None:
        self._store, self._archive = store, archive
        self._counts: Counter[str] = Counter()
        self._members: defaultdict[str, list[str]] = defaultdict(list)
        for member in archive.namelist():
            self._members[member.rpartition("/")[0]].append(member)

    def read(self) -> BackupReport:
        self._keys()
        self._datasets()
        self._models()
        lost = self._aliases()
        self._jobs()  # after all that they need, since a worker may start one at once
        self._sweeps()
        if "key.jsonl" not in self._members[""]:  # it is from before records had owners
            self._store.redis.delete(keys.UPGRADED)
            upgrade(self._store)
        return BackupReport(self._counts, lost)

    def _keys(self) -> None:
        for fields in self._records("key"):
            self._store.keys.add(KeyInfo.model_validate_json(fields["doc"]), fields["digests"])

    def _datasets(self) -> None:
        for fields in self._records("dataset"):
            dataset = DatasetInfo.model_validate_json(fields["doc"])
            with self._store.folder.staging() as staged:
                self._extract_group(dataset_key(dataset.id), staged.path)
                self._store.datasets.add(dataset, fields["fingerprint"], staged, uploads={})

    def _models(self) -> None:
        for fields in self._records("model"):
            info = ModelInfo.model_validate_json(fields["doc"])
            content = self._archive.read(f"models/{info.id}.npz")
            model = self._store.models.placed(info.id, content, in_file=fields["in_file"] == "1")
            self._store.models.stage(model, still_wanted=lambda: True)
            with self._store.redis.pipeline() as pipe:
                self._store.models.publish(pipe, info, fields["summary"], model)
                pipe.execute()

    def _aliases(self) -> list[str]:
        """Set the aliases, and return a sentence for each one whose model the backup lacks."""
        lost = []
        for fields in self._records("alias"):
            alias = Alias.model_validate_json(fields["doc"])
            if self._store.redis.exists(keys.record("model", alias.model)):
                self._store.aliases.restore(alias, fields.get("history"))
            else:
                self._counts["alias"] -= 1
                lost.append(f"The alias {alias.name} is not set: the backup lacks {alias.model}.")
        return lost

    def _jobs(self) -> None:
        for member in self._members[SNAPSHOTS]:
            with self._store.folder.artifacts.writer(member) as file:
                self._extract(member, file)
        for fields in self._records("job"):
            job = Job.model_validate_json(fields["doc"])
            metadata = JobMetadata.model_validate_json(fields[keys.JOB_METADATA])
            if self._members.get(group := output_key(job.id, job.attempt)):
                with self._store.folder.staging() as staged:
                    self._extract_group(group, staged.path)
                    self._store.jobs.outputs.put(job, staged)
            self._store.jobs.restore(job, metadata, fields["history"])

    def _sweeps(self) -> None:
        for fields in self._records("sweep"):
            sweep = Sweep.model_validate_json(fields["doc"])
            self._store.sweeps.restore(sweep, Plan.model_validate_json(fields["plan"]))

    def _records(self, kind: keys.Kind) -> Iterator[dict[str, Any]]:
        if kind in ("key", "sweep") and f"{kind}.jsonl" not in self._members[""]:  # as in 0.2
            return
        with self._archive.open(f"{kind}.jsonl") as file:
            for line in file:
                fields = json.loads(line)
                name = json.loads(fields["doc"]).get("id")
                if name is not None and not re.fullmatch(keys.ID, name):  # ids name files
                    raise BadInput("backup_damaged", f"{name!r} is no id. Use another backup.")
                self._counts[kind] += 1
                yield fields

    def _extract_group(self, group: str, folder: Path) -> None:
        for member in self._members[group]:
            with (folder / member.rpartition("/")[2]).open("wb") as file:
                self._extract(member, file)

    def _extract(self, member: str, file: IO[bytes]) -> None:
        with self._archive.open(member) as source:
            shutil.copyfileobj(source, file, 1 << 20)

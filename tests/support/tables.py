"""Making and reading tables and npz files without the service."""

import io
import tempfile
from pathlib import Path

import numpy as np

from fityard.data.arrays import ArrayFolder
from fityard.formats import registry
from tests.support.samples import source


def read(content, **options):
    with tempfile.TemporaryDirectory() as folder:
        return registry.read(source(content, **options), ArrayFolder(Path(folder)), 2)[1]


def columns(table):
    return table.cells.select(list(table.types)).to_pydict()


def npz(save=np.savez, **arrays):
    buffer = io.BytesIO()
    save(buffer, **arrays)
    return buffer.getvalue()


def warnings_of(content, **options):
    upload = source(content, **options)
    with tempfile.TemporaryDirectory() as folder:
        registry.read(upload, ArrayFolder(Path(folder)), 2)
    return [warning.code for warning in upload.warnings]

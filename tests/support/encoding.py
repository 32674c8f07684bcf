"""Fitting encoders and reading rows for them, without the service."""

import json
import tempfile
from contextlib import contextmanager

from fityard.features.encoders import restore_encoder
from fityard.features.examples import for_regression
from fityard.features.mismatches import mismatches
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.jobs import Job
from fityard.services.model_inputs import ModelFile
from fityard.services.uploads import Upload, Workspace
from tests.support.tables import read


def job(target="y", features=None, validation=0):
    return Job.model_construct(target=target, features=features, validation=validation, seed=0)


def stored(description):
    """The encoder of a model that was stored with this `encoding`."""
    return restore_encoder(json.loads(json.dumps(description)), {})


def fitted(content, target="y", features=None, **options):
    """The encoder of a regression on a file, after it was stored and loaded."""
    table = read(content, **{"format": "csv"} | options)
    return stored(for_regression(job(target, features), table, None).encoder.describe())


def answer(encoder, dataset):
    """Return the encoded rows, and each warning's detail by its code."""
    warnings = {warning.code: warning.detail for warning in mismatches(encoder, dataset)}
    return encoder.transform(dataset).tolist(), warnings


def of_rows(encoder, *rows):
    return answer(encoder, encoder.dataset_of(list(rows)))


def of_dataset(encoder, content, **options):
    return answer(encoder, read(content, **{"format": "csv"} | options))


def of_file(encoder, content, **options):
    with file_read_for(encoder, content, **{"format": "csv"} | options) as dataset:
        return answer(encoder, dataset)


@contextmanager
def file_read_for(encoder, content, **options):
    workspace = Workspace()
    with workspace.staging() as folder, tempfile.TemporaryFile() as file:
        file.write(content.encode())
        yield ModelFile(encoder, Upload(file, ReadOptions(**options))).read(workspace, folder)[0]

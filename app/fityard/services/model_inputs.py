"""Reading a file for a model, in the way that its training file was read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fityard.algorithms.archive import Trained
from fityard.data.dataset import Dataset
from fityard.data.table import Table
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder
from fityard.formats.registry import READERS, format_of
from fityard.formats.source import Source
from fityard.schemas.base import Notice
from fityard.schemas.datasets import ColumnType, Format, ReadOptions
from fityard.services.datasets import DatasetService, Upload

Read = tuple[Dataset, list[Notice]]
Types = dict[str, ColumnType]


@contextmanager
def file_for(
    trained: Trained, upload: Upload, datasets: DatasetService, labels: Types | None = None
) -> Iterator[Read]:
    """Yield the rows of `upload`, with the warnings that reading them gave.

    `labels` are the columns that a table needs beside the features.
    """
    encoder = trained.encoder
    if isinstance(encoder, TableEncoder):
        reading = _table_for(encoder, upload, datasets, labels or {})
    elif isinstance(encoder, TextEncoder):
        types: Types = dict.fromkeys(encoder.columns, "text")
        reading = datasets.borrowed(upload, types, _preferred(types), ())
    else:  # LIBSVM's reader takes LDA-C to the same counts
        reading = datasets.borrowed(upload, None, ["libsvm", "text"], ())
    with reading as read:
        yield read


def _preferred(types: Types) -> list[Format]:
    """Return the formats to take where two fit a file."""
    return ["text"] if len(types) == 1 else []


@contextmanager
def _table_for(
    encoder: TableEncoder, upload: Upload, datasets: DatasetService, labels: Types
) -> Iterator[Read]:
    """Read a file with the column types, missing markers and locale hints of training."""
    types, prefer = encoder.input_types | labels, _preferred(encoder.types | labels)
    upload = _with_markers(upload, encoder.missing, prefer)
    with datasets.borrowed(upload, types, prefer, encoder.locale_hints) as (dataset, warnings):
        if isinstance(dataset, Table):
            dataset = replace(dataset, locale_hints=encoder.locale_hints)  # it was read under them
            needed = {name: kind for name, kind in dataset.types.items() if name in types}
            # A header may read c1, c2, … too. Without the other columns, these are no places.
            if encoder.positions and len(needed) == len(types) and _named(upload.options, warnings):
                dataset = replace(dataset, types=needed)
        yield dataset, warnings


def _with_markers(upload: Upload, missing: str | None, prefer: list[Format]) -> Upload:
    """Give a file the training file's option `missing`, unless it has its own or takes none."""
    if missing is None or upload.options.missing is not None:
        return upload
    format_ = format_of(Source(upload.file, upload.options, prefer=prefer))
    if "missing" not in READERS[format_].options:
        return upload
    return upload._replace(options=upload.options.model_copy(update={"missing": missing}))


def _named(options: ReadOptions, warnings: list[Notice]) -> bool:
    """Tell whether the names of a file's columns come from the file or the request."""
    headerless = options.header is False or any(w.code == "header_guessed" for w in warnings)
    return bool(options.names) or not headerless

"""Reading a file for a model, in the way that its training file was read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fityard.data.arrays import ArrayFolder
from fityard.data.dataset import Dataset
from fityard.data.table import Table
from fityard.features.encoders import Encoder
from fityard.features.tables import TableEncoder
from fityard.features.texts import TextEncoder
from fityard.formats.registry import READERS, format_of, read
from fityard.formats.source import Source
from fityard.machine import usable_cores
from fityard.schemas.base import Notice
from fityard.schemas.datasets import ColumnType, Format, ReadOptions
from fityard.services.uploads import Upload, Workspace

Types = dict[str, ColumnType]


class Reading(NamedTuple):
    """How a model has its files read. It says the same to `Source`, under these names."""

    expected: Types | None
    prefer: list[Format]
    locale_hints: Sequence[str] = ()
    keep: Sequence[str] = ()


class ModelFile:
    """An upload that is to be read with the column types, markers and locale hints of training.

    `labels` are the columns that a table needs beside the features, and `keep` those to copy.
    """

    def __init__(
        self,
        encoder: Encoder,
        upload: Upload,
        labels: Types | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        self._encoder, self.upload = encoder, upload
        if isinstance(encoder, TableEncoder):
            labels = labels or {}
            prefer = _preferred(encoder.types | labels)
            self.upload = _with_markers(upload, encoder.missing, prefer)
            self.reading = Reading(encoder.input_types | labels, prefer, encoder.locale_hints, keep)
        elif isinstance(encoder, TextEncoder):
            types: Types = dict.fromkeys(encoder.columns, "text")
            self.reading = Reading(types, _preferred(types), keep=keep)
        else:  # LIBSVM's reader takes LDA-C to the same counts
            self.reading = Reading(None, ["libsvm", "text"], keep=keep)

    def read(self, workspace: Workspace, folder: ArrayFolder) -> tuple[Dataset, Source]:
        """Parse the file into the empty `folder`. Its `Source` has the warnings of reading it."""
        source = workspace.source(self.upload, folder, **self.reading._asdict())
        _, dataset = read(source, folder, usable_cores())
        encoder, types = self._encoder, self.reading.expected or {}
        if isinstance(encoder, TableEncoder) and isinstance(dataset, Table):
            dataset = replace(dataset, locale_hints=encoder.locale_hints)  # it was read under them
            needed = {name: kind for name, kind in dataset.types.items() if name in types}
            # A header may read c1, c2, … too. Without the other columns, these are no places.
            named = _named(source.options, source.warnings)
            if encoder.positions and len(needed) == len(types) and named:
                dataset = replace(dataset, types=needed)
        return dataset, source


def _preferred(types: Types) -> list[Format]:
    """Return the formats to take where two fit a file."""
    return ["text"] if len(types) == 1 else []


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

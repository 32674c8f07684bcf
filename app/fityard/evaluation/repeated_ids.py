"""Columns that name a customer, a patient or the like, who then has rows on both sides."""

import math
import re

import numpy as np
import pyarrow.compute as pc

from fityard.data.arrays import PIECE_ROWS, Array, rows_within
from fityard.data.table import Table, match_column
from fityard.errors import quoted
from fityard.features.examples import TrainingSet
from fityard.features.selection import Selection
from fityard.features.table_columns import Number
from fityard.features.tables import TableEncoder
from fityard.schemas.base import Notice
from fityard.schemas.splits import SplitRule

WHO = (
    "account|applicant|buyer|client|cust|customer|device|donor|e-?mail|employee|household|member|"
    "participant|patient|person|player|respondent|seller|session|speaker|student|subject|"
    "user|visitor"
)
ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(u?u?id|guid|key)|nr|pid|id[ _.-].*)|.*[a-z](Id|ID)"
    rf"|(?i:({WHO})[ _.-]?(id|no|nr|nbr|num|number|code|name|#)?)"
)
SAMPLE_ROWS, FEWEST_ROWS = 2000, 10
FEWEST_VALUES = 15  # with fewer, as in `type_id`, a column is a category
LEAST_SHARE = 0.1  # of the held-out rows


def repeated_ids(
    data: TrainingSet, table: Table, source: Table, selection: Selection, rule: SplitRule
) -> list[Notice]:
    """Warn of each id-like column of `table` whose held-out values training has too.

    The held-out rows are in `source`, which is `table` or a validation dataset.
    """
    assert data.held_out is not None and isinstance(data.encoder, TableEncoder)
    numbers = {column.name for column in data.encoder.columns if isinstance(column, Number)}
    settled = {rule.group, rule.key, rule.time, selection.weight, *data.targets, *table.identifiers}
    rows = data.held_out.rows[:: math.ceil(len(data.held_out.rows) / SAMPLE_ROWS)]
    warnings = []
    for name in filter(ID_NAME.fullmatch, table.types):
        twin = match_column(name, source.types)
        if name in settled or twin is None or source.types[twin] != table.types[name]:
            continue
        # Split by time, the model is meant to predict for those that it knows.
        if table.types[name] == "date" or (rule.time and name not in numbers):
            continue
        share = _known_share(source, twin, rows, table, name, data.train.rows)
        if share >= LEAST_SHARE:
            warnings.append(_warning(name, share, name in numbers, rule))
    return warnings[:3]


def _known_share(
    source: Table, twin: str, rows: Array, table: Table, name: str, training: Array
) -> float:
    """Return the share of `rows` whose value a training row has, or 0 if the values are no ids."""
    values = source.cells[twin].take(rows).drop_null()
    if len(values) < FEWEST_ROWS:
        return 0.0
    if table.types[name] == "number" and not pc.all(pc.equal(pc.floor(values), values)).as_py():
        return 0.0
    encoded = values.combine_chunks().dictionary_encode()
    known = np.zeros(len(encoded.dictionary) + 1, np.bool_)  # the last stands for any other value
    if len(encoded.dictionary) < FEWEST_VALUES:
        return 0.0
    for span, piece in table.pieces(PIECE_ROWS):
        places = pc.index_in(piece.cells[name], encoded.dictionary).fill_null(-1).to_numpy()
        known[places[rows_within(training, span) - span.start]] = True
    return float(known[encoded.indices.to_numpy()].sum() / len(rows))


def _warning(name: str, share: float, is_number: bool, rule: SplitRule) -> Notice:
    use = ", and the model takes it for a measurement" if is_number else ""
    remedy = "If the model is to predict for new ones, name it as `validation.group`"
    if rule.role:
        remedy = "Take it out with `exclude`" if rule.time else f"{remedy} instead"
    detail = (
        f"The column {quoted(name)} looks like an id{use}. {share:.0%} of the held-out rows have "
        f"a value there that training has too, which may flatter the metrics. {remedy}."
    )
    return Notice(code="repeated_ids", detail=detail)

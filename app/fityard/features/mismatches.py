"""Warnings for rows that are unlike those that a model was trained on.

Each check looks at one column. A model of 0.2.0 remembers less of its training rows, and gives
only the warnings of which it can be sure.

A prediction checks only the columns that `BlockEncoder.doubtful` names. What a new check looks for
must make a column doubtful there.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from fityard.data.dataset import Dataset
from fityard.data.dates import iso_text
from fityard.data.table import MISSING, MISSING_WORDS, Table, folded
from fityard.errors import quoted
from fityard.features.encoders import Encoder
from fityard.features.json_rows import JsonRows
from fityard.features.levels import UNSEEN, value_of
from fityard.features.table_columns import NO_LEVEL, Category, Column, Number, Text
from fityard.features.tables import TableEncoder
from fityard.features.unseen_features import unseen_features
from fityard.schemas.base import Notice

SHOWN_COLUMNS, SHOWN_LEVELS = 10, 3
RARE = 0.01
# Each warning by its code. The findings of its columns fill the gap.
WARNINGS = {
    "unknown_levels": "Some levels are unknown to the model, and set no indicator: {}. "
    "If that is not meant, write them as in training.",
    "empty_columns": "Some columns have no value in any row, unlike in training: {}. "
    "If that is not meant, fill them, or check the option `missing`.",
    "out_of_range": "Some values lie far outside the training range: {}. Check their unit.",
    "percentages": "7% is read as 0.07, but the training values were mostly above 1: {}. "
    "If those were percentages too, leave out the sign.",
    "decimal_mark": "The training file had decimal commas, but a string like 1.500 is read as one "
    "and a half: {}. Give such values as JSON numbers.",
    "unused_columns": "Some columns were empty in training, so their values are ignored: {}. "
    "Train again to use them.",
    "types_differ": "Some columns were read otherwise than in training: {}. Upload the data with "
    "the same `types` and `missing` as the training file.",
}
Finding = tuple[str, str]  # a warning's code, and what it says of a column


def mismatches(encoder: Encoder, dataset: Dataset) -> list[Notice]:
    """Return what the answer to a prediction for all of `dataset` must warn of."""
    if not len(dataset):
        return []
    if not (isinstance(encoder, TableEncoder) and isinstance(dataset, Table)):
        return unseen_features(encoder, dataset, "The model")
    table, names = encoder.conformed(dataset)
    warnings = column_warnings(table, zip(encoder.columns, names, strict=True))
    if encoder.positions is not None:
        warnings += encoder.positions.warnings(dataset, encoder.types)
    return warnings


def column_warnings(table: Table, columns: Iterable[tuple[Column, str]]) -> list[Notice]:
    """Check some of a model's columns, each with the name that a conformed `table` has for it."""
    findings: dict[str, list[str]] = defaultdict(list)
    for column, name in columns:
        for code, finding in _check(column, table, name):
            findings[code].append(f"{quoted(name)} {finding}")
    return [
        Notice(code=code, detail=text.format(_listed(findings[code])))
        for code, text in WARNINGS.items()
        if code in findings
    ]


def validation_mismatches(encoder: Encoder, validation: Dataset) -> list[Notice]:
    """Return what a job must warn of in its validation dataset."""
    unseen = unseen_features(encoder, validation, "Training")
    said = ("unseen_features", "unknown_levels") if unseen else ()
    others = [one for one in mismatches(encoder, validation) if one.code not in said]
    return unseen + [Notice(code=one.code, detail=f"validation: {one.detail}") for one in others]


def init_mismatches(encoder: Encoder, dataset: Dataset) -> list[Notice]:
    """Return what a job must warn of in the rows with which it goes on from a model.

    What is merely new to the model is learnt, and counted elsewhere.
    """
    learnt = "unknown_levels", "unused_columns"
    others = [one for one in mismatches(encoder, dataset) if one.code not in learnt]
    return [Notice(code=one.code, detail=f"init: {one.detail}") for one in others]


def _listed(findings: list[str]) -> str:
    findings = list(dict.fromkeys(findings))  # each part of a date finds the same
    more = len(findings) - SHOWN_COLUMNS
    return "; ".join(findings[:SHOWN_COLUMNS]) + (f"; and {more} more columns" if more > 0 else "")


def _in_rows(count: int, table: Table) -> str:
    return f"in {count} of {len(table)} rows"


def _check(column: Column, table: Table, name: str) -> Iterator[Finding]:
    """Yield the findings for one of the model's columns, which `table` has under `name`."""
    filled = len(table) - table.cells[name].null_count
    if not filled and _rarely_empty(column, len(table)):
        yield "empty_columns", f"is empty {_in_rows(len(table), table)}"
    if column.missing_share == 1:
        if filled:
            yield "unused_columns", f"has a value {_in_rows(filled, table)}"
    elif isinstance(column, Number):
        yield from _check_range(column, table, name)
    elif isinstance(column, Category):
        yield from _check_levels(column, table, name)
        yield from _check_reading(column, table, name)


def _rarely_empty(column: Column, rows: int) -> bool:
    """Tell whether so many training rows would hardly all have lacked the column's value."""
    if column.missing_share is not None:
        return column.missing_share**rows < RARE
    if isinstance(column, Number):  # of 0.2.0, where 0 also fills a column that had no values
        return column.fill != 0
    return (column.words if isinstance(column, Text) else column.levels) != [NO_LEVEL]


def _check_levels(column: Category, table: Table, name: str) -> Iterator[Finding]:
    """Count the rows whose level training did not have."""
    if column.pooled:  # the rare levels of training are not remembered
        return
    codes, words = table.levels(name)
    from_number = table.types[name] == "number"
    unknown = [k for k, word in enumerate(words) if column.finder.find(word, from_number) == UNSEEN]
    if not unknown:
        return
    sizes = np.bincount(codes - MISSING, minlength=len(words) + 1)[1:]
    counts = Counter({words[k]: int(sizes[k]) for k in unknown})
    shown = ", ".join(quoted(word) for word, _ in counts.most_common(SHOWN_LEVELS))
    if not column.may_have_omitted:
        yield "unknown_levels", f"{_in_rows(counts.total(), table)}, such as {shown}"
        return
    by_level: Counter[float | str] = Counter()
    for word, count in counts.items():
        by_level[folded(word) if (value := value_of(word)) is None else value] += count
    if sure := by_level.total() - max(by_level.values()):
        yield "unknown_levels", f"in at least {sure} of {len(table)} rows, among {shown}"


def _check_reading(column: Category, table: Table, name: str) -> Iterator[Finding]:
    """Find levels that a stored dataset cannot tell apart, as it was read without the model."""
    if isinstance(table, JsonRows) or table.types[name] == "code":
        return
    if table.types[name] == "number":
        values = Counter(map(value_of, column.known))
        if any(count > 1 for value, count in values.items() if value is not None):
            yield "types_differ", "holds numbers, which cannot tell levels like 1.1 and 1.10 apart"
    kept_markers = table.missing is not None or "typed_strings" in table.locale_hints
    if (gaps := table.cells[name].null_count) and not kept_markers:
        lost_levels = set(MISSING_WORDS).intersection(column.known)
        if lost_levels:
            level = min(lost_levels)
            yield "types_differ", f"is empty {_in_rows(gaps, table)}, perhaps for {quoted(level)}"


def _check_range(column: Number, table: Table, name: str) -> Iterator[Finding]:
    """Find numbers that suggest another unit or decimal mark than in training."""
    values = column.values(table, name)  # this refuses a word, with its row in the whole dataset
    if isinstance(table, JsonRows) and (count := table.ambiguous_points.get(name)):
        yield "decimal_mark", _in_rows(count, table)
    if column.range is None:
        return
    if isinstance(table, JsonRows) and name in table.percentages and abs(column.fill) > 1:
        yield "percentages", f"had the mean {column.fill:g}"
    below, above, tiny = column.limits()
    far = (values < below) | (values > above) | ((values > 0) & (values < tiny))
    if count := int(np.count_nonzero(far)):
        shown = [values[far.argmax()], *column.range]
        value, low, high = (iso_text(v) if column.type == "date" else f"{v:g}" for v in shown)
        yield "out_of_range", f"{_in_rows(count, table)}, such as {value} against {low} to {high}"

"""The `sort` of a list of jobs, and the cursors that page through it.

In the default order a cursor is a job's sequence number. In any other it also holds the sorted
value, so a page goes on from the right place even if that job has changed or gone.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode

from pydantic import TypeAdapter

from fityard.errors import BadInput, quoted, suggestion
from fityard.evaluation.metrics import BASELINE, HELD_OUT, METRICS, SPREAD
from fityard.store.jobs.catalog import SORTABLE, Answer, Catalog, Mark, Question

CURSOR = TypeAdapter(tuple[str, float | str | None, int])  # the order, and a mark
BAD_CURSOR = "invalid_field", "query.after: Give the `next` of a page with the same `sort`."


def sequence_in(after: str | None) -> int | None:
    """Return the number in a cursor of the default order."""
    if after is not None and not re.fullmatch("[0-9]{1,15}", after):
        raise BadInput(*BAD_CURSOR)
    return None if after is None else int(after)


def sorted_page(
    catalog: Catalog, question: Question, sort: str | None, after: str | None, limit: int | None
) -> tuple[Answer, str | None]:
    """Answer a question in the order `sort`. Return the next page's cursor too, if there is one."""
    if sort is None:
        sequence = sequence_in(after)
        start = None if sequence is None else (float(sequence), sequence)
        answer = catalog.answer(question, start, limit)
        return answer, None if answer.next is None else str(answer.next[1])
    sort = sort.strip()  # a `+` in a query is a space
    field = _field(catalog, sort.removeprefix("-").removeprefix("+").removeprefix("metrics."))
    question = question._replace(sort=field, descending=sort.startswith("-"))
    answer = catalog.answer(question, None if after is None else _mark(after, sort, field), limit)
    if answer.next is None:
        return answer, None
    return answer, urlsafe_b64encode(CURSOR.dump_json((sort, *answer.next))).decode().rstrip("=")


def _field(catalog: Catalog, name: str) -> str:
    bare = name.removeprefix(HELD_OUT).removeprefix(BASELINE).removesuffix(SPREAD)
    if name in SORTABLE or bare in METRICS or catalog.knows(name):
        return name
    hint = suggestion(name, [*SORTABLE, *(HELD_OUT + metric for metric in METRICS)])
    raise BadInput("invalid_field", f"query.sort: Jobs cannot be sorted by {quoted(name)}. {hint}")


def _mark(after: str, sort: str, field: str) -> Mark:
    try:
        order, value, sequence = CURSOR.validate_json(urlsafe_b64decode(after + "=="))
    except ValueError:
        raise BadInput(*BAD_CURSOR) from None
    fits = value is None or isinstance(value, str) == (field == "name")
    if order != sort or not fits or not 0 <= sequence < 2**53:
        raise BadInput(*BAD_CURSOR)
    return value, sequence

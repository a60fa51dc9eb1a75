"""Lists result rows across experiments, newest first or sorted by a figure."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, FiniteFloat
from sqlalchemy import ColumnElement, Connection, Row, Select, or_, select, true, tuple_

from biasvar.core.queries import ResultQuery
from biasvar.core.resources import ExperimentRow, Page
from biasvar.store.database import Database
from biasvar.store.experiment_queries import matching_numbers
from biasvar.store.paging import CursorError, Keyset, Number
from biasvar.store.result_queries import ROW_COLUMNS
from biasvar.store.tables import experiments, result_rows

# The sort, the figure's value, the experiment's number and the row's index.
Key = tuple[str | None, FiniteFloat | None, Number, Annotated[int, Field(ge=0, lt=2**31)]]

_KEYSET = Keyset(Key)
_FEW_EXPERIMENTS = 2_000

_number, _index = result_rows.c.experiment, result_rows.c.row_index
_RECORDS = select(
    *ROW_COLUMNS,
    _number.label("number"),
    select(experiments.c.id)
    .where(experiments.c.number == _number)
    .scalar_subquery()
    .label("experiment"),
)


def list_rows(database: Database, query: ResultQuery) -> Page[ExperimentRow]:
    start = _KEYSET.start(query.cursor)
    if start and start[0] != query.sort:
        raise CursorError.at("/cursor", "this cursor is for another `sort`")
    figure = query.sort and query.sort.removeprefix("-")

    def key(last: Row[Any]) -> Key:
        return query.sort, getattr(last, figure) if figure else None, last.number, last.index

    with database.read() as connection:
        found = _find(connection, query, start)
    records, cursor = _KEYSET.cut(found, query.limit, key)
    items = [ExperimentRow(**record._asdict()) for record in records]
    return Page[ExperimentRow](items=items, next_cursor=cursor)


def _find(connection: Connection, query: ResultQuery, start: Key | None) -> Sequence[Row[Any]]:
    """The rows with the figure in its order, and then those without it, newest first."""
    wanted = query.limit + 1
    rows = _RECORDS.where(_passes_filters(connection, matching_numbers(query)))
    found: list[Row[Any]] = []
    if query.sort:
        figure = result_rows.c[query.sort.removeprefix("-")]
        if start is None or start[1] is not None:
            ranked = _by_figure(rows, figure, query.sort.startswith("-"), start)
            found += connection.execute(ranked.limit(wanted))
            start = None
        rows = rows.where(figure.is_(None))
    if len(found) < wanted:
        found += connection.execute(_newest_first(rows, start).limit(wanted - len(found)))
    return found


def _by_figure(
    rows: Select[Any], figure: ColumnElement[float], descending: bool, start: Key | None
) -> Select[Any]:
    """Ties run the same way as the figure, so that one index serves both directions."""
    order = (figure, _number, _index)
    if start:
        beyond = operator.lt if descending else operator.gt
        rows = rows.where(beyond(tuple_(*order), start[1:]))
    rows = rows.where(figure.is_not(None))
    return rows.order_by(*(column.desc() if descending else column for column in order))


def _newest_first(rows: Select[Any], start: Key | None) -> Select[Any]:
    if start:
        _, _, number, index = start
        rows = rows.where(_number <= number, or_(_number < number, _index > index))
    return rows.order_by(_number.desc(), _index)


def _passes_filters(connection: Connection, numbers: Select[int]) -> ColumnElement[bool]:
    return _number.in_(numbers) if numbers.whereclause is not None else true()

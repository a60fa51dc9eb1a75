"""Lists result rows across experiments, newest first or sorted by a figure."""

import operator
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field, FiniteFloat
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    bindparam,
    literal_column,
    or_,
    select,
    true,
    tuple_,
)

from biasvar.core.queries import ResultQuery
from biasvar.core.resources import ExperimentRow, Page
from biasvar.store.database import Database
from biasvar.store.experiment_queries import matching_numbers
from biasvar.store.paging import CursorError, Keyset, Number
from biasvar.store.result_queries import ROW_COLUMNS
from biasvar.store.tables import experiments, result_rows

# The sort, the figure's value, the experiment's number and the row's index.
Key = tuple[str | None, FiniteFloat | None, Number, Annotated[int, Field(ge=0, lt=2**31)]]
Condition = ColumnElement[bool]

_KEYSET = Keyset[Key](Key)  # type: ignore[arg-type]
_FEW_EXPERIMENTS = 2_000

_number, _index = result_rows.c.experiment, result_rows.c.row_index
_RECORDS = select(
    *ROW_COLUMNS, _number.label("number"), experiments.c.id.label("experiment")
).join_from(result_rows, experiments)


class _Scope(NamedTuple):
    """The rows of the experiments that pass the filters."""

    condition: Condition
    newest: int
    is_narrow: bool


def list_rows(database: Database, query: ResultQuery) -> Page[ExperimentRow]:
    start = _KEYSET.start(query.cursor)
    if start and start[0] != query.sort:
        raise CursorError.at("/cursor", "this cursor is for another `sort`")
    figure = query.sort and query.sort.removeprefix("-")

    def key(last: Row[Any]) -> Key:
        values = last._mapping
        return query.sort, values[figure] if figure else None, values["number"], values["index"]

    with database.read() as connection:
        found = _find(connection, query, start)
    records, cursor = _KEYSET.cut(found, query.limit, key)
    items = [ExperimentRow(**record._asdict()) for record in records]
    return Page[ExperimentRow](items=items, next_cursor=cursor)


def _find(connection: Connection, query: ResultQuery, start: Key | None) -> Sequence[Row[Any]]:
    """The rows with the figure in its order, and then those without it, newest first."""
    found: list[Row[Any]] = []

    def fetch(conditions: Sequence[Condition], order: Sequence[ColumnElement[Any]]) -> None:
        # Only keys are sorted. The wide rows are read for the page alone.
        keys = select(_number, _index).where(*conditions).order_by(*order)
        page = keys.limit(query.limit + 1 - len(found)).correlate(None).subquery()
        on_page = (_number == page.c.experiment) & (_index == page.c.row_index)
        found.extend(connection.execute(_RECORDS.join(page, on_page).order_by(*order)))

    scope = _scope(connection, matching_numbers(query))
    passing = [scope.condition]
    if query.sort:
        figure: ColumnElement[float] = result_rows.c[query.sort.removeprefix("-")]
        if scope.is_narrow:
            figure += literal_column("0")  # which keeps the planner from walking its index
        descends = query.sort.startswith("-")
        if start is None or start[1] is not None:
            # Ties run the same way as the figure, so that one index serves both directions.
            key = (figure, _number, _index)
            beyond = operator.lt if descends else operator.gt
            after = [beyond(tuple_(*key), start[1:])] if start else []
            order = [column.desc() if descends else column for column in key]
            fetch([*passing, figure.is_not(None), *after], order)
            start = None
        passing.append(figure.is_(None))
    if len(found) <= query.limit:
        number, index = start[2:] if start else (scope.newest, -1)
        after = [_number <= number, or_(_number < number, _index > index)]
        fetch([*passing, *after], [_number.desc(), _index])
    return found


def _scope(connection: Connection, matching: Select[int]) -> _Scope:
    """Where few experiments match, it is quickest to sort all their rows. Where many do, it is
    quickest to walk the rows in order and test each. Planners misjudge which, so this looks."""
    number = matching.selected_columns[0]
    newest_first = matching.order_by(number.desc())
    if matching.whereclause is None:
        return _Scope(true(), connection.scalar(newest_first.limit(1)) or 0, is_narrow=False)
    numbers = connection.scalars(newest_first.limit(_FEW_EXPERIMENTS + 1)).all()
    if len(numbers) > _FEW_EXPERIMENTS:
        matches = matching.where(number == _number).correlate(result_rows).exists()
        return _Scope(matches, numbers[0], is_narrow=False)
    is_listed = _number.in_(bindparam("numbers", numbers, literal_execute=True))
    return _Scope(is_listed, max(numbers, default=0), is_narrow=True)

"""Reads and lists experiments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, select

from biasvar.core.errors import NotFoundError
from biasvar.core.queries import ExperimentQuery
from biasvar.core.resources import FINAL, ExperimentInfo, Page, Progress
from biasvar.core.spec import Spec
from biasvar.store.activity import live_progress
from biasvar.store.database import Database
from biasvar.store.paging import Keyset, Number
from biasvar.store.tables import experiment_datasets, experiments, tags

_NEWEST_FIRST = Keyset(tuple[Number])
_tags_as = cache(tags.alias)  # making an alias costs more than the query

_RECORDS = select(*(column for column in experiments.c if column.name != "submitted_spec"))
_BY_ID = _RECORDS.where(experiments.c.id == bindparam("id"))
_TAGS = select(tags).where(tags.c.experiment.in_(bindparam("numbers"))).order_by(tags.c.key)


def get_experiment(database: Database, experiment_id: str) -> ExperimentInfo:
    with database.read() as connection:
        return _describe(connection, [find_experiment(connection, experiment_id)])[0]


def list_experiments(database: Database, query: ExperimentQuery) -> Page[ExperimentInfo]:
    """The experiments that pass the filters, newest first."""
    numbers = matching_numbers(query)
    number = numbers.selected_columns[0]
    if start := _NEWEST_FIRST.start(query.cursor):
        numbers = numbers.where(number < start[0])
    numbers = numbers.order_by(number.desc()).limit(query.limit + 1).correlate(None)
    statement = _RECORDS.where(experiments.c.number.in_(numbers))
    with database.read() as connection:
        found = connection.execute(statement.order_by(experiments.c.number.desc())).all()
        records, cursor = _NEWEST_FIRST.cut(found, query.limit, lambda last: (last.number,))
        return Page[ExperimentInfo](items=_describe(connection, records), next_cursor=cursor)


def find_experiment(connection: Connection, experiment_id: str, *, lock: bool = False) -> Row[Any]:
    statement = _BY_ID.with_for_update(key_share=True) if lock else _BY_ID
    record = connection.execute(statement, {"id": experiment_id}).first()
    if record is None:
        raise NotFoundError(f"there is no experiment {experiment_id[:100]!r}")
    return record


def matching_numbers(query: ExperimentQuery) -> Select[int]:
    """The numbers of the experiments that pass the filters of `query`.

    The column comes from the table whose filter is likely to be narrowest. Ordering by it then
    walks that table's index and stops early, also on SQLite, which keeps no statistics.
    """
    conditions = list(_own_conditions(query))
    sources: list[ColumnElement[int]] = []
    if query.dataset:
        conditions.append(experiment_datasets.c.dataset == query.dataset)
        sources.append(experiment_datasets.c.experiment)
    for position, text in enumerate(sorted(query.tag, key=lambda text: ":" not in text)):
        key, has_value, value = text.partition(":")
        tag = _tags_as(f"tag_{position}")
        conditions.append(tag.c.key == key)
        if has_value:
            conditions.append(tag.c.value == value)
        sources.append(tag.c.experiment)
    first, *others = (*sources, experiments.c.number)
    return select(first).where(*conditions, *(other == first for other in others))


def _own_conditions(query: ExperimentQuery) -> Iterator[ColumnElement[bool]]:
    if query.status:
        yield experiments.c.status == query.status
    if query.estimator:
        yield experiments.c.estimator == query.estimator
    if query.name:
        yield experiments.c.folded_name.contains(query.name.casefold(), autoescape=True)
    if query.created_after:
        yield experiments.c.created_at >= query.created_after
    if query.created_before:
        yield experiments.c.created_at < query.created_before


def _describe(connection: Connection, records: Sequence[Row[Any]]) -> list[ExperimentInfo]:
    tags_of: dict[int, dict[str, str]] = defaultdict(dict)
    for tag in connection.execute(_TAGS, {"numbers": [record.number for record in records]}):
        tags_of[tag.experiment][tag.key] = tag.value
    unfinished = [record.number for record in records if record.status not in FINAL]
    progress_of = live_progress(connection, unfinished) if unfinished else {}

    def describe(record: Row[Any]) -> ExperimentInfo:
        live = progress_of.get(record.number)
        return ExperimentInfo(
            id=record.id,
            name=record.name,
            tags=tags_of[record.number],
            note=record.note,
            status=record.status,
            progress=Progress(done=live.done if live else record.units_done, total=record.units),
            eta_seconds=live.eta_seconds if live else None,
            waiting_for=live.waiting_for if live else None,
            spec=Spec.model_validate(record.spec),
            failure=record.failure,
            created_at=record.created_at,
            finished_at=record.finished_at,
        )

    return [describe(record) for record in records]

"""Reads and lists what is known about datasets."""

from sqlalchemy import select, tuple_

from biasvar.core.queries import Moment, PageQuery
from biasvar.core.reading import describe
from biasvar.core.resources import DatasetInfo, Page
from biasvar.core.spec import Text
from biasvar.store.database import Database
from biasvar.store.datasets import load_table
from biasvar.store.paging import Keyset
from biasvar.store.tables import datasets

_NEWEST_FIRST = Keyset(tuple[Moment, Text])


def get_dataset(database: Database, dataset_id: str) -> DatasetInfo:
    """An uploaded dataset, or one of the examples' bundled tables."""
    with database.read() as connection:
        info = connection.scalar(select(datasets.c.info).where(datasets.c.id == dataset_id))
    if info is None:
        return describe(load_table(database, dataset_id)).model_copy(update={"id": dataset_id})
    return DatasetInfo.model_validate(info)


def list_datasets(database: Database, query: PageQuery) -> Page[DatasetInfo]:
    """The uploaded datasets, newest first."""
    order = (datasets.c.created_at, datasets.c.id)
    statement = select(*order, datasets.c.info).order_by(*(column.desc() for column in order))
    if start := _NEWEST_FIRST.start(query.cursor):
        statement = statement.where(tuple_(*order) < start)
    with database.read() as connection:
        found = connection.execute(statement.limit(query.limit + 1)).all()
    records, cursor = _NEWEST_FIRST.cut(found, query.limit, lambda last: (last.created_at, last.id))
    return Page[DatasetInfo](items=[record.info for record in records], next_cursor=cursor)

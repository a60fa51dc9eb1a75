import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete

from biasvar.core.queries import ResultQuery
from biasvar.store import row_listing
from biasvar.store.paging import CursorError
from biasvar.store.row_listing import list_rows
from biasvar.store.tables import experiments
from tests.store.stored import every_page, store_experiment

# Few values, so that ties and nulls fall on the edges of pages.
FIGURES = st.sampled_from([None, -1.5, 0.0, 0.1 + 0.2, 0.3, 1e300])


def test_pages_give_every_row_once_in_order_despite_ties_and_nulls(database, monkeypatch):
    monkeypatch.setattr(row_listing, "_FEW_EXPERIMENTS", 2)  # so that both plans are met

    @settings(max_examples=60)
    @given(
        st.lists(st.lists(FIGURES, max_size=4), max_size=4),
        st.sampled_from([None, "error", "-error", "df", "-df"]),
        st.integers(1, 4),
        st.sampled_from([{}, {"estimator": "ridge"}]),
    )
    def check(stored, sort, limit, filters):
        with database.write(durable=False) as connection:
            connection.execute(delete(experiments))
        for number, errors in enumerate(stored):
            store_experiment(database, str(number), errors)
        rows = [(e, n, i) for n, errors in enumerate(stored) for i, e in enumerate(errors)]
        ranked = [row for row in rows if sort and row[0] is not None]
        expected = sorted(ranked, reverse=bool(sort) and sort.startswith("-"))
        expected += sorted(set(rows) - set(ranked), key=lambda row: (-row[1], row[2]))
        found = every_page(list_rows, database, ResultQuery(sort=sort, limit=limit, **filters))
        assert [(row.error, int(row.experiment), row.index) for row in found] == expected

    check()


def test_a_cursor_belongs_to_its_sort(sqlite_database):
    store_experiment(sqlite_database, "a", [1.0, 2.0])
    cursor = list_rows(sqlite_database, ResultQuery(sort="error", limit=1)).next_cursor
    with pytest.raises(CursorError, match="another `sort`"):
        list_rows(sqlite_database, ResultQuery(sort="-error", cursor=cursor))

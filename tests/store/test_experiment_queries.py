from datetime import timedelta

import pytest

from biasvar.core.queries import ExperimentQuery, ResultQuery
from biasvar.store import row_listing
from biasvar.store.experiment_queries import list_experiments
from biasvar.store.row_listing import list_rows
from tests.store.stored import NEW_YEAR, every_page, store_experiment

STORED = {
    "a": {"name": "Größe 100%", "tags": {"team": "x", "url": "a:b"}, "dataset": "d1"},
    "b": {"name": "size_1000", "tags": {"team": "y"}, "status": "failed", "dataset": "d2"},
    "c": {"name": "ΣΊΓΜΑ size", "tags": {"team": "x", "empty": ""}, "estimator": "lasso"},
    "d": {},
}
FILTERS = [
    ({}, "dcba"),
    ({"status": "failed"}, "b"),
    ({"estimator": "ridge"}, "dba"),
    ({"dataset": "d1"}, "a"),
    ({"tag": ["team:x"]}, "ca"),
    ({"tag": ["team"]}, "cba"),
    ({"tag": ["team:x", "url:a:b"]}, "a"),
    ({"tag": ["team:x", "team:y"]}, ""),
    ({"tag": ["empty:"]}, "c"),
    ({"tag": ["team:"]}, ""),
    ({"name": "SIZE"}, "cb"),
    ({"name": "GRÖSSE"}, "a"),
    ({"name": "σίγμα"}, "c"),
    ({"name": "100%"}, "a"),
    ({"name": "e_1"}, "b"),
    ({"created_after": "2030-01-03"}, "dc"),
    ({"created_before": "2030-01-03"}, "ba"),
    ({"created_after": "2030-01-02T09:00:00+09:00", "created_before": "2030-01-02T00:00:01"}, "b"),
    ({"tag": ["team:x"], "estimator": "ridge", "dataset": "d1", "status": "succeeded"}, "a"),
]


@pytest.mark.parametrize("few", [0, 10], ids=["walking rows", "sorting rows"])
def test_each_filter_keeps_the_experiments_and_rows_that_match_it(database, monkeypatch, few):
    monkeypatch.setattr(row_listing, "_FEW_EXPERIMENTS", few)
    for day, (name, values) in enumerate(STORED.items()):
        store_experiment(database, name, [-day], created_at=NEW_YEAR + timedelta(day), **values)
    for filters, expected in FILTERS:
        found = every_page(list_experiments, database, ExperimentQuery(limit=1, **filters))
        assert "".join(experiment.id for experiment in found) == expected, filters
        for sort in (None, "error"):
            rows = every_page(list_rows, database, ResultQuery(limit=1, sort=sort, **filters))
            assert "".join(row.experiment for row in rows) == expected, (filters, sort)


def test_a_new_experiment_does_not_shift_the_next_page(database):
    for name in "abcd":
        store_experiment(database, name)
    first = list_experiments(database, ExperimentQuery(limit=2))
    store_experiment(database, "e")
    second = list_experiments(database, ExperimentQuery(limit=2, cursor=first.next_cursor))
    assert [experiment.id for experiment in first.items + second.items] == list("dcba")
    assert second.next_cursor is None

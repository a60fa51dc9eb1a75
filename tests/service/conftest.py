import pytest

from tests.service.calls import app_on


@pytest.fixture
def api(database):
    """A client of the application, on each database."""
    return app_on(database).test_client()


@pytest.fixture
def sqlite_api(sqlite_database):
    """The same, for behaviour in which the database plays no part."""
    return app_on(sqlite_database).test_client()

from pathlib import Path

import pytest

from biasvar.settings import SettingError, Settings


def test_settings_come_from_the_environment_unless_an_option_is_given(monkeypatch):
    monkeypatch.setenv("BIASVAR_DATA_DIR", "from-the-environment")
    monkeypatch.setenv("BIASVAR_LEASE_SECONDS", "2.5")
    monkeypatch.setenv("BIASVAR_MAX_GRID_POINTS", "7")
    settings = Settings.from_environment(data_dir=None)
    assert settings.data_dir == Path("from-the-environment")
    assert (settings.lease_seconds, settings.limits.grid_points) == (2.5, 7)
    assert Settings.from_environment(data_dir=Path("given")).data_dir == Path("given")


def test_an_empty_variable_is_not_set(monkeypatch):
    monkeypatch.setenv("BIASVAR_BROKER_URL", "")
    assert Settings.from_environment().broker_url is None


@pytest.mark.parametrize(
    ("name", "value"), [("BIASVAR_LEASE_SECONDS", "0"), ("BIASVAR_LOG_LEVEL", "loud")]
)
def test_a_wrong_value_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(SettingError, match=name):
        Settings.from_environment()


def test_printing_settings_shows_no_url():
    assert "secret" not in repr(Settings(database_url="x://:secret@h", broker_url="x://:secret@h"))


def test_every_setting_is_documented():
    page = (Path(__file__).parents[1] / "docs/operations.md").read_text()
    names = set(Settings.model_fields) - {"limits"}
    assert {name for name in names if f"`BIASVAR_{name.upper()}`" not in page} == set()

import itertools
from types import SimpleNamespace

import pytest

import biasvar
from biasvar.client import local, survey
from biasvar.client.survey import Surveyor
from biasvar.core.reading import table_from_frame
from tests.client.samples import houses

TABLE = table_from_frame(houses(60))
SPEC = {"data": {"kind": "dataset", "id": "houses", "target": "price"}, "cv": {"folds": 2}}
FAMILIES = {"ridge", "lasso", "tree", "gradient_boosting", "random_forest", "knn"}


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    """A clock that stands still, so that only the plans' estimates decide."""
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    for module in (local, survey):
        monkeypatch.setattr(module, "time", clock)


def surveyed(budget, **changes):
    return Surveyor(SPEC | changes, lambda _: TABLE, 1, budget).run()


def test_every_family_runs_on_the_same_folds():
    found = surveyed(1000, replications=4)
    assert found.results.keys() == {item.experiment for item in found.items} == FAMILIES
    assert len({results.provenance.folds_hash for results in found.results.values()}) == 1
    assert found.best in ("ridge", "lasso")


def test_a_tight_budget_cuts_replications_and_says_so():
    found = surveyed(0.5)
    cut = [name for name, results in found.results.items() if results.replications < 50]
    assert cut
    assert all(any(f"{name} ran with" in note for note in found.notes) for name in cut)
    assert all(item.paired for item in found.items)


def test_with_no_time_one_family_still_runs_and_the_others_are_named():
    found = surveyed(1e-6)
    assert list(found.results) == ["ridge"]
    left_out = {note.split()[0] for note in found.notes if "is left out: it would take" in note}
    assert left_out == FAMILIES - {"ridge"}


def test_a_slow_machine_gets_cheaper_plans_for_the_same_time_left(monkeypatch):
    def replications(first_family_takes):
        now = [0.0]

        def compute(*arguments, **options):
            now[0] = first_family_takes
            return local.compute(*arguments, **options)

        monkeypatch.setattr(survey, "time", SimpleNamespace(monotonic=lambda: now[0]))
        monkeypatch.setattr(survey, "compute", compute)
        found = surveyed(first_family_takes + 100)
        return sum(results.replications for results in found.results.values())

    assert replications(1e5) < replications(0) == 50 * len(FAMILIES)


def test_a_family_that_overruns_the_budget_is_stopped(monkeypatch):
    monkeypatch.setattr(local, "time", SimpleNamespace(monotonic=lambda: 2000.0))
    found = surveyed(1000, replications=4)
    assert list(found.results) == ["ridge"]
    assert "lasso is left out: it ran out of time; raise --budget." in found.notes


def test_ctrl_c_keeps_the_families_that_were_finished(monkeypatch):
    calls = itertools.count()

    def compute(*arguments, **options):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return local.compute(*arguments, **options)

    monkeypatch.setattr(survey, "compute", compute)
    found = surveyed(1000, replications=4)
    assert (list(found.results), found.partial) == (["ridge", "lasso"], True)


def test_a_mistake_in_the_spec_is_raised_and_not_blamed_on_a_family():
    with pytest.raises(biasvar.SpecError, match="did you mean 'price'"):
        surveyed(1000, data=SPEC["data"] | {"target": "prize"})

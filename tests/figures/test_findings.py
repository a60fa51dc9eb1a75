import pytest

from biasvar.core.results import Choice, Diagnosis, Selection
from biasvar.figures.findings import findings
from tests.figures.documents import results_over

DEGREES = {"degree": list(range(8))}


def test_the_chosen_setting_is_named_with_the_share_of_each_term():
    found = findings(results_over(DEGREES, diagnosis=Diagnosis(baseline_error=9)))
    assert found.headline == "Choose degree = 3"
    assert found.sentences == ["Its expected error is 4, against 9 for predicting a constant."]
    assert [part.share for part in found.parts] == pytest.approx([0.25, 0.375, 0.375])


def test_a_simpler_setting_and_the_grids_edge_are_pointed_out():
    low, simple = (Choice(index=index, params={"degree": index}) for index in (7, 2))
    selection = Selection(by="error", min=low, one_se=simple, at_grid_edge=True)
    _, simpler, edge = findings(results_over(DEGREES, selection=selection)).sentences
    assert "degree = 2" in simpler
    assert "edge of the grid" in edge


@pytest.mark.parametrize("grid", [{}, {"degree": [2]}, {"n_train": [10, 20]}])
def test_nothing_is_chosen_where_there_was_no_choice(grid):
    assert not findings(results_over(grid)).headline.startswith("Choose")

import pytest

from biasvar.core.results import Comparison, ComparisonItem
from biasvar.figures import comparison_report
from biasvar.figures.findings import comparison_findings
from biasvar.figures.ranking import comparison_charts, display_names
from tests.figures.documents import details_of, results_over, u_curve

RESULTS = {
    "low": results_over({"degree": [0, 1, 2, 3]}),
    "high": results_over({"degree": [0, 1]}),
    "named": results_over({"degree": [0]}, spec={"name": "Mine"}),
}


def item(experiment, index, difference, reach, distinguishable):
    return ComparisonItem(
        index=index,
        params={"degree": index},
        **u_curve(index),
        experiment=experiment,
        estimator="polynomial",
        difference=difference,
        difference_se=reach / 2,
        difference_low=difference - reach,
        difference_high=difference + reach,
        paired=True,
        distinguishable=distinguishable,
        bias_difference=None,
        variance_difference=None,
    )


COMPARISON = Comparison(
    by="error",
    best="low",
    items=[
        item("low", 3, 0, 0, None),
        item("high", 1, 0.75, 1, False),
        item("named", 0, 3, 2, True),
    ],
    notes=[],
)


def test_experiments_that_would_share_a_name_are_told_apart_by_rank():
    names = display_names(COMPARISON, RESULTS)
    assert list(names.values()) == ["#1 polynomial", "#2 polynomial", "Mine"]


def test_the_findings_name_those_that_cannot_be_told_from_the_best():
    found = comparison_findings(COMPARISON, display_names(COMPARISON, RESULTS))
    assert found.sentences[-1].endswith("cannot be told from “#2 polynomial”.")


def test_each_difference_is_drawn_with_its_interval():
    (trace,) = comparison_charts(COMPARISON, RESULTS)[0].data
    assert trace["x"] == [0, 0.75, 3]
    assert trace["error_x"]["array"] == trace["error_x"]["arrayminus"] == pytest.approx([0, 1, 2])


def test_the_experiments_curves_share_one_scale():
    tall = results_over({"degree": [0, 1]}, lambda i: {k: 2 * v for k, v in u_curve(i).items()})
    charts = comparison_charts(COMPARISON, RESULTS | {"high": tall})[2:]
    (top,) = {chart.layout["yaxis"]["range"][1] for chart in charts}
    assert top > tall.rows[0].error


def test_a_comparisons_report_ends_with_the_best_experiment_in_full():
    experiments = {key: (results, details_of(results)) for key, results in RESULTS.items()}
    page = comparison_report(COMPARISON, experiments)
    assert page.index('data-chart="differences"') < page.index("Choose degree = 3")

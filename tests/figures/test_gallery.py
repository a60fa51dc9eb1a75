import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasvar.core.results import Choice, Diagnosis, Selection
from biasvar.figures import plot
from biasvar.figures.gallery import MOST_DETAILS, Gallery
from biasvar.figures.markup import results_section
from tests.figures.documents import details_of, results_over, u_curve

DEGREES = {"degree": list(range(8))}


def charts_of(results, focus=None, **detail):
    gallery = Gallery.of(results, details_of(results, **detail), focus)
    return {chart.name: chart for chart in gallery.charts()}


def traces(chart, name):
    return [trace for trace in chart.data if trace.get("name") == name]


def curve(chart, name):
    (trace,) = (trace for trace in traces(chart, name) if "fill" not in trace)
    return trace


def edges(area):
    """The lower and the upper edge of an area that is one polygon."""
    *outline, end = area["y"]
    assert end is None
    return outline[: len(outline) // 2 - 1 : -1], outline[: len(outline) // 2]


def real_data(index):
    return u_curve(index) | {"noise": None, "bias2": None, "cv_error": u_curve(index)["error"]}


def test_each_term_is_drawn_in_the_order_of_its_axis_whatever_the_grids():
    chart = charts_of(results_over({"degree": [2, 0, 1]}))["terms"]
    assert curve(chart, "Bias²")["x"] == [0, 1, 2]
    assert curve(chart, "Bias²")["y"] == [3, 2, 6]


def test_a_band_spans_two_standard_errors_except_on_a_heavy_tailed_row():
    results = results_over(
        {"degree": [0, 1, 2]}, lambda i: u_curve(i) | {"bias2_se": 0.25, "heavy_tailed": i == 2}
    )
    chart = charts_of(results)["terms"]
    assert edges(traces(chart, "Bias²")[0]) == ([5.5, 2.5], [6.5, 3.5])
    assert curve(chart, "Heavy-tailed")["x"] == [2]


@pytest.mark.parametrize("method", ["exact", "simulate"])
def test_terms_without_standard_errors_are_called_exact_only_under_that_method(method):
    caption = charts_of(results_over(DEGREES, method=method))["terms"].caption
    assert ("exact" in caption) == (method == "exact")


def test_both_choices_are_marked_on_the_cross_validated_error():
    low, simple = (Choice(index=index, params={"degree": index}) for index in (3, 2))
    results = results_over(
        DEGREES,
        lambda i: real_data(i) | {"cv_se": 0.2},
        selection=Selection(by="cv_error", min=low, one_se=simple),
    )
    chart = charts_of(results)["selection"]
    assert (curve(chart, "Minimum")["x"], curve(chart, "Minimum")["y"]) == ([3], [4])
    assert curve(chart, "One-SE choice")["x"] == [2]
    assert curve(chart, "Minimum + 1 SE")["y"] == [4.2, 4.2]


def test_the_top_of_the_stack_is_the_total():
    results = results_over(DEGREES)
    (variance,) = traces(charts_of(results)["stack"], "Variance")
    assert edges(variance)[1] == pytest.approx([row.error for row in results.rows])


def test_zero_one_loss_stacks_the_variance_effect_and_hangs_it_below_zero():
    def figures(index):
        effect = (0.1, -0.05)[index]
        known = {"noise": 0.1, "bias2": 0.2, "variance": 0.4}
        return known | {"variance_effect": effect, "error": 0.3 + effect}

    charts = charts_of(results_over({"k": [1, 2]}, figures, loss="zero_one"))
    above, below = traces(charts["stack"], "Variance effect")
    assert edges(above)[1] == pytest.approx([0.4, 0.3])
    assert edges(below)[1] == pytest.approx([0, -0.05])
    assert charts["stack"].layout["yaxis"]["range"][0] < -0.05
    assert not traces(charts["stack"], "Variance")
    assert not traces(charts["terms"], "Variance")


def test_real_data_has_one_band_for_bias_and_noise_with_the_noise_range_marked():
    diagnosis = Diagnosis(noise_low=0.5, noise_high=1.5)
    chart = charts_of(results_over(DEGREES, real_data, diagnosis=diagnosis))["stack"]
    assert traces(chart, "Bias² + noise")
    assert not traces(chart, "Bias²")
    assert edges(*traces(chart, "Range of the noise")) == ([0.5, 0.5], [1.5, 1.5])


def test_the_method_cv_has_no_terms_and_no_stack():
    results = results_over(
        DEGREES, lambda i: {"cv_error": 1.0 + i, "train_error": 0.5}, method="cv"
    )
    charts = charts_of(results)
    assert list(charts) == ["terms", "selection"]
    assert curve(charts["terms"], "Training error")["y"] == [0.5] * 8


def test_a_huge_row_is_flagged_and_does_not_flatten_the_others():
    results = results_over(
        DEGREES, lambda i: u_curve(i) | ({"error": 1e12, "variance_effect": 1e12} if i == 7 else {})
    )
    chart = charts_of(results)["terms"]
    assert 7.375 < chart.layout["yaxis"]["range"][1] < 50
    assert curve(chart, "Off the scale")["x"] == [7]
    assert chart.y_axes["log"]["range"][1] > 12


def test_a_peak_in_the_middle_of_a_sweep_is_shown_on_a_log_scale():
    peak = {"error": 1e4, "variance_effect": 1e4}
    chart = charts_of(results_over(DEGREES, lambda i: u_curve(i) | (peak if i == 5 else {})))[
        "terms"
    ]
    assert chart.layout["yaxis"]["type"] == "log"
    assert chart.layout["yaxis"]["range"][1] > 4


def test_a_row_that_bias_dominates_is_never_off_the_scale():
    underfit = {"error": 500.0, "bias2": 498.0, "bias2_plus_noise": 499.0}
    results = results_over(DEGREES, lambda i: u_curve(i) | (underfit if i == 0 else {}))
    assert charts_of(results)["terms"].layout["yaxis"]["range"][1] > 500


def test_the_bias_of_a_wild_row_is_left_out_and_does_not_stretch_the_axes():
    wild = {"error": 1e9, "variance": 1.1e9, "bias2": -1e8, "heavy_tailed": True}
    charts = charts_of(results_over(DEGREES, lambda i: u_curve(i) | (wild if i == 7 else {})))
    assert curve(charts["terms"], "Bias²")["y"][7] is None
    assert charts["stack"].layout["yaxis"]["range"][0] > -1


def test_a_failed_row_is_a_marked_gap():
    results = results_over(DEGREES, lambda i: {"failure": "singular"} if i == 5 else u_curve(i))
    chart = charts_of(results, curves=True, features=["a"])["terms"]
    assert curve(chart, "Total error")["y"][5] is None
    assert curve(chart, "Failed")["x"] == [5]


def test_zero_stands_left_of_the_other_values_on_a_log_axis():
    grid = {"alpha": [0, *(10.0**power for power in range(-9, 4))]}
    chart = charts_of(results_over(grid, scale="log"))["terms"]
    zero, least = curve(chart, "Total error")["x"][:2]
    ticks = chart.layout["xaxis"]
    assert ticks["type"] == "log"
    assert 0 < zero < least == 1e-9
    assert (ticks["tickvals"][0], ticks["ticktext"][0]) == (zero, "0")


def test_no_limit_comes_after_every_depth():
    chart = charts_of(results_over({"max_depth": [None, 8, 2]}))["terms"]
    assert chart.layout["xaxis"]["ticktext"] == ["2", "8", "null"]


def test_categories_are_not_joined_by_lines():
    charts = charts_of(results_over({"kernel": ["rbf", "linear", "poly"]}, scale="category"))
    assert curve(charts["terms"], "Total error")["mode"] == "markers"
    assert curve(charts["stack"], "Variance")["type"] == "bar"


def test_a_heat_map_puts_each_row_in_its_cell_and_stars_the_best():
    results = results_over({"b": [20, 10], "a": [1, 2, 3]})
    errors = [row.error for row in results.rows]
    chart = charts_of(results)["heat_map"]
    assert chart.data[0]["z"] == [errors[3:], errors[:3]]
    assert (curve(chart, "Chosen")["x"], curve(chart, "Chosen")["y"]) == ([0], [0])


def test_sweeps_pass_through_the_row_in_focus():
    results = results_over({"a": [0, 1, 2], "b": [0, 1], "c": [0, 1]})
    errors = [row.error for row in results.rows]
    charts = charts_of(results, focus=results.rows[6])
    assert curve(charts["terms"], "Total error")["y"] == errors[2::4]
    assert curve(charts["terms_c"], "Total error")["y"] == errors[6:8]
    assert charts["heat_map"].caption.startswith("At c = 0.")


def test_n_train_gives_a_learning_curve_for_each_setting():
    charts = charts_of(results_over({"degree": [1, 5], "n_train": [10, 20, 40]}))
    assert charts["terms_n_train"].title == "Learning curve"
    assert [line["name"] for line in charts["learning_curves"].data] == ["degree = 1", "degree = 5"]


def test_an_ensembles_floor_is_correlation_times_member_variance():
    members = {"member_variance": 2.0, "member_correlation": 0.25}
    results = results_over({"n_estimators": [1, 4, 16]}, lambda i: u_curve(i) | members)
    assert curve(charts_of(results)["ensemble"], "Floor ρv = 0.5")["y"] == [0.5, 0.5]


def test_coefficients_have_paths_and_selection_frequencies():
    charts = charts_of(results_over({"alpha": [1, 2]}), features=["age", "bmi"])
    assert curve(charts["coefficients"], "bmi")["y"] == [2, 1]
    assert charts["selected"].data[0]["z"] == [[1, 0.5], [1, 0.5]]


def test_variance_is_drawn_against_the_norm_where_both_are_positive():
    results = results_over({"alpha": [1, 2, 3, 4]}, lambda i: u_curve(i) | {"coef_norm2": 2.0 * i})
    (trace,) = charts_of(results)["norm"].data
    assert (trace["x"], trace["y"]) == ([2, 4, 6], [0.75, 1.125, 1.5])


def test_a_grid_of_a_thousand_points_reads_few_details():
    results = results_over({"degree": list(range(1000))})
    detail, read = details_of(results, curves=True, features=["a"]), []
    figures = plot(results, lambda index: read.append(index) or detail(index))
    assert len(read) <= MOST_DETAILS
    assert {0, 3, 999} <= set(read)
    slider = figures["fits"].layout.sliders[0]
    assert slider.steps[slider.active].label == "3"


VALUES = st.one_of(
    st.lists(st.integers(0, 9), min_size=1, max_size=4, unique=True),
    st.lists(st.floats(0, 1e9), min_size=1, max_size=4, unique=True),
    st.lists(
        st.sampled_from([None, 1, 1.0, -2, True, "sqrt", "", [4], [4, 4], {"0": 2}]),
        min_size=1,
        max_size=4,
        unique_by=json.dumps,
    ),
)
ROWS = st.sampled_from(
    [
        u_curve,
        real_data,
        lambda i: {},
        lambda i: {"cv_error": 0.0, "cv_se": 0.0},
        lambda i: dict.fromkeys(u_curve(i), 0.0),
        lambda i: u_curve(i) | {"bias2": -1e-4, "bias2_se": 1e-3, "coef_norm2": 1.0 + i},
        lambda i: u_curve(i) | {"error": 1e90 ** (i % 3), "heavy_tailed": True},
    ]
)


@given(
    grid=st.dictionaries(st.sampled_from(["a", "n_train", "n_estimators"]), VALUES),
    figures=ROWS,
    failed=st.sets(st.integers(0, 5)),
    scale=st.sampled_from(["linear", "log", "category"]),
    loss=st.sampled_from(["squared", "zero_one"]),
)
def test_any_shape_of_result_gives_figures_that_plotly_accepts(grid, figures, failed, scale, loss):
    results = results_over(
        grid, lambda i: {"failure": "no fit"} if i in failed else figures(i), scale=scale, loss=loss
    )
    detail = details_of(results, curves=True, features=["a", "b"])
    drawn = plot(results, detail)
    assert ("terms" in drawn) == (results.selection.min is not None)
    assert results_section(results, detail).count("<figure") == len(drawn)

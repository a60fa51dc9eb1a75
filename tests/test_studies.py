"""Each example makes a claim, in its note and in docs/studies.md."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from biasvar.core.examples import example_specs, example_table
from biasvar.core.limits import Limits
from biasvar.core.merge import merge
from biasvar.core.plan import make_plan
from tests.running import detail_of, figures, partials_of

ROOT = Path(__file__).parent.parent


@cache
def outcome(name):
    plan = make_plan(example_specs()[name], example_table, Limits())
    return merge(plan, partials_of(plan))


def curve(name, figure):
    return figures(outcome(name).results, figure)


def axis(name, parameter):
    return np.array([row.params[parameter] for row in outcome(name).results.rows])


def best(name):
    results = outcome(name).results
    return results.rows[results.selection.min.index]


def rises(values):
    return bool(np.all(np.diff(values) > -1e-12))


def test_every_example_ships_in_the_package_and_is_in_the_docs():
    names = {path.stem for path in (ROOT / "examples").glob("*.json")}
    page = (ROOT / "docs" / "studies.md").read_text()
    assert set(example_specs()) == names
    assert [name for name in names if f"`{name}`" not in page] == []


def test_the_error_of_a_polynomial_is_a_u_between_bias_and_variance():
    name = "polynomial-degree"
    assert rises(-curve(name, "bias2"))
    assert rises(curve(name, "variance"))
    assert best(name).params == {"degree": 3}


def test_variance_counts_parameters():
    assert_allclose(curve("polynomial-variance", "variance"), 0.09 * np.arange(1, 11) / 15)


def test_at_one_point_a_constant_misses_the_whole_peak():
    (point,) = detail_of(outcome("polynomial-at-a-point"), 0).points
    assert (point.x, point.noise, point.bias2, point.variance) == pytest.approx(
        (0.5, 0.09, 1, 0.006)
    )


def test_a_line_has_bias_a_high_degree_variance_and_a_network_less_of_either():
    line, polynomial, network = (
        best(f"three-models-{m}") for m in ("line", "polynomial", "network")
    )
    assert line.bias2 > 10 * line.variance
    assert polynomial.variance > 10 * polynomial.bias2
    assert network.bias2 < line.bias2 / 10
    assert network.variance < polynomial.variance / 10


def test_the_best_flexibility_of_a_spline_grows_with_the_truths():
    chosen = [best(f"spline-{truth}").params["df"] for truth in ("linear", "curved", "wiggly")]
    assert chosen == [3, 6, 15]


def test_training_error_falls_and_is_optimistic_by_twice_the_noise_per_degree_of_freedom():
    training = curve("optimism", "train_error")
    assert rises(-training)
    assert_allclose(curve("optimism", "error") - training, 2 * 0.09 * axis("optimism", "df") / 15)


def test_ridge_trades_variance_for_bias_as_its_coefficients_shrink():
    name = "penalty-ridge"
    assert rises(curve(name, "bias2"))
    assert rises(-curve(name, "variance"))
    assert rises(-curve(name, "coef_norm2"))
    assert best(name).error < 0.85 * curve(name, "error")[0]


def test_the_lasso_finds_a_sparse_truth_and_the_elastic_net_lies_between():
    lasso, net, ridge = (best(f"penalty-{name}") for name in ("lasso", "elastic-net", "ridge"))
    assert lasso.error < net.error < ridge.error
    assert net.params["l1_ratio"] == 0.9
    coefficients = detail_of(outcome("penalty-lasso"), lasso.index).coefficients
    assert [c.feature for c in coefficients if c.selected > 0.95] == ["x1", "x2", "x3"]
    assert max(c.selected for c in coefficients[3:]) < 0.45


def test_neighbours_have_the_variance_of_their_average():
    name = "nearest-neighbours"
    assert_allclose(curve(name, "variance"), 0.25 / axis(name, "n_neighbors"))


def test_averaging_trees_leaves_a_floor_that_a_forest_lowers():
    floors = []
    for name in ("ensemble-bagging", "ensemble-forest"):
        v, rho = best(name).member_variance, best(name).member_correlation
        predicted = rho * v + (1 - rho) * v / axis(name, "n_estimators")
        assert_allclose(curve(name, "variance"), predicted, rtol=0.05)
        floors.append(rho * v)
    assert best("ensemble-tree").variance > 5 * floors[0] > 7.5 * floors[1]


def test_more_data_lowers_the_variance_and_leaves_the_bias():
    rows = axis("more-data", "n_train")
    slope = np.polyfit(np.log(rows), np.log(curve("more-data", "variance")), 1)[0]
    assert slope == pytest.approx(-1, abs=0.1)
    assert_allclose(curve("more-data", "bias2"), curve("more-data", "bias2")[-1], rtol=0.05)


def test_variance_peaks_at_as_many_features_as_rows_and_then_falls():
    variance, widths = curve("double-descent", "variance"), axis("double-descent", "n_features")
    assert widths[variance.argmax()] == 40
    assert rises(-variance[widths >= 40])
    assert best("double-descent").params == {"n_features": 400}


def test_the_unbiased_divisor_is_not_the_best():
    name = "variance-divisor"
    assert axis(name, "ddof")[curve(name, "bias2").argmin()] == 1
    assert best(name).params == {"ddof": -1}


def test_james_stein_adds_bias_and_lowers_the_error():
    plain, shrunk, positive_part = outcome("james-stein").results.rows
    assert positive_part.error < shrunk.error < 0.7 * plain.error
    assert shrunk.bias2 > 1 > 10 * abs(plain.bias2)


def test_under_zero_one_loss_variance_helps_where_the_usual_prediction_is_wrong():
    wrong, effect = curve("zero-one-loss", "bias2") > 0.5, curve("zero-one-loss", "variance_effect")
    assert np.all(effect[wrong] < 0)
    assert np.all(effect[~wrong] > 0)
    assert effect.min() < -0.1


def test_on_the_diabetes_table_a_middling_penalty_is_best():
    rows = outcome("diabetes").results.rows
    assert (rows[0].regime, best("diabetes").regime, rows[-1].regime) == (
        "overfit",
        "balanced",
        "underfit",
    )

"""The classification losses, against the binomial distribution of a constant model's estimate."""

import numpy as np
import pytest
from scipy import special, stats

from tests.running import results_of, synthetic

ROWS = 31


def constant_model(loss, share, at=None):
    """The share of positives is `share` in training, and `at` where it is tested."""
    truth = f"where(x > 5, {at or share}, {share})"
    data = {"truth": truth, "noise_sd": None, "n_train": ROWS, "x_test": [9]}
    (row,) = results_of(synthetic("constant", {}, data=data, loss=loss, replications=2000)).rows
    return row, np.arange(ROWS + 1) / ROWS, stats.binom(ROWS, share).pmf(np.arange(ROWS + 1))


def assert_terms(row, **expected):
    for term, value in expected.items():
        assert getattr(row, term) == pytest.approx(value, abs=4 * getattr(row, f"{term}_se") + 1e-9)


def test_brier_terms_are_those_of_squared_loss_on_one_probability():
    row, _, _ = constant_model("brier", 0.3, at=0.6)
    assert_terms(row, noise=0.6 * 0.4, bias2=0.3**2, variance=0.3 * 0.7 / ROWS)


def test_log_loss_splits_about_the_normalised_geometric_mean():
    row, estimates, chances = constant_model("log", 0.4, at=0.7)
    q = np.column_stack([1 - estimates, estimates]).clip(1e-6)
    centre, truth = special.softmax(chances @ np.log(q)), np.array([0.3, 0.7])
    assert_terms(
        row,
        noise=stats.entropy(truth),
        bias2=stats.entropy(truth, centre),
        variance=chances @ stats.entropy(centre[None], q, axis=1),
        error=chances @ -(np.log(q) @ truth),
    )


def test_zero_one_variance_raises_the_error_where_the_usual_prediction_is_right():
    row, estimates, chances = constant_model("zero_one", 0.4)
    dissent = chances[estimates > 0.5].sum()
    assert_terms(row, noise=0.4, bias2=0, variance=dissent, variance_effect=0.2 * dissent)


def test_zero_one_variance_lowers_the_error_where_the_usual_prediction_is_wrong():
    row, estimates, chances = constant_model("zero_one", 0.4, at=0.9)
    dissent = chances[estimates > 0.5].sum()
    assert_terms(row, noise=0.1, bias2=0.8, variance=dissent, variance_effect=-0.8 * dissent)
    assert row.variance_effect < 0


def test_floored_probabilities_are_counted():
    data = {"truth": "0.5", "noise_sd": None, "x_test": [0, 0.5]}
    spec = synthetic("knn", {"n_neighbors": [1]}, data=data, loss="log", replications=10)
    results = results_of(spec)
    # One neighbour is always certain: at 15 training rows, 2 test points and 101 along the curve.
    assert any(note.startswith(f"{10 * (15 + 2 + 101):,} prediction") for note in results.notes)
    assert results.rows[0].error == pytest.approx(-np.log(1e-6) / 2, rel=1e-5)

import math

import pytest
from scipy.stats import norm

from tests.running import results_of, synthetic

NORMAL = {"distribution": "normal"}


@pytest.mark.parametrize(
    ("truth", "inputs", "mean_square"),
    [
        ("x > 0.123", {}, 0.877 / 2),
        ("x > 0", {}, 0.5),
        ("x > 0.123", NORMAL, norm.sf(0.123)),
        ("floor(abs(x) * 2.5)", {}, 0.4 * 1 + 0.2 * 4),
        ("where(x < -0.31, x, 0)", {}, (1 - 0.31**3) / 6),
        ("where(x > 0.7, sqrt(x - 0.5), 0)", {"low": 0, "high": 3}, (2.5**2 - 0.2**2) / 6),
        ("sin(40 * x)", {}, 0.5 - math.sin(80) / 160),
    ],
)
def test_the_average_over_one_input_is_exact_across_a_jump(truth, inputs, mean_square):
    # The truth is 0 at the one training input, so the mean fit is 0 and bias² is the mean of f².
    data = {"truth": truth, "inputs": inputs, "x": [0], "n_train": 1}
    (row,) = results_of(synthetic("constant", data=data)).rows
    assert row.bias2 == pytest.approx(mean_square, rel=1e-9)


def test_the_noise_is_exact_across_a_jump():
    data = {"noise_sd": "1 + (x > 0.123)", "design": "fixed"}
    (row,) = results_of(synthetic("constant", data=data)).rows
    assert row.noise == pytest.approx(1 + 3 * 0.877 / 2, rel=1e-9)

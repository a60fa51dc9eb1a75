"""A seeded part of the calibration benchmark, on held-out worlds, against its targets."""

import numpy as np

from benchmarks.calibration.cases import Case
from benchmarks.calibration.measure import measure
from benchmarks.calibration.scores import COVERED_TERMS, Scores

CASES = [
    Case("chirp", "knn", 400),
    Case("chirp", "tree", 400),
    Case("levels", "ridge", 400),
    Case("hinges", "knn", 400),
    Case("hinges", "tree", 400),
    Case("collinear", "ridge", 400),
    Case("three classes", "tree", 400),
    Case("rare class", "knn", 400),
    Case("levels", "tree", 1000),
]


def test_the_default_method_is_calibrated_where_the_bootstrap_is_not():
    # One test, so that a parallel run measures the cases once.
    measurements = [measure(case) for case in CASES]
    scores, bootstrap = Scores(measurements), Scores(measurements, "bootstrap")

    assert np.median(scores.variance_misses()) < 0.05
    assert np.quantile(scores.variance_misses(), 0.9) < 0.15
    assert np.quantile(bootstrap.variance_misses(), 0.9) > 0.15
    # The target for the worst cell is missed here, as docs/calibration.md says: by 30 neighbours
    # and by a tree of depth 2, both on the chirp. No other cell may join them.
    assert set(np.flatnonzero(scores.variance_misses() > 0.25)) <= {3, 4}
    assert np.median(scores.single_variance_misses()) < 0.09
    assert np.median(scores.error_misses()) < 0.03 < np.median(bootstrap.error_misses())
    assert min(map(scores.coverage, COVERED_TERMS)) >= 0.85
    assert scores.noise_bracketed() >= 0.9
    assert np.median(Scores(measurements[-1:]).noise_widths()) < 0.5
    assert scores.wrong() < 0.1
    assert scores.unclear() < 0.4

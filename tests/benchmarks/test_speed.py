from dataclasses import replace

import numpy as np
import pytest

from benchmarks.speed.cases import families
from benchmarks.speed.data import frames
from benchmarks.speed.peers import tally_bootstrap
from benchmarks.speed.races import DisagreementError, check_agreement
from tests.running import results_of

REPLICATIONS = 4


def our_figures(case):
    spec = case.spec("table", None, REPLICATIONS)
    rows = results_of(spec, table=frames(case.data)[0]).rows
    return {name: np.array([dict(row)[name] for row in rows]) for name in ("error", "variance")}


def experts_figures(case):
    return tally_bootstrap(case, range(REPLICATIONS), is_paired=True).terms()


@pytest.mark.parametrize("estimator", ["ridge", "lasso", "logistic", "smoothing_spline"])
def test_the_experts_code_agrees_on_the_same_training_sets(estimator):
    case = replace(families("small")[estimator], held_out=False)
    assert check_agreement(case, REPLICATIONS, our_figures(case), experts_figures(case)) < 0.01


def test_a_peer_that_fits_another_model_fails_the_benchmark():
    case = replace(families("small")["ridge"], held_out=False)
    other = replace(case, values=1.01 * case.values)
    with pytest.raises(DisagreementError, match="ridge on 350×10"):
        check_agreement(case, REPLICATIONS, our_figures(case), experts_figures(other))

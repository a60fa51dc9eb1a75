import numpy as np
import pytest
from scipy import stats

from biasvar.core.comparison import compare
from biasvar.core.errors import NotComparableError
from tests.core.tables import labelled, numeric
from tests.running import detail_of, on_table, outcome_of, synthetic

TABLE = numeric()


def contender(spec, table=TABLE):
    return outcome_of(spec | {"replications": 10}, table=table).contender


def test_the_paired_error_has_nadeau_and_bengios_correction():
    specs = {name: on_table(name, {}, replications=10) for name in ("constant", "ridge")}
    outcomes = {name: outcome_of(spec, table=TABLE) for name, spec in specs.items()}
    comparison = compare({name: outcome.contender for name, outcome in outcomes.items()})
    worse, better = ([fold.error for fold in detail_of(o).folds] for o in outcomes.values())
    # The plain paired t statistic, with its variance raised from s²/10 to (1/10 + 1/9) s².
    t = stats.ttest_rel(worse, better).statistic / np.sqrt(1 + 10 / 9)
    best, other = comparison.items
    assert (comparison.by, comparison.best, best.difference) == ("cv_error", "ridge", 0)
    assert other.paired
    assert other.difference / other.difference_se == pytest.approx(t)
    assert other.distinguishable == (t > stats.t.ppf(0.975, 9))
    assert other.bias_difference + other.variance_difference == pytest.approx(
        other.error - best.error
    )


def test_other_folds_are_compared_unpaired():
    contenders = {str(seed): contender(on_table("ridge", {}, seed=seed)) for seed in (0, 1)}
    best, other = compare(contenders).items
    assert not other.paired
    assert other.difference_se == pytest.approx(np.hypot(best.cv_se, other.cv_se))
    assert not other.distinguishable


def test_synthetic_experiments_are_ranked_by_their_true_error():
    specs = {name: synthetic(name, data={"design": "fixed"}) for name in ("linear", "polynomial")}
    comparison = compare({name: contender(spec) for name, spec in specs.items()})
    assert (comparison.by, comparison.best) == ("error", "polynomial")
    assert comparison.items[1].difference_se == 0


@pytest.mark.parametrize(
    ("first", "second", "aspect"),
    [
        ((on_table("knn"),), (on_table("knn"), numeric(seed=1)), "data"),
        ((on_table("knn"),), (on_table("knn", data={"target": "a0"}),), "target"),
        ((on_table("knn"),), (synthetic("knn"),), "data"),
        ((synthetic("knn"),), (synthetic("knn", data={"noise_sd": 1}),), "noise"),
        ((synthetic("knn"),), (synthetic("knn", data={"design": "fixed"}),), "design"),
        (
            (on_table("knn"), labelled(TABLE)),
            (on_table("knn", loss="log"), labelled(TABLE)),
            "loss",
        ),
    ],
)
def test_experiments_that_are_not_alike_are_refused_with_the_reason(first, second, aspect):
    with pytest.raises(NotComparableError, match=f"differ in their {aspect}"):
        compare({"a": contender(*first), "b": contender(*second)})

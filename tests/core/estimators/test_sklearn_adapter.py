import pytest
from sklearn.ensemble import BaggingRegressor
from sklearn.metrics import mean_squared_error, zero_one_loss
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import all_estimators

from biasvar.core.errors import SpecError
from biasvar.core.estimators.sklearn_classes import parameters_of
from tests.core.tables import labelled, numeric
from tests.running import on_table, plan_of, results_of


def test_no_class_offers_a_parameter_for_files_or_processes():
    classes = all_estimators(["regressor", "classifier", "transformer"])
    offered = {name for _, cls in classes for name in parameters_of(cls)}
    words = {word for name in offered for word in name.split("_")}
    assert not words & {"jobs", "dispatch", "file", "filename", "dir", "folder"}
    assert not offered & {"memory", "input"}


def test_an_inner_estimator_is_built_under_the_same_rules():
    table, inner = numeric(), {"name": "sklearn.DecisionTreeRegressor", "params": {"max_depth": 2}}
    spec = on_table("sklearn.BaggingRegressor", params={"estimator": inner}, method="cv", seed=3)
    x = table.drop(columns="y")
    model = BaggingRegressor(DecisionTreeRegressor(max_depth=2), random_state=3).fit(x, table["y"])
    (row,) = results_of(spec, table=table).rows
    assert row.train_error == pytest.approx(mean_squared_error(table["y"], model.predict(x)))
    inner |= {"name": "sklearn.RandomForestRegressor", "params": {"n_jobs": 4}}
    with pytest.raises(SpecError, match="unknown parameter 'n_jobs'"):
        plan_of(spec, table=table)


def test_a_classifier_without_probabilities_is_scored_by_its_own_predictions():
    table = labelled(numeric(150), tuple("abcde"))
    results = results_of(on_table("sklearn.SVC", method="cv"), table=table)
    x = table.drop(columns="y")
    assert results.loss == "zero_one"
    expected = zero_one_loss(table["y"], SVC().fit(x, table["y"]).predict(x))
    assert results.rows[0].train_error == pytest.approx(expected)


def test_whether_there_are_probabilities_can_depend_on_a_parameter():
    def loss(kind):
        spec = on_table("sklearn.SGDClassifier", params={"loss": kind})
        return plan_of(spec, table=labelled(numeric())).loss

    assert (loss("hinge"), loss("log_loss")) == ("zero_one", "brier")

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from biasvar.core.errors import SpecError
from tests.running import on_table, plan_of, results_of

LABELS = [("no", "yes"), (2, 10), (False, True)]


def table_of(labels):
    rng = np.random.default_rng(0)
    x = rng.normal(size=150)
    return pd.DataFrame({"x": x, "y": np.array(labels)[(x + rng.normal(size=150) > 1) * 1]})


def spec_of(name, params):
    estimator = {"name": name, "params": params, "standardize": False}
    return on_table(estimator, {}, method="cv", cv={"folds": 3}, loss="zero_one")


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    ("name", "params", "model"),
    [
        ("logistic", {}, LogisticRegression),
        ("tree", {"max_depth": 2}, DecisionTreeClassifier),
        (
            "random_forest",
            {"max_depth": 2, "n_estimators": 2, "bootstrap": False},
            RandomForestClassifier,
        ),
        ("svm", {}, SVC),
        ("sklearn.LogisticRegression", {}, LogisticRegression),
    ],
)
def test_weights_by_label_give_scikit_learns_fits_and_reach_the_pipeline(
    name, params, model, labels
):
    table, spec = table_of(labels), spec_of(name, params | {"class_weight": {str(labels[1]): 6}})
    plan = plan_of(spec, table=table)

    def predicted(estimator):
        return cross_val_predict(estimator, table[["x"]], table.y, cv=plan.fold_rows())

    expected = predicted(model(**params, class_weight={labels[0]: 1, labels[1]: 6}))
    assert (expected != predicted(model(**params))).any()
    row = results_of(spec, table=table).rows[0]
    assert row.cv_error == pytest.approx(np.mean(expected != table.y))
    assert (predicted(plan.pipeline(0)) == expected).all()


def test_weights_stay_with_their_class_when_a_training_set_lacks_another():
    table = pd.DataFrame({"x": 1.5, "y": list("abc" + "bbc"), "fold": [0, 0, 0, 1, 1, 1]})
    spec = on_table("tree", {"class_weight": [{"c": 2}]}, method="cv", cv={"fold_column": "fold"})
    # Fold 0 is predicted as (0, ½, ½), and fold 1 as (¼, ¼, ½).
    losses = [1.5, 0.5, 0.5, 0.875, 0.875, 0.375]
    assert results_of(spec, table=table).rows[0].cv_error == pytest.approx(np.mean(losses))


def test_a_forest_draws_a_heavy_class_more_often():
    table = table_of(LABELS[0]).assign(x=1.5)
    grid = {"class_weight": [{"yes": 6}]}
    row = results_of(on_table("random_forest", grid, method="cv"), table=table).rows[0]
    is_yes = table.y == "yes"
    share = 6 * is_yes.sum() / (6 * is_yes.sum() + (~is_yes).sum())
    assert row.params == {"class_weight": {"yes": 6}}
    assert row.cv_error == pytest.approx(np.mean((is_yes - share) ** 2), rel=0.03)


@pytest.mark.parametrize("name", ["logistic", "sklearn.LogisticRegression"])
@pytest.mark.parametrize(
    ("weights", "message"), [({"yess": 2}, "did you mean 'yes'"), ({"yes": 0}, "greater than")]
)
def test_a_weight_for_no_class_or_of_nothing_is_refused(name, weights, message):
    with pytest.raises(SpecError, match=f"/grid/class_weight/1: .*{message}"):
        plan_of(on_table(name, {"class_weight": [None, weights]}), table=table_of(LABELS[0]))

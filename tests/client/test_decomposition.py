import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import HuberRegressor, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

import biasvar
from tests.client.samples import houses, refitted_error
from tests.running import figures

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3)) * [1, 10, 0.1]
Y = X[:, 0] + 0.1 * X[:, 1] + RNG.normal(0, 0.5, 60)
FOLDS = KFold(3, shuffle=True, random_state=0)
SWAPPED = {"ridge": [LinearRegression()], "ridge__alpha": [1]}


def decompose(*arguments, **options):
    return biasvar.decompose(*arguments, **{"replications": 4, "cv": FOLDS, **options})


def searched(model, x, y, grid, scoring="neg_mean_squared_error"):
    return (
        -GridSearchCV(model, grid, cv=FOLDS, scoring=scoring)
        .fit(x, y)
        .cv_results_["mean_test_score"]
    )


def is_fast(results):
    return any("computed as the named estimator" in note for note in results.notes)


@pytest.mark.parametrize(
    ("model", "grid", "fast"),
    [
        (Ridge(), {"alpha": np.logspace(-1, 2, 4)}, True),
        (make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1, 30]}, True),
        (make_pipeline(MinMaxScaler(), Ridge()), {"ridge__alpha": [1, 30]}, False),
        (HuberRegressor(), {"epsilon": (1.1, 2)}, False),
        (LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1), {"num_leaves": range(2, 4)}, False),
    ],
)
def test_cv_error_is_grid_searchs_under_the_users_own_keys(model, grid, fast):
    results = decompose(model, X, Y, grid)
    ((key, values),) = grid.items()
    assert is_fast(results) == fast
    assert figures(results, "cv_error") == pytest.approx(searched(model, X, Y, {key: list(values)}))
    assert results.to_pandas()[key].tolist() == list(values)
    assert list(results.selection.min.params) == list(results.detail().params) == [key]
    assert [axis.name for axis in results.axes] == [key]
    assert refitted_error(results, X, Y) == pytest.approx(results.best.cv_error)


def test_the_fast_path_gives_the_terms_that_refitting_gives():
    model, grid = make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [0.1, 10]}
    fast, slow = (decompose(model, X, Y, grid, method="bootstrap", fast=on) for on in (True, False))
    assert is_fast(fast) != is_fast(slow)
    for name in ("variance", "bias2_plus_noise", "train_error"):
        assert figures(fast, name) == pytest.approx(figures(slow, name))


def test_a_pipeline_is_given_the_raw_frame_whatever_its_index():
    frame = houses().set_axis(np.arange(90)[::-1] % 7)
    x, y = frame.drop(columns="price"), frame.price
    columns = make_column_transformer((OneHotEncoder(), ["district"]), ("passthrough", ["area"]))
    model, grid = make_pipeline(columns, Ridge()), {"ridge__alpha": [0.1, 100]}
    results = decompose(model, x, y, grid)
    assert figures(results, "cv_error") == pytest.approx(searched(model, x, y, grid))
    assert refitted_error(results, x, y) == pytest.approx(results.best.cv_error)
    assert not hasattr(model[-1], "coef_")


@pytest.mark.parametrize("model", ["ridge", Ridge(), HuberRegressor(max_iter=1000)])
def test_text_and_gaps_are_encoded_for_a_model_that_cannot_take_them(model):
    frame = houses().drop(columns="sold")
    x = frame.drop(columns="price")
    results = decompose(model, x, frame.price, {"alpha": [0.1]})
    assert results.best.cv_r2 > 0.9
    assert refitted_error(results, x, frame.price) == pytest.approx(results.best.cv_error, rel=1e-3)


def test_gaps_are_left_to_a_model_that_handles_them():
    x = np.where(X > 1.2, np.nan, X)
    model, grid = DecisionTreeRegressor(random_state=0), {"max_depth": [1, 2]}
    assert figures(decompose(model, x, Y, grid), "cv_error") == pytest.approx(
        searched(model, x, Y, grid)
    )


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X.tolist(), Y.tolist()),
        (X, Y[:, None]),
        (pd.DataFrame(X), pd.DataFrame(Y)),
        (pd.DataFrame(X, columns=["target", "id", "y"]), pd.Series(Y, name="y")),
        (sparse.coo_matrix(X), Y),
    ],
    ids=["lists", "column", "frames", "clashing names", "sparse"],
)
def test_the_container_of_the_data_changes_no_figure(x, y):
    expected = decompose(LinearRegression(), X, Y, method="bootstrap").rows[0]
    row = decompose(LinearRegression(), x, y, method="bootstrap").rows[0]
    assert (row.error, row.variance) == pytest.approx((expected.error, expected.variance), 1e-4)


@pytest.mark.parametrize("fast", [True, False])
def test_a_regressor_on_two_integers_has_squared_loss_and_unrounded_predictions(fast):
    y = (Y > 0).astype(int)
    results = decompose(Ridge(), X, y, fast=fast)
    assert results.loss == "squared"
    assert results.best.cv_error == pytest.approx(searched(Ridge(), X, y, {})[0])


@pytest.mark.parametrize("labels", [[10, 2, -1], ["b", "NA", "1"], [0.0, 5.0, 7.0]])
def test_labels_of_any_type_keep_their_own_probabilities(labels):
    y = np.array(labels)[np.digitize(Y, [-0.6, 0.9])]
    results = decompose(GaussianNB(), X, pd.Series(y, dtype="category"))
    predicted = cross_val_predict(GaussianNB(), X, y, cv=FOLDS, method="predict_proba")
    brier = ((predicted - (y[:, None] == np.unique(y))) ** 2).sum(axis=1).mean()
    assert (results.loss, results.best.cv_error) == ("brier", pytest.approx(brier))


def test_class_weights_may_name_the_users_labels():
    y = np.where(Y > 0, "up", "down")
    grid = {"class_weight": [None, {"up": 20, "down": 1}]}
    model = LogisticRegression()
    results = decompose(model, X, y, grid, loss="zero_one")
    assert figures(results, "cv_error") == pytest.approx(
        1 + searched(model, X, y, grid, "accuracy")
    )


def test_a_classifier_without_probabilities_has_zero_one_loss():
    assert decompose(LinearSVC(), X, Y > 0).loss == "zero_one"


def test_a_list_of_texts_reaches_a_vectoriser():
    texts, y = ["good film", "bad film", "good plot", "bad plot"] * 6, [1, 0] * 12
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    assert decompose(model, texts, y).best.cv_accuracy == 1


def test_grid_values_may_be_objects():
    model = Pipeline([("scale", "passthrough"), ("model", Ridge(alpha=30))])
    grid = {"scale": ["passthrough", StandardScaler(), MinMaxScaler()]}
    results = decompose(model, X, Y, grid)
    assert results.to_pandas().scale.tolist() == [
        "passthrough",
        "StandardScaler()",
        "MinMaxScaler()",
    ]
    assert figures(results, "cv_error") == pytest.approx(searched(model, X, Y, grid))
    assert isinstance(results.best_estimator(2)["scale"], MinMaxScaler)


def test_an_object_needs_only_fit_and_predict_and_is_tested_on_the_rows_given():
    class FirstFeature:
        def fit(self, x, y):
            return self

        def predict(self, x):
            return x[:, :1]

    row = decompose(FirstFeature(), X[:45], Y[:45], X_test=X[45:], y_test=Y[45:]).best
    assert (row.error, row.variance) == pytest.approx((np.mean((Y - X[:, 0])[45:] ** 2), 0))


def test_fits_see_the_callers_scikit_learn_configuration():
    x = pd.DataFrame(X, columns=["a", "b", "c"])
    by_name = make_column_transformer(("passthrough", ["a"]))
    model = make_pipeline(MinMaxScaler(), by_name, Ridge())
    with config_context(transform_output="pandas"):
        assert decompose(model, x, Y).best.cv_error == pytest.approx(searched(model, x, Y, {})[0])


def test_an_unseeded_model_gives_the_same_figures_for_the_same_seed():
    errors = [decompose(ExtraTreeRegressor(), X, Y, seed=seed).best.error for seed in (1, 1, 2)]
    assert errors[0] == errors[1] != errors[2]


def test_a_group_is_never_on_both_sides_of_a_fold():
    groups = np.array(list("abcdef") * 10)
    folds = decompose("linear", X, Y, groups=groups, cv=3).folds()
    assert len(folds) == 3
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in folds)


def test_with_times_a_fold_is_predicted_from_its_past():
    days = houses(60).sold
    folds = decompose("linear", X, Y, time=days, cv=3).folds()
    assert all(days[train].max() < days[test].min() for train, test in folds)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": Y[:-1]}, "59 values, for 60 rows"),
        ({"y": X}, r"shape \(60, 3\)"),
        ({"X": [[1, 2], [3]]}, "different lengths"),
        ({"X": "data.csv"}, "array or a data frame"),
        ({"X": X * [1, np.inf, 1]}, "'x2' is infinite"),
        ({"X_test": X}, "both X_test and y_test"),
        ({"X_test": X[:, :2], "y_test": Y}, "match their columns"),
        ({"estimator": Ridge}, r"give Ridge\(\)"),
        ({"estimator": StandardScaler()}, "`fit` and `predict`"),
        ({"grid": {"alpah": [1]}}, "did you mean 'alpha'"),
        ({"estimator": make_pipeline(Ridge()), "grid": {"alpha": [1]}}, "'ridge__alpha'"),
        ({"estimator": make_pipeline(Ridge()), "grid": SWAPPED}, "Invalid parameter 'alpha'"),
        ({"grid": [{"alpha": [1]}]}, "one by one"),
        ({"grid": {"alpha": [-1]}}, "alpha"),
        ({"replicatons": 5}, "did you mean 'replications'"),
        ({"standardize": True}, "goes with an estimator's name"),
        ({"cv": ShuffleSplit(3)}, "hold each row out once"),
        ({"cores": 0}, "1 or more"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(changes, message):
    with pytest.raises(biasvar.BiasvarError, match=message):
        decompose(**{"estimator": Ridge(), "X": X, "y": Y, **changes})

"""The checks that every estimator passes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from biasvar.core.estimators.base import Pool, Shape, TrainingSet
from biasvar.core.estimators.catalogue import describe_estimators
from biasvar.core.estimators.registry import find_estimator
from tests.core.tables import labelled, mixed, numeric
from tests.running import on_table, plan_of, results_of, synthetic

MODELS = [info for info in describe_estimators() if "dataset" in info.data]
TASKS = [(info.name, 0) for info in MODELS if "squared" in info.losses]
TASKS += [(info.name, 3) for info in MODELS if "zero_one" in info.losses]
TASKS += [("sklearn.HuberRegressor", 0), ("sklearn.RidgeClassifier", 3)]
ROWS, ONCE = 60, np.ones(60, dtype=np.int64)
# A network's rounding grows over its epochs, and the iterative solvers stop at a tolerance.
TOLERANCE = {"mlp": 1e-2, "logistic": 1e-3, "lasso": 1e-3, "elastic_net": 1e-3, "svm": 1e-2}

every_task = pytest.mark.parametrize(("name", "classes"), TASKS)


class Case:
    """An estimator on 60 training rows and 20 test rows, at three points of its default grid."""

    def __init__(self, name, classes):
        table = numeric(ROWS + 20, 1 if name == "smoothing_spline" else 3)
        self.x = np.ascontiguousarray(table.drop(columns="y"))
        self.y = table["y"].to_numpy()[:ROWS]
        if classes:
            self.y = np.digitize(self.y, np.quantile(self.y, [0.4, 0.7])).astype(float)
        job = plan_of(on_table(name), table=labelled(table) if classes else table).job
        self.estimator, self.classes = job.estimator, classes
        self.points = [point.point for point in job.grid.points[:: -(-len(job.grid.points) // 3)]]
        self.shape = Shape(ROWS, ROWS, self.x.shape[1], classes, self.estimator.standardizes)
        self.tolerance = TOLERANCE.get(name, 1e-6)

    def pool(self, rows=None, shared=True):
        x = self.x if rows is None else np.concatenate([self.x[rows], self.x[ROWS:]])
        names = tuple("abc"[: x.shape[1]])
        return Pool(x, len(x) - 20, names, self.classes, self.shape.standardize, shared)

    def predict(self, counts=ONCE, points=None, rows=None, shared=True):
        pool = self.pool(rows, shared)
        y, test = self.y if rows is None else self.y[rows], pool.trainable + np.arange(20)
        prediction = self.estimator.prepare(pool, points or self.points)(
            TrainingSet(y, counts, test, 7)
        )
        assert not prediction.failures
        return prediction.values

    def assert_close(self, found, expected):
        assert_allclose(found, expected, rtol=self.tolerance, atol=self.tolerance)


@every_task
def test_counts_give_the_fit_to_the_repeated_rows(name, classes):
    case, counts = Case(name, classes), np.random.default_rng(0).poisson(1, ROWS)
    rows = np.repeat(np.arange(ROWS), counts)
    repeated = case.predict(np.ones_like(rows), rows=rows, shared=False)
    case.assert_close(case.predict(counts), repeated)


@every_task
def test_a_point_predicts_the_same_alone_and_in_any_grid(name, classes):
    case = Case(name, classes)
    together = case.predict()
    case.assert_close(case.predict(points=case.points[::-1])[:, ::-1], together)
    for g, point in enumerate(case.points):
        case.assert_close(case.predict(points=[point])[:, 0], together[:, g])


@every_task
def test_the_scikit_learn_model_predicts_as_the_fit_does(name, classes):
    case = Case(name, classes)
    values = case.predict()
    for g, point in enumerate(case.points):
        model = case.estimator.to_sklearn(point, case.shape, 7).fit(case.x[:ROWS], case.y)
        if classes and case.estimator.gives_probabilities:
            case.assert_close(values[:, g], model.predict_proba(case.x[ROWS:]))
        else:
            found = values[:, g].argmax(axis=-1) if classes else values[:, g]
            case.assert_close(found, model.predict(case.x[ROWS:]))


@pytest.mark.parametrize("name", [info.name for info in MODELS if info.exact])
def test_the_smoother_gives_the_fits_predictions(name):
    case = Case(name, 0)
    fits = case.estimator.linear_fits(case.pool(), case.points)
    smoothed = np.column_stack([fit.prediction.apply(case.y)[ROWS:] for fit in fits])
    case.assert_close(smoothed, case.predict())


@pytest.mark.parametrize("name", [name for name, classes in TASKS if classes])
@pytest.mark.parametrize("absent", [[1], [0, 1]])
def test_a_class_missing_from_the_training_set_is_never_predicted(name, absent):
    case = Case(name, 3)
    counts = np.where(np.isin(case.y, absent), 0, 2)
    values = case.predict(counts)
    assert not np.isin(values.argmax(axis=-1), absent).any()
    if case.estimator.gives_probabilities:
        assert_allclose(values.sum(axis=-1), 1, rtol=1e-5)


@every_task
def test_it_runs_with_only_the_data_and_its_name_given(name, classes):
    table = numeric(90, 1) if name == "smoothing_spline" else mixed()
    table = labelled(table, ("a", "b", "c")) if classes else table
    results = results_of(on_table(name, replications=6), table=table)
    assert not any(row.failure for row in results.rows)
    best = results.rows[results.selection.min.index]
    assert best.cv_error < (1.1 if name == "constant" else 0.9) * results.diagnosis.baseline_error


@pytest.mark.parametrize("name", [info.name for info in MODELS])
def test_it_runs_on_synthetic_data_with_only_its_name_given(name):
    data = {"truth": "sigmoid(4*x)", "noise_sd": None} if name == "logistic" else {}
    results = results_of(synthetic(name, data=data, replications=4))
    assert all(row.variance >= 0 for row in results.rows)


@pytest.mark.parametrize("name", [info.name for info in MODELS])
def test_every_axis_of_its_default_grid_declares_the_simpler_way(name):
    table = labelled(numeric(features=1)) if name == "logistic" else numeric(features=1)
    axes = plan_of(on_table(name), table=table).spec.grid
    assert all(find_estimator(name).parameters[axis].simpler for axis in axes)

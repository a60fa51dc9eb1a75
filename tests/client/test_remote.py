"""The client against a real server."""

import io
import pickle
import uuid

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import biasvar
from biasvar.core.reading import table_from_frame
from tests.client.samples import ENDLESS, POLYNOMIALS, houses, refitted_error
from tests.running import on_table, synthetic


@pytest.fixture
def client(served):
    with biasvar.Client(served.url) as client:
        yield client


def on_houses(dataset_id, estimator, grid, **rest):
    data = {"id": dataset_id, "target": "price"}
    return on_table(estimator, grid, data=data, replications=20, **rest)


def test_a_whole_job_uploads_compares_three_families_takes_the_pipeline_and_exports(served):
    frame, tags = houses(), {"job": uuid.uuid4().hex}
    grids = {"ridge": {"alpha": [0.1, 100]}, "knn": {"n_neighbors": [3, 9]}, "constant": {}}
    with biasvar.Client(served.url) as client:
        dataset = client.upload(frame)
        experiments = [
            client.submit(on_houses(dataset.id, name, grid, tags=tags))
            for name, grid in grids.items()
        ]
        comparison = client.compare([experiment.wait() for experiment in experiments])
        results = client.experiment(comparison.best).results()
        listed = [experiment.id for experiment in client.experiments(tags=tags)]
        ranked = list(client.rows("cv_error", tags=tags))

    # The price is linear in the features, so the order of the families is known.
    assert comparison.to_pandas().estimator.tolist() == ["ridge", "knn", "constant"]
    assert all(item.paired for item in comparison.items)
    assert listed == [experiment.id for experiment in reversed(experiments)]
    assert (len(ranked), ranked[0].cv_error) == (5, results.best.cv_error)
    assert refitted_error(results, frame, frame.price) == pytest.approx(results.best.cv_error)
    exported = pd.read_csv(io.StringIO(results.to_pandas().to_csv()))
    assert exported.alpha.tolist() == [0.1, 100]
    assert exported.cv_error.tolist() == pytest.approx([row.cv_error for row in results.rows])


def test_a_local_run_gives_the_servers_figures(client, tmp_path):
    path = tmp_path / "houses.csv"
    houses().to_csv(path, index=False)
    grid = {"alpha": [0.1, 10]}
    remote = client.submit(on_houses(client.upload(path).id, "ridge", grid)).wait().results()
    local = biasvar.run(on_houses(str(path), "ridge", grid))
    assert local.rows == remote.rows
    assert local.diagnosis == remote.diagnosis
    assert local.detail(1) == remote.detail(1)


def test_an_uploaded_frame_keeps_its_types_and_every_digit(client):
    frame = pd.DataFrame(
        {
            "third": np.arange(4) / 3,
            "code": pd.Categorical([1, 2, 1, None]),
            "day": pd.to_datetime(["2025-04-03", "2025-03-04", None, "2025-01-01"]),
            "flag": [True, False, True, True],
            7: pd.array([1, None, 3, 4], dtype="Int64"),
        }
    )
    dataset = client.upload(frame)
    types = [column.type for column in dataset.columns]
    assert types == ["number", "category", "date", "category", "number"]
    assert [column.missing for column in dataset.columns] == [0, 1, 1, 0, 1]
    assert dataset.id == table_from_frame(frame).digest
    assert dataset.id in {stored.id for stored in client.datasets()}
    client.delete_dataset(dataset.id)
    assert dataset.id not in {stored.id for stored in client.datasets()}


def test_a_long_experiment_times_a_wait_out_and_is_partial_once_cancelled(client):
    experiment = client.submit(ENDLESS)
    with pytest.raises(TimeoutError):
        experiment.wait(0)
    with pytest.raises(biasvar.ConflictError):
        experiment.results()
    assert experiment.cancel().wait().status == "cancelled"
    assert experiment.results().partial


def test_the_results_of_a_failed_experiment_come_with_its_reason(client):
    experiment = client.submit(synthetic("sklearn.GammaRegressor", replications=2)).wait()
    assert experiment.status == "failed"
    with pytest.warns(UserWarning, match="every grid point failed"):
        assert experiment.results().rows[0].failure


def test_an_experiment_is_edited_run_again_and_deleted(client):
    experiment = client.submit(POLYNOMIALS).wait().edit(name="first", tags={"a": "b"})
    assert (experiment.info.name, experiment.info.tags) == ("first", {"a": "b"})
    again = experiment.rerun().wait()
    assert again.id != experiment.id
    assert again.results().rows == experiment.results().rows
    experiment.delete()
    with pytest.raises(biasvar.NotFoundError):
        experiment.refresh()


def test_pickled_results_find_their_server_again_and_hold_no_token(served):
    with biasvar.Client(served.url) as client:
        results = client.submit(POLYNOMIALS).wait().results()
    assert pickle.loads(pickle.dumps(results)).detail() == results.detail()
    with biasvar.Client(served.url, "s3cret") as client:
        assert b"s3cret" not in pickle.dumps(client)


def test_a_remote_classifiers_pipeline_fills_gaps_that_its_training_rows_lack(client):
    frame = houses().assign(age=[np.nan, *range(89)])
    spec = on_table("logistic", {"C": [1.0]}, method="cv", cv={"folds": 3})
    spec["data"] |= {"id": client.upload(frame).id, "target": "district"}
    results = client.submit(spec).wait().results()
    model, folds = results.best_estimator(), results.folds()
    scores = cross_val_score(model, frame, frame.district, cv=folds, scoring="neg_brier_score")
    assert -scores.mean() == pytest.approx(results.best.cv_error, rel=1e-4)


def test_one_key_gives_one_experiment(client):
    key = uuid.uuid4().hex
    assert len({client.submit(POLYNOMIALS, idempotency_key=key).id for _ in range(2)}) == 1


def test_the_servers_faults_keep_their_pointers(client):
    with pytest.raises(biasvar.SpecError) as raised:
        client.submit(synthetic("knn", {"n_neighbors": [1, 50]}))
    assert [fault.pointer for fault in raised.value.faults] == ["/grid/n_neighbors/1"]


def test_a_dry_run_fills_in_defaults_and_numpy_values_are_accepted(client):
    estimate = client.dry_run(synthetic("ridge", {"alpha": np.logspace(-1, 1, 3)}))
    assert (estimate.spec.grid, estimate.spec.replications) == ({"alpha": [0.1, 1, 10]}, 200)
    assert "ridge" in {estimator.name for estimator in client.estimators()}

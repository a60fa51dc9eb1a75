import json
import pickle

import pytest

import biasvar
from biasvar.core import results as documents
from tests.client.samples import POLYNOMIALS
from tests.running import results_of, synthetic


@pytest.fixture(scope="module")
def results():
    return biasvar.run(POLYNOMIALS)


def test_results_are_the_document_and_nothing_more(results):
    document = json.loads(results.model_dump_json())
    assert list(document) == list(documents.Results.model_fields)
    assert results.rows == results_of(POLYNOMIALS).rows
    assert results.best.params == {"degree": 3}


def test_the_frame_has_a_column_for_each_parameter_and_nan_for_the_unknown(results):
    frame = results.to_pandas()
    assert frame.degree.tolist() == [1, 3, 5]
    assert frame.cv_error.dtype == float
    assert frame.cv_error.isna().all()


def test_the_detail_of_a_row_averages_to_its_figure(results):
    mean = sum(point.weight * point.variance for point in results.detail(2).points)
    assert mean == pytest.approx(results.rows[2].variance)
    with pytest.raises(biasvar.NotFoundError, match="0 to 2"):
        results.detail(3)


def test_results_show_themselves_as_text_html_and_figures(results):
    assert "degree = 3" in repr(results)
    assert results._repr_html_().count("<tr") == 1 + 3
    assert list(results.plot()["terms"].data[0].x) == [1, 3, 5]


def test_pickled_results_keep_their_detail():
    results = biasvar.run(synthetic("ridge", {"alpha": [1.0]}, replications=5))
    assert pickle.loads(pickle.dumps(results)).detail() == results.detail()


def test_without_cross_validation_there_are_no_folds(results):
    with pytest.raises(biasvar.BiasvarError, match="no cross-validation"):
        results.folds()

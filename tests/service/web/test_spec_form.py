import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from werkzeug.datastructures import MultiDict

from biasvar.core.errors import Fault
from biasvar.core.spec import DatasetData, NormalData, Spec, SyntheticData
from biasvar_service.web.fields import read_value, read_values, write_value, write_values
from biasvar_service.web.spec_form import SpecForm, spec_fields

SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text('1.,e "[]\nnul', max_size=5),
)
VALUES = SCALARS | st.lists(SCALARS, max_size=2)

SPECS = [
    {"data": {"kind": "normal", "mean": [1.0, 2.0]}, "estimator": {"name": "normal_mean"}},
    {
        "name": "123",
        "tags": {"course": "stats-101"},
        "note": "Two\nlines",
        "data": {"kind": "synthetic", "truth": "0", "noise_sd": "x**2", "inputs": {"low": 0.0}},
        "estimator": {"name": "ridge", "params": {"fit_intercept": False}, "standardize": False},
        "grid": {"degree": [3, 1], "alpha": {"log": [1e-4, 100.0], "num": 50}},
        "cv": {},
        "seed": 2**63 - 1,
    },
    {
        "data": {
            "kind": "dataset",
            "id": "abc",
            "target": "y",
            "features": ["a, b", "1"],
            "test": {"fraction": 0.3},
            "positive": "1",
        },
        "estimator": {"name": "sklearn.SVC", "steps": [{"id": "pca", "name": "sklearn.PCA"}]},
        "grid": {"max_features": [1, 1.0, "sqrt", None], "pca__tol": {"linear": [0.0, 1.0]}},
        "cv": {"folds": "loo"},
    },
    {"data": {"kind": "normal"}, "estimator": {"name": "constant"}, "grid": {}, "cv": None},
]


@given(VALUES)
def test_a_value_reads_back_as_it_was_written(value):
    assert json.dumps(read_value(write_value(value))) == json.dumps(value)


@given(st.lists(VALUES, min_size=1, max_size=4))
def test_a_list_reads_back_as_it_was_written(values):
    assert json.dumps(read_values(write_values(values))) == json.dumps(values)


def test_words_in_a_list_need_no_quotes():
    assert read_values("sqrt, 0.5 ,null") == ["sqrt", 0.5, None]


@pytest.mark.parametrize("spec", SPECS)
def test_a_spec_comes_out_of_the_form_as_it_went_in(spec):
    again = SpecForm.of(spec).spec()
    assert json.dumps(again, sort_keys=True) == json.dumps(spec, sort_keys=True)
    assert list(again.get("grid", {})) == list(spec.get("grid", {}))


def test_the_form_has_a_field_for_every_key_of_the_spec():
    paths = {field.path[:2] for field in spec_fields().values()}
    kinds = (SyntheticData, DatasetData, NormalData)
    assert {path[0] for path in paths} == set(Spec.model_fields) - {"grid"}
    assert {("data", key) for kind in kinds for key in kind.model_fields if key != "kind"} <= paths


def test_only_the_chosen_kind_of_data_reaches_the_spec():
    values = {"kind": "normal", "normal.n": "5", "normal.sd": " ", "synthetic.truth": "x"}
    assert SpecForm(MultiDict(values)).spec()["data"] == {"kind": "normal", "n": 5}


@pytest.mark.parametrize(
    ("pointer", "place"),
    [
        ("/data/noise_sd", "synthetic.noise_sd"),
        ("/data/x_test/0", "synthetic.x_test"),
        ("/grid/alpha/log/0", "parameter.alpha"),
        ("/estimator/params/fit_intercept", "parameter.fit_intercept"),
        ("/grid", ""),
    ],
)
def test_a_fault_is_placed_beside_the_field_that_it_points_into(pointer, place):
    assert SpecForm.of(SPECS[1]).place(Fault(pointer, "wrong")) == place

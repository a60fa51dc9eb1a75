import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from biasvar.core.data.features import Features
from biasvar.core.reading import table_from_frame


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([3, 20]))
def test_a_training_set_encodes_rows_as_scikit_learn_does(seed, levels):
    """Of twenty levels a training set lacks some, and of three it seldom does."""
    rng = np.random.default_rng(seed)
    numbers = np.where(rng.random((60, 2)) < 0.2, np.nan, rng.normal(size=(60, 2)))
    labels = np.array([f"l{code:02}" for code in rng.integers(levels, size=60)])[:, None]
    frame = pd.DataFrame(
        {"a": numbers[:, 0], "c": pd.Categorical(labels[:, 0]), "b": numbers[:, 1]}
    )
    features = Features(table_from_frame(frame).columns)
    drawn, rows = rng.integers(45, size=45), rng.permutation(60)[:40]

    x = features.encode_rows(features.learn(np.bincount(drawn, minlength=45)), rows)

    filled = SimpleImputer().fit(numbers[drawn]).transform(numbers[rows])
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(labels[drawn])
    expected = np.column_stack([filled[:, 0], encoder.transform(labels[rows]), filled[:, 1]])
    assert x == pytest.approx(expected)


def test_taken_rows_of_numbers_are_held_once():
    frame = pd.DataFrame({"a": [1.0, 2.0, 3.0], "b": [4.0, 5.0, 6.0]})
    taken = Features(table_from_frame(frame).columns).take(np.array([2, 0]))
    assert taken.encoded.tolist() == [[3.0, 6.0], [1.0, 4.0]]
    assert all(np.shares_memory(column.values, taken.encoded) for column in taken.columns)

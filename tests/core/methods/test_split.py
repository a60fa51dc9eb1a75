import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar.core.data.features import Features
from biasvar.core.data.sample import Sample
from biasvar.core.methods.split import FOLDS, cut
from tests.running import on_table, plan_of


def sample_of(rows, groups=None):
    features = Features.of_matrix(np.zeros((rows, 1)), ("x",))
    return Sample(features, np.zeros(rows), np.arange(rows), groups=groups)


def subsets_of(one):
    return [one.large, *one.medium, *one.small]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(10, 200), st.integers(0, 40), st.floats(0.01, 1))
def test_paired_subsets_share_no_row_with_each_other_or_with_the_test_rows(rows, number, share):
    one = cut(sample_of(rows), 0, number, share)
    for first, second in (one.medium, one.small):
        assert first.counts.sum() == second.counts.sum() > 0
        assert first.counts @ second.counts == 0
    for subset in subsets_of(one):
        assert not subset.counts[one.probes].any()
        assert subset.counts.sum() <= max(round(share * rows), 1)


def test_the_subsets_hold_four_two_and_one_fifth_of_the_rows():
    sizes = [subset.counts.sum() for subset in subsets_of(cut(sample_of(100), 0, 0, 1.0))]
    assert sizes == [80, 40, 40, 20, 20]


def test_a_pass_tests_every_row_once():
    tested = [cut(sample_of(53), 7, FOLDS + fold, 1.0).probes for fold in range(FOLDS)]
    assert sorted(np.concatenate(tested)) == list(range(53))


def test_a_group_is_never_divided():
    for subset in subsets_of(cut(sample_of(60, np.arange(60) // 4), 0, 3, 1.0)):
        assert not np.ptp(subset.counts.reshape(15, 4), axis=1).any()


def table_of(rows):
    return pd.DataFrame({"x": np.sin(np.arange(rows)), "y": np.cos(np.arange(rows))})


def test_split_is_the_default_on_a_dataset():
    assert plan_of(on_table("ridge"), table=table_of(40)).method == "split"


@pytest.mark.parametrize("method", ["auto", "split"])
def test_too_few_rows_get_the_bootstrap_and_a_note(method):
    plan = plan_of(on_table("ridge", method=method), table=table_of(39))
    assert plan.method == "bootstrap"
    assert any("40 training rows, and there are 39" in note for note in plan.notes)


def test_too_few_groups_get_the_bootstrap_and_a_note():
    table = table_of(90).assign(site=np.arange(90) % 9)
    plan = plan_of(on_table("ridge", data={"group": "site"}, cv=None), table=table)
    assert plan.method == "bootstrap"
    assert any("10 groups, and there are 9" in note for note in plan.notes)
